package cuda

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/plain"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
)

var (
	fusedPasses   = []plain.Kind{plain.General}
	unfusedPasses = []plain.Kind{plain.UnfusedScores, plain.UnfusedSoftmax, plain.UnfusedValues}
)

// passesOf lists the kernels of the general family or of a baseline. The general kernel is also the scalar one.
func passesOf(family string) []plain.Kind {
	if family == backend.Unfused {
		return unfusedPasses
	}
	return fusedPasses
}

// generalAttention runs any problem without tensor cores, on the general family or a baseline.
func (d *Device) generalAttention(p *problem.Attention, family string) error {
	passes := passesOf(family)
	var functions [3]*gpu.Function
	for i, kind := range passes {
		var err error
		if functions[i], err = d.loadPlain(plain.Spec{Kind: kind, DType: p.Q.DType}); err != nil {
			return err
		}
	}
	arguments := p.Arguments()
	op, err := d.Begin(p.Call, arguments[:])
	if err != nil {
		return err
	}
	defer op.End()
	var params plain.AttentionParams
	tiles := params.Set(p, op.FaultAddress())
	if family == backend.Unfused {
		bytes := float64(tiles) * plain.TileQueries * float64(params.PaddedKeys) * float64(p.Q.DType.Accumulator().Size())
		if bytes > float64(d.Memory) {
			return fault.New(fault.ErrOutOfMemory, "the unfused baseline needs %.0f bytes for the scores, but %s has %d", bytes, d.Name(), d.Memory)
		}
		params.Scores, err = op.Workspace(int(bytes))
	}
	for i := 0; i < len(passes) && err == nil; i++ {
		err = launchPlain(op, functions[i], tiles*int(params.Parts.Value), &params)
	}
	return err
}

// describeGeneral is DescribeAttention for generalAttention. Of several passes it gives the first one's resources.
func (d *Device) describeGeneral(p *problem.Attention, family string) (backend.Kernel, error) {
	passes := passesOf(family)
	kernel, err := d.describePlain(plain.Spec{Kind: passes[0], DType: p.Q.DType}, family)
	if len(passes) > 1 {
		kernel.Detail += fmt.Sprintf(", in %d passes", len(passes))
	}
	return kernel, err
}

func (d *Device) describePlain(spec plain.Spec, family string) (backend.Kernel, error) {
	f, err := d.loadPlain(spec)
	if err != nil {
		return backend.Kernel{}, err
	}
	detail := fmt.Sprintf("%d×%d tiles without tensor cores", plain.TileQueries, plain.TileKeys)
	return backend.Kernel{Family: family, Detail: detail, Registers: f.Registers, SharedBytes: f.SharedBytes}, nil
}
