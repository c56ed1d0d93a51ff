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
	// Outer and Inner are the batch axes. Each of the Splits sums SplitDepth of the Depth.
	Outer, Inner, Rows, Columns, Depth, Splits, SplitDepth, ReadsOut int32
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

// productPlan is a product in the form that the kernel takes: each operand has its denser axis last.
type productPlan struct {
	*kernel
	a, b, out, bias                   tensor.View
	tile                              productTile
	splits, splitDepth, groups, items int
	// direct, if it has sharers, stands in for the tile, and takes the operands as they are.
	direct directSums
}

const (
	// A split of a product sums at least shortestSplit terms, which repays writing it out.
	shortestSplit = 256
	// Rounding errors would pass float32's tolerance in sums much longer than longestSplit.
	longestSplit = 16384
)

// orient sets the operands and the tiling for a device of so many compute units, and no limits.
func (plan *productPlan) orient(p *problem.MatMul, units int) {
	plan.a, plan.b, plan.out, plan.bias = p.A, p.B, p.Out, p.Bias
	plan.bias.Repeat(0, p.M)
	if plan.direct = directSumsOf(p); plan.direct.Sharers > 0 {
		return
	}
	if p.N <= fewRows && p.N < p.M {
		// The transposed product has few rows, which have a tile of their own.
		plan.a, plan.b = p.B, p.A
		plan.a.Swap(2, 3)
		plan.b.Swap(2, 3)
		plan.out.Swap(2, 3)
		plan.bias.Swap(0, 1)
	}
	t := productTile{grid: grid{16, 16, 2, 2}, Depth: 16, AType: plan.a.DType, BType: plan.b.DType}
	rows, columns := plan.out.Shape[2], plan.out.Shape[3]
	switch {
	case rows <= fewRows:
		t.grid = grid{32, 2, 1, 1}
	case p.Out.DType == tensor.Float64:
		t.RowQuads, t.Depth = 1, 8
	case p.Batch()*ceilDiv(rows, t.rows())*ceilDiv(columns, t.columns()) < units:
		t.grid = grid{8, 16, 1, 2}
	}
	t.shrinkTo(rows, columns)
	t.Lanes, t.Bands = p.Tuning.PickPower("lanes", t.Lanes, 4, 2*t.Lanes), p.Tuning.PickPower("bands", t.Bands, max(t.Bands/4, 1), 2*t.Bands)
	t.RowQuads, t.ColumnQuads = p.Tuning.PickPower("row_quads", t.RowQuads, 1, 2), p.Tuning.PickPower("column_quads", t.ColumnQuads, 1, 4)
	t.Depth = p.Tuning.PickPower("depth", t.Depth, 8, 64)
	t.ADeep, t.BDeep = denseLast(&plan.a), !denseLast(&plan.b)
	plan.tile = t
}

// denseLast puts the denser of a matrix's axes last, and reports whether it was there already.
func denseLast(v *tensor.View) bool {
	down, across := max(v.Strides[2], -v.Strides[2]), max(v.Strides[3], -v.Strides[3])
	if down == 0 || across != 0 && across <= down {
		return true
	}
	v.Swap(2, 3)
	return false
}

func (l *Library) finishPlan(plan *productPlan, p *problem.MatMul) (err error) {
	if plan.direct.Sharers > 0 {
		return l.planDirect(plan, p)
	}
	if plan.kernel, plan.tile, err = fit(l, matmulSource, p.Out.DType, plan.tile); err != nil {
		return err
	}
	t := plan.tile
	plan.items = t.items()
	plan.groups = p.Batch() * ceilDiv(plan.out.Shape[2], t.rows()) * ceilDiv(plan.out.Shape[3], t.columns())
	fewest := max(ceilDiv(p.K, longestSplit), 1)
	splits := max(min(l.splitsFor(plan.groups, t.items()), p.K/shortestSplit, mostSplits), fewest)
	splits = p.Tuning.PickPower("splits", splits, fewest, min(p.K/t.Depth, 4*splits))
	plan.splitDepth = max(ceilDiv(p.K, splits*t.Depth), 1) * t.Depth
	plan.splits = max(ceilDiv(p.K, plan.splitDepth), 1)
	plan.groups *= plan.splits
	return nil
}

// MatMul queues a product.
func (q *Queue) MatMul(p *problem.MatMul) error {
	var plan productPlan
	plan.orient(p, q.device.Units)
	return q.matmul(&plan, p)
}

func (q *Queue) matmul(plan *productPlan, p *problem.MatMul) error {
	dtype, err := p.Out.DType, q.finishPlan(plan, p)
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
		Depth: int32(p.K), Splits: int32(plan.splits), SplitDepth: int32(plan.splitDepth),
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
	plan.orient(p, l.device.Units)
	if err := l.finishPlan(&plan, p); err != nil {
		return backend.Kernel{}, err
	}
	if plan.direct.Sharers > 0 {
		return describe(plan.kernel, plan.direct, plan.splits), nil
	}
	return describe(plan.kernel, plan.tile, plan.splits), nil
}
