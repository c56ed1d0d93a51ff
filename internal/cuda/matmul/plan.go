package matmul

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// fewRows is the most that one tensor-core instruction covers, and that the memory-bound tiling takes.
	fewRows = 16
	// bandRows is the height of a band of the schedule.
	bandRows = 2048
	// mostCount leaves room in 32 bits for a grid's worth more.
	mostCount = math.MaxInt32 - 1<<20
)

// Plan is how a problem runs. It may compute the transposed result, in which A and B change places.
type Plan struct {
	Variant
	Factors [2]Factor
	// Shares is the number into which the depth is split.
	Shares int

	out     tensor.View
	m, n, k int
}

// Choose plans a problem. warpgroups allows wgmma.
func (pl *Plan) Choose(p *problem.MatMul, device *gpu.Properties, warpgroups bool) error {
	if pl.chooseDirect(p) {
		pl.setEpilogue(p, device)
		return nil
	}
	a, b := p.A, p.B
	b.Swap(2, 3)
	*pl = Plan{out: p.Out, m: p.M, n: p.N, k: p.K}
	if transposes(p) {
		a, b, pl.m, pl.n, pl.BiasByRow = b, a, p.N, p.M, p.Bias.Present()
		pl.out.Swap(2, 3)
	}
	pl.Factors = [...]Factor{newFactor(a), newFactor(b)}
	pl.setEpilogue(p, device)

	warpgroups = warpgroups && pl.m > fewRows && pl.k > 0
	if warpgroups && pl.Out.Size() > 2 {
		if warpgroups = pl.partsPay(device); warpgroups {
			pl.Factors[0].splitIntoParts()
			pl.Factors[1].splitIntoParts()
		}
	}
	pl.A, pl.B = pl.Factors[0].Storage, pl.Factors[1].Storage
	pl.chooseTiling(device, warpgroups, p.Tuning)
	return pl.checkCounts()
}

func (pl *Plan) setEpilogue(p *problem.MatMul, device *gpu.Properties) {
	pl.Out, pl.Bias, pl.Beta, pl.Aligned = p.Out.DType, p.Bias.DType, p.Beta != 0, aligned(&pl.out)
	pl.Activation, pl.Hopper = p.Activation, device.Major >= 9
}

// transposes reports whether the transposed product is the better one: it has few rows, or else contiguous ones.
func transposes(p *problem.MatMul) bool {
	if min(p.M, p.N) <= fewRows {
		return p.N < p.M && p.M > fewRows
	}
	return p.Out.Strides[2] == 1
}

// partsPay reports whether a float32 product is large enough to repay splitting its factors, and has room to.
func (pl *Plan) partsPay(device *gpu.Properties) bool {
	const leastReuse, memoryShare = 256, 16
	bytes := 0.0
	for i := range pl.Factors {
		switch f := &pl.Factors[i]; f.DType {
		case tensor.Float32:
			bytes += f.repackedElements() * Parts * 2
		case tensor.Float16, tensor.Float64:
			return false
		}
	}
	return float64(pl.out.Len())*float64(pl.k) >= leastReuse*bytes/(Parts*2) && bytes <= float64(device.Memory/memoryShare)
}

func (pl *Plan) checkCounts() error {
	counts := float64(pl.out.Shape[0]*pl.out.Shape[1]) * float64(pl.rowTiles()*pl.columnTiles()*pl.Shares)
	for i := range pl.Factors {
		if f := &pl.Factors[i]; f.Repacked {
			_, _, _, columns := f.lengths()
			counts = max(counts, f.repackedElements()/repackUnit, float64(columns*f.DType.Size()))
		}
	}
	if counts > mostCount {
		return fault.New(fault.ErrUnsupported, "the product of %d×%d and %d×%d matrices has too many tiles, or too large an unaligned operand, "+
			"for one call on a GPU; multiply it in parts", pl.m, pl.k, pl.k, pl.n)
	}
	return nil
}

// rowTiles counts a cluster's tiles as one.
func (pl *Plan) rowTiles() int    { return ceilDiv(pl.m, pl.Rows()*pl.Cluster) }
func (pl *Plan) columnTiles() int { return ceilDiv(pl.n, pl.Columns()) }
func (pl *Plan) steps() int       { return max(ceilDiv(pl.k, pl.Depth), 1) }

func (pl *Plan) tiles() int {
	return pl.out.Shape[0] * pl.out.Shape[1] * pl.rowTiles() * pl.columnTiles()
}

// Grid is the number of blocks.
func (pl *Plan) Grid(device *gpu.Properties) int {
	if pl.Lanes > 0 {
		return ceilDiv(pl.out.Len()*pl.Lanes, directThreads)
	}
	clusters := pl.tiles() * pl.Shares
	if pl.Warpgroup {
		clusters = min(clusters, device.Multiprocessors*pl.Blocks/pl.Cluster)
	}
	return clusters * pl.Cluster
}

// SetArguments fills all the parameters but Factors, which it needs, and takes any memory for them.
func (pl *Plan) SetArguments(op *gpu.Op, a *Arguments, e *problem.Epilogue) (err error) {
	a.Out, a.Bias, a.Alpha, a.Beta = kernels.TensorOf(&pl.out), kernels.VectorOf(&e.Bias), kernels.RealOf(e.Alpha), kernels.RealOf(e.Beta)
	a.M, a.N, a.K = int32(pl.m), int32(pl.n), int32(pl.k)
	if pl.Lanes > 0 {
		a.Schedule = pl.directSchedule()
		return nil
	}
	rows, columns := pl.rowTiles(), pl.columnTiles()
	height := min(bandRows/(pl.Rows()*pl.Cluster), rows)
	a.Schedule = Schedule{
		Pieces: int32(pl.tiles() * pl.Shares), Steps: int32(pl.steps()), ShareSteps: int32(ceilDiv(pl.steps(), pl.Shares)),
		Shares: ptx.NewDivisor(pl.Shares), PerMatrix: ptx.NewDivisor(rows * columns), InnerBatch: ptx.NewDivisor(pl.out.Shape[1]),
		PerBand: ptx.NewDivisor(height * columns), Height: ptx.NewDivisor(height), LastHeight: ptx.NewDivisor(max(rows%height, 1)),
		FullBands: int32(rows / height),
	}
	if tiles := pl.tiles() * pl.Cluster; pl.Split {
		if a.Schedule.Counters, err = op.Counters(tiles * pl.Warps()); err == nil {
			a.Schedule.Partials, err = op.Workspace(tiles * pl.Shares * pl.Rows() * pl.Columns() * pl.Out.Accumulator().Size())
		}
	}
	if err != nil || !pl.Warpgroup {
		return err
	}
	return pl.setMaps(op, a)
}

func (pl *Plan) setMaps(op *gpu.Op, a *Arguments) error {
	for side, sharers := range [...]int{1, pl.Cluster} {
		f, layout := &pl.Factors[side], pl.layouts()[side]
		spec := mapOf(&a.Factors[side], &f.Shape, layout, layout.Rows/sharers)
		if f.Storage.InParts {
			spec.Rank, spec.Dims[4], spec.Strides[3], spec.Box[4] = 5, Parts, uint64(f.planeBytes()), 1
		}
		if err := op.EncodeTensorMap((*[128]byte)(&a.Maps[side]), spec); err != nil {
			return err
		}
	}
	if !pl.delivers() {
		return nil
	}
	return op.EncodeTensorMap((*[128]byte)(&a.OutMap), mapOf(&a.Out, &pl.out.Shape, OutboxLayout, OutboxLayout.Rows))
}
