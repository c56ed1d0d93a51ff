package cuda

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// function compiles a variant on its first use.
func (d *Device) function(v *kernels.Variant) (*gpu.Function, error) {
	return d.variants.Get(*v, func(v kernels.Variant) (*gpu.Function, error) {
		return d.Load(kernels.Attention(v), v.Entry(), v.SharedBytes())
	})
}

// launch queues a planned problem as one kernel. It fills a, which lies within the kernel's parameters.
func (d *Device) launch(op *gpu.Op, f *gpu.Function, pl *plan, p *problem.Attention, a *kernels.Arguments, params unsafe.Pointer, bytes int) (err error) {
	var fault uint64
	if pl.Ragged {
		fault = op.FaultAddress()
	}
	a.Set(p, fault)
	a.Scoring.Set(p, pl.Natural)
	pl.schedule(&a.Schedule, p, d.L2Bytes)
	blocks := pl.blocks(&d.Properties)
	switch {
	case pl.Split:
		counters, bytes := pl.SplitScratch(pl.clusters)
		if a.Schedule.Counters, err = op.Counters(pl.tiles() * counters); err == nil {
			a.Schedule.Partials, err = op.Workspace(pl.tiles() * bytes)
		}
	case pl.Persistent && uneven(p) && blocks < pl.tiles():
		a.Schedule.Counters, err = op.Counters(1)
	}
	if err == nil && pl.TMA {
		err = pl.setMaps(op, a, p)
	}
	if err != nil {
		return err
	}
	return op.Launch(f, gpu.Launch{
		Grid: [3]int{blocks}, Block: pl.Threads(), Cluster: pl.Cluster, Overlap: pl.Hopper,
		Params: params, ParamBytes: bytes,
	})
}
