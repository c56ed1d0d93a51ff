package cuda

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/plain"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var _ backend.Layers = (*Device)(nil)

// Gather queues one kernel, in which a thread copies one unit.
func (d *Device) Gather(p *problem.Gather) error {
	spec, unit := copySpec(&p.Out, &p.Table)
	spec.Kind = plain.Gather
	params := plain.GatherParams{
		Out: plain.RowsOf(&p.Out, unit), Indices: plain.RowsOf(&p.Indices, 1), Table: plain.RowsOf(&p.Table, unit),
		Shape: plain.ShapeOf(&p.Out, unit), Count: int32(p.Table.Shape[0]),
	}
	arguments := p.Arguments()
	return launchRows(d, p.Call, arguments[:], spec, p.Out.Len()/unit, &params, &params.Fault)
}

// Activate queues one kernel, in which a thread computes one unit.
func (d *Device) Activate(p *problem.Activate) error {
	unit := commonUnit(&p.Out, &p.X, &p.Gate)
	spec := plain.Spec{Kind: plain.Activate, DType: p.X.DType, Width: uint8(unit), Activation: p.Activation, Paired: p.Gate.Present()}
	params := plain.ActivateParams{
		Out: plain.RowsOf(&p.Out, unit), X: plain.RowsOf(&p.X, unit), Gate: plain.RowsOf(&p.Gate, unit), Shape: plain.ShapeOf(&p.Out, unit),
	}
	arguments := p.Arguments()
	return launchRows(d, p.Call, arguments[:], spec, p.Out.Len()/unit, &params, nil)
}

// Norm queues one kernel, in which one to eight warps take a row.
func (d *Device) Norm(p *problem.Norm) error {
	unit := commonUnit(&p.Out, &p.X, &p.Residual, &p.Sum, &p.Weight, &p.Bias)
	rows, units, perThread := p.Out.Len()/p.D, p.D/unit, plain.MostKept
	if rows <= d.Multiprocessors { // with so few, only the time of one row counts
		perThread = 1
	}
	shift := bits.Len(uint(min(max(plain.Blocks(units, perThread), 32), plain.Threads) - 1))
	spec := plain.Spec{
		Kind: plain.Norm, DType: p.X.DType, Width: uint8(unit), Paired: p.Residual.Present(), WeightType: p.Weight.DType, BiasType: p.Bias.DType,
		Kept: uint8(min(plain.Blocks(units, 1<<shift), plain.MostKept)),
	}
	params := plain.NormParams{
		Out: plain.RowsOf(&p.Out, unit), X: plain.RowsOf(&p.X, unit), Residual: plain.RowsOf(&p.Residual, unit), Sum: plain.RowsOf(&p.Sum, unit),
		Weight: plain.RowsOf(&p.Weight, unit), Bias: plain.RowsOf(&p.Bias, unit), Shape: plain.ShapeOf(&p.Out, unit),
		Share: kernels.RealOf(1 / float64(p.D)), Epsilon: kernels.RealOf(p.Epsilon), RowShift: int32(shift), Centred: kernels.Flag(p.Centred),
	}
	arguments := p.Arguments()
	return launchRows(d, p.Call, arguments[:], spec, rows<<shift, &params, nil)
}

// commonUnit is widestUnit for views of which all but the first may be absent.
func commonUnit(views ...*tensor.View) int {
	unit := plain.WidestBytes / views[0].DType.Size()
	for _, v := range views {
		if v.Present() {
			unit = widestUnit(unit, v)
		}
	}
	return unit
}

// launchRows runs a kernel on so many threads. faultAddress, if not nil, is the parameter that takes the operation's.
func launchRows[P any](d *Device, call problem.Call, arguments []problem.Argument, spec plain.Spec, threads int, params *P, faultAddress *uint64) error {
	if threads > math.MaxInt32 {
		return fault.New(fault.ErrUnsupported, "out needs %d threads, and a GPU takes at most %d in one call; pass it in parts", threads, math.MaxInt32)
	}
	spec.Overlap = d.Major >= 9
	f, err := d.loadPlain(spec)
	if err != nil {
		return err
	}
	op, err := d.Begin(call, arguments)
	if err != nil {
		return err
	}
	defer op.End()
	if faultAddress != nil {
		*faultAddress = op.FaultAddress()
	}
	return op.Launch(f, gpu.Launch{
		Grid: [3]int{plain.Blocks(threads, plain.Threads)}, Block: plain.Threads, Overlap: spec.Overlap,
		Params: unsafe.Pointer(params), ParamBytes: int(unsafe.Sizeof(*params)),
	})
}
