package cuda

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// route is the way that an attention problem takes.
type route struct {
	// general, if set, is the general kernel's family or a baseline. The rest is then unused.
	general string
	plan    plan
	repacking
	// repackedProblem, if set, is the problem on the stand-ins.
	repackedProblem *problem.Attention
}

// choose fills r. A forced family that does not cover the problem falls back on the next.
func (d *Device) choose(r *route, p *problem.Attention) error {
	family, err := backend.Family("cuda", p.Kernel, &d.info)
	if err != nil {
		return err
	}
	if family != "" && family != familyWGMMA && family != familyMMA {
		r.general = family
		return nil
	}
	cacheAligned := rowsAligned(&p.K) && rowsAligned(&p.V)
	switch {
	case !coverable(p):
		r.general = familyGeneral
		return nil
	case !cacheAligned && (p.BlockTable.Present() || p.KVLengths.Present()):
		r.general = familyGeneral // a copy would cost the cache's capacity, however little of it is in use
		return nil
	case !cacheAligned || !rowsAligned(&p.Q) || !rowsAligned(&p.Out):
		p = r.repackUnaligned(*p)
	}
	if !d.planFor(&r.plan, p, family) {
		r.general = familyGeneral
	}
	return nil
}

func (r *route) repackUnaligned(p problem.Attention) *problem.Attention {
	r.repackUnless(rowsAligned, 3, []*tensor.View{&p.Q, &p.K, &p.V}, []*tensor.View{&p.Out})
	p.D, p.Dv = p.Q.Shape[3], p.V.Shape[3]
	r.repackedProblem = &p
	return &p
}

// Attention queues the kernel that suits the problem.
func (d *Device) Attention(p *problem.Attention) error {
	var r route
	if err := d.choose(&r, p); err != nil {
		return err
	}
	if r.general != "" {
		return d.generalAttention(p, r.general)
	}
	f, err := d.function(&r.plan.Variant)
	if err != nil {
		return err
	}
	arguments := p.Arguments()
	op, err := d.Begin(p.Call, arguments[:])
	if err != nil {
		return err
	}
	defer op.End()
	return r.around(d, op, func() error { return d.launchSlices(op, f, &r.plan, cmp.Or(r.repackedProblem, p)) })
}

// launchSlices queues the forward pass, once for each slice of the values.
func (d *Device) launchSlices(op *gpu.Op, f *gpu.Function, pl *plan, p *problem.Attention) (err error) {
	if p.Dv <= pl.Dv {
		var a kernels.Arguments
		return d.launch(op, f, pl, p, &a, unsafe.Pointer(&a), int(unsafe.Sizeof(a)))
	}
	for first := 0; first < p.Dv && err == nil; first += pl.Dv {
		slice := *p
		slice.Dv = min(pl.Dv, p.Dv-first)
		slice.V.Narrow(3, first, first+slice.Dv)
		slice.Out.Narrow(3, first, first+slice.Dv)
		err = d.launchSlices(op, f, pl, &slice)
	}
	return err
}

// DescribeAttention names the kernel that Attention would run.
func (d *Device) DescribeAttention(p *problem.Attention) (backend.Kernel, error) {
	var r route
	if err := d.choose(&r, p); err != nil {
		return backend.Kernel{}, err
	}
	if r.general != "" {
		return d.describeGeneral(p, r.general)
	}
	kernel, err := d.describePlan(&r.plan)
	kernel.Detail += r.describe()
	return kernel, err
}

func (d *Device) describePlan(pl *plan) (backend.Kernel, error) {
	f, err := d.function(&pl.Variant)
	if err != nil {
		return backend.Kernel{}, err
	}
	detail := fmt.Sprintf("%s, %d blocks", pl.Describe(), pl.blocks(&d.Properties))
	return backend.Kernel{Family: pl.family(), Detail: detail, Registers: f.Registers, SharedBytes: f.SharedBytes}, nil
}
