package kernels

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

type productParams struct {
	A, B, Out, Bias tensorParams
	Alpha, Beta     int64
	// Outer and Inner are the batch axes. Each of the Splits sums SplitDepth of the Depth, on Sharers items.
	Outer, Inner, Rows, Columns, Depth, Splits, SplitDepth, Sharers, ReadsOut int32
}

var (
	matmulSource = newSource[productParams]("matmul", "tile", "epilogue", "matmul")
	reduceSource = newSource[productParams]("reduce", "epilogue", "reduce")
)

// productTile is the tiling of cl/matmul.cl, with the form of its operands.
type productTile struct {
	grid
	// Depth is how much of the sum one chunk in local memory covers.
	Depth        int
	AType, BType tensor.DType
	// ADeep and BDeep say that the operand is densest along the depth.
	ADeep, BDeep bool
}

func (t productTile) localBytes(realBytes int) int {
	return 2 * t.Depth * (t.rows() + t.columns() + 8) * realBytes
}

func (t productTile) fewerItems() (productTile, bool) {
	possible := t.halve()
	return t, possible
}

func (t productTile) lessMemory() (productTile, bool) {
	possible := halve(&t.Depth, 8) || halve(&t.RowQuads, 1) || halve(&t.ColumnQuads, 1) || t.halve()
	return t, possible
}

func (t productTile) String() string {
	return fmt.Sprintf("%d×%d×%d tiles, %d items", t.rows(), t.columns(), t.Depth, t.items())
}

// productPlan is a product in the form that its kernel takes, for which the operands may be turned.
type productPlan struct {
	*kernel
	a, b, out, bias                            tensor.View
	detail                                     fmt.Stringer
	splits, splitDepth, sharers, groups, items int
}

const (
	// A split of a product sums at least shortestSplit terms, which repays writing it out.
	shortestSplit = 256
	// Rounding errors would pass float32's tolerance in sums much longer than longestSplit.
	longestSplit = 16384
)

func (l *Library) planProduct(plan *productPlan, p *problem.MatMul) error {
	plan.a, plan.b, plan.out, plan.bias = p.A, p.B, p.Out, p.Bias
	plan.bias.Repeat(0, p.M)
	if p.K <= shortestSplit && p.IsTinyBatch() {
		return l.planTiny(plan, p)
	}
	if p.N <= fewRows && p.N < p.M {
		// The transposed product has few rows.
		plan.a, plan.b = p.B, p.A
		plan.a.Swap(2, 3)
		plan.b.Swap(2, 3)
		plan.out.Swap(2, 3)
		plan.bias.Swap(0, 1)
	}
	if plan.out.Shape[2] <= fewRows {
		return l.planDirect(plan, p)
	}
	return l.planTiles(plan, p)
}

// bestProductTile is the tiling for a device of so many compute units, and no limits.
func bestProductTile(p *problem.MatMul, units int) productTile {
	t := productTile{grid: grid{16, 16, 2, 2}, Depth: 16, AType: p.A.DType, BType: p.B.DType}
	switch {
	case p.Out.DType == tensor.Float64:
		t.RowQuads, t.Depth = 1, 8
	case p.Batch()*ceilDiv(p.M, t.rows())*ceilDiv(p.N, t.columns()) < units:
		t.grid = grid{8, 16, 1, 2}
	}
	t.shrinkTo(p.M, p.N)
	t.Lanes, t.Bands = p.Tuning.PickPower("lanes", t.Lanes, 4, 2*t.Lanes), p.Tuning.PickPower("bands", t.Bands, max(t.Bands/4, 4), 2*t.Bands)
	t.RowQuads, t.ColumnQuads = p.Tuning.PickPower("row_quads", t.RowQuads, 1, 2), p.Tuning.PickPower("column_quads", t.ColumnQuads, 1, 4)
	// An item's share of a chunk is unrolled, and a long one is slow to compile.
	const mostQuads = 16
	t.Depth = p.Tuning.PickPower("depth", t.Depth, 8, min(64, mostQuads*t.Bands/t.ColumnQuads, mostQuads*t.Lanes/t.RowQuads))
	return t
}

// denseLast puts the denser of a matrix's axes last, and reports whether it was there already.
func denseLast(v *tensor.View) bool {
	down, across := max(v.Strides[2], -v.Strides[2]), max(v.Strides[3], -v.Strides[3])
	if down == 0 || across != 0 && across <= down && v.Shape[3] > 1 {
		return true
	}
	v.Swap(2, 3)
	return false
}

func (l *Library) planTiles(plan *productPlan, p *problem.MatMul) (err error) {
	t := bestProductTile(p, l.device.Units)
	t.ADeep, t.BDeep = denseLast(&plan.a), !denseLast(&plan.b)
	if plan.kernel, t, err = fit(l, matmulSource, p.Out.DType, t); err != nil {
		return err
	}
	tiles := p.Batch() * ceilDiv(p.M, t.rows()) * ceilDiv(p.N, t.columns())
	plan.split(p, min(l.splitsFor(tiles, t.items(), 1), p.K/shortestSplit), longestSplit, t.Depth)
	plan.detail, plan.items, plan.groups = t, t.items(), tiles*plan.splits
	return nil
}

// split cuts the depth into about the wanted number of parts, each a multiple of a grain and at most the longest.
func (plan *productPlan) split(p *problem.MatMul, wanted, longest, grain int) {
	fewest := max(ceilDiv(p.K, longest), 1)
	splits := max(min(wanted, mostSplits), fewest)
	splits = p.Tuning.PickPower("splits", splits, fewest, min(p.K/grain, 4*splits))
	plan.splitDepth = max(ceilDiv(p.K, splits*grain), 1) * grain
	plan.splits = max(ceilDiv(p.K, plan.splitDepth), 1)
}

// MatMul queues a product.
func (q *Queue) MatMul(p *problem.MatMul) error {
	var plan productPlan
	dtype, err := p.Out.DType, q.planProduct(&plan, p)
	var reduce *kernel
	if err == nil && plan.splits > 1 {
		reduce, err = q.load(spec{source: reduceSource, dtype: dtype})
	}
	if err != nil {
		return err
	}
	size := &plan.out.Shape
	params := &productParams{
		A: tensorOf(&plan.a), B: tensorOf(&plan.b), Out: tensorOf(&plan.out), Bias: tensorOf(&plan.bias),
		Alpha: scalarOf(p.Alpha, dtype), Beta: scalarOf(p.Beta, dtype), ReadsOut: flag(p.Beta != 0),
		Outer: int32(size[0]), Inner: int32(size[1]), Rows: int32(size[2]), Columns: int32(size[3]),
		Depth: int32(p.K), Splits: int32(plan.splits), SplitDepth: int32(plan.splitDepth), Sharers: int32(plan.sharers),
	}
	quads := p.Batch() * size[2] * ceilDiv(size[3], 4)
	return q.do(func(o *op) error {
		var scratch driver.Mem
		if reduce != nil {
			scratch = o.workspace(quads, plan.splits, 4*dtype.Accumulator().Size())
		}
		mems := append(o.mems(&plan.a, &plan.b, &plan.out, &plan.bias), scratch)
		if launch(o, plan.kernel, plan.groups, plan.items, params, mems); reduce != nil {
			launchEach(o, reduce, quads, params, mems)
		}
		return nil
	})
}

// DescribeMatMul names what MatMul would run.
func (l *Library) DescribeMatMul(p *problem.MatMul) (backend.Kernel, error) {
	var plan productPlan
	if err := l.planProduct(&plan, p); err != nil {
		return backend.Kernel{}, err
	}
	return describe(plan.kernel, plan.detail, plan.splits), nil
}
