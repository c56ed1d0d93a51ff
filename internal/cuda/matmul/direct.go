package matmul

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// directThreads is the size of a block that sums elements directly.
const directThreads = 256

// chooseDirect reports whether the problem is better off without tiles, and then plans it.
func (pl *Plan) chooseDirect(p *problem.MatMul) bool {
	lanes := 1
	if p.K >= 256 {
		lanes = 32
	} else if p.K >= 16 {
		lanes = 4
	}
	if !p.IsTinyBatch() || p.Out.Len() > mostCount/lanes {
		return false
	}
	b := p.B
	b.Swap(2, 3)
	*pl = Plan{Factors: [...]Factor{{View: p.A}, {View: b}}, out: p.Out, m: p.M, n: p.N, k: p.K}
	pl.A.DType, pl.B.DType, pl.Lanes, pl.Blocks, pl.Cluster = p.A.DType, p.B.DType, lanes, 1, 1
	return true
}

// directSchedule makes each element a piece.
func (pl *Plan) directSchedule() Schedule {
	return Schedule{
		Pieces: int32(pl.out.Len()), PerMatrix: ptx.NewDivisor(pl.m * pl.n), PerBand: ptx.NewDivisor(pl.n), InnerBatch: ptx.NewDivisor(pl.out.Shape[1]),
	}
}

// runDirect is the kernel without tiles. It reads its factors where they lie, and a few lanes share each sum.
func (g *generator) runDirect() {
	k, s := g.k, &g.a.Schedule
	k.ReleaseNextKernel()
	thread := k.Block().MulAdd(directThreads, k.Thread())
	element, lane := thread.Div(g.Lanes), thread.Rem(g.Lanes)
	matrix, within := element.Min(k.Param(&s.Pieces).Sub(1)).DivMod(&s.PerMatrix)
	row, column := within.DivMod(&s.PerBand)
	var w work
	w.outer, w.inner = matrix.DivMod(&s.InnerBatch)
	terms := func(t *kernels.Tensor, storage Storage, line ptx.Value) func(depth ptx.Value) ptx.Value {
		start := t.RowAt(w.outer, w.inner, line)
		return func(depth ptx.Value) ptx.Value {
			return depth.To(ptx.S64).MulAdd(k.Param(&t.Column), start).At(0).LoadFloat(ptx.Global, storage.DType)
		}
	}
	a, b, sum := terms(&g.a.Factors[0], g.A, row), terms(&g.a.Factors[1], g.B, column), k.Var(g.sum, 0)
	k.AwaitPreviousKernel()
	k.Divergent().For(lane, k.Param(&g.a.K), g.Lanes, func(depth ptx.Value) { sum.Set(a(depth).MulAdd(b(depth), sum)) })
	x := sum.Across(g.Lanes, ptx.Value.Add).Mul(g.a.Alpha.Load(k, g.sum))
	k.ExitIf(lane.Ne(0).Or(element.Ge(k.Param(&s.Pieces))))

	at := g.outAt(&w, row, column)
	if g.Beta {
		x = at.LoadFloat(ptx.Global, g.Out).MulAdd(g.a.Beta.Load(k, g.sum), x)
	}
	if g.Bias != 0 {
		x = x.Add(g.biasAt(column))
	}
	if g.Activation != 0 {
		x = x.Activate(g.Activation)
	}
	at.StoreFloats(ptx.Global, g.Out, x)
}
