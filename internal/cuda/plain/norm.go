package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// NormParams is a problem.Norm. A row has 2^RowShift threads, which are whole warps.
type NormParams struct {
	Out, X, Residual, Sum, Weight, Bias Rows
	// Share is 1/D.
	Share, Epsilon kernels.Real
	Shape
	RowShift, Centred int32
}

// normSharedBytes holds each warp's part of two sums.
const normSharedBytes = 2 * warps * 8

// MostKept bounds Spec.Kept.
const MostKept = 4

// normer holds what the parts of the kernel share. A thread has every unit from first on, in steps of threads, below end.
type normer struct {
	Spec
	NormParams
	k                     *ptx.Kernel
	first, threads, end   ptx.Value
	out, x, residual, sum ptx.Value
	kept                  []normUnit
}

// normUnit is a unit of x + residual. It holds zeros unless it exists.
type normUnit struct {
	number, exists ptx.Value
	values         []ptx.Value
}

func normKernel(s Spec) *ptx.Kernel {
	g := &normer{Spec: s}
	k, t := s.newOverlapping("norm", &g.NormParams), ptx.Accumulator(s.DType)
	g.place(k)
	k.AwaitPreviousKernel()
	for n := range int(s.Kept) {
		g.kept = append(g.kept, g.load(g.threads.MulAdd(n, g.first)))
	}

	mean := k.Var(t, 0)
	k.Uniform().If(k.Param(&g.Centred).Ne(0), func() { mean.Set(g.mean(0, func(x ptx.Value) ptx.Value { return x })) })
	variance := g.mean(1, func(x ptx.Value) ptx.Value { return x.Sub(mean).Mul(x.Sub(mean)) })
	scale := variance.Add(g.Epsilon.Load(k, t)).ReciprocalRoot()
	g.eachUnit(func(u normUnit) {
		results := make([]ptx.Value, len(u.values))
		for i, x := range u.values {
			results[i] = x.Sub(mean).Mul(scale)
		}
		g.combine(results, ptx.Value.Mul, u, &g.Weight, k.Param(&g.Weight.Address), g.WeightType)
		g.combine(results, ptx.Value.Add, u, &g.Bias, k.Param(&g.Bias.Address), g.BiasType)
		k.When(u.exists, func() { step(g.out, u.number, &g.Out.Unit).At(0).StoreFloats(ptx.Global, g.DType, results...) })
		k.Divergent().If(u.exists.And(k.Param(&g.Sum.Address).Ne(0)), func() {
			step(g.sum, u.number, &g.Sum.Unit).At(0).StoreFloats(ptx.Global, g.DType, u.values...)
		})
	})
	return k
}

// place finds the thread's row and units, and sends for their weights.
func (g *normer) place(k *ptx.Kernel) {
	shift := k.Param(&g.RowShift)
	g.k, g.threads = k, k.Var(ptx.S32, 1).Shl(shift)
	row := k.Block().MulAdd(k.Var(ptx.S32, Threads).Shr(shift), k.Thread().Shr(shift))
	// Threads past the last row have no units, but stay for the barriers.
	g.first, g.end = k.Thread().And(g.threads.Sub(1)), row.As(ptx.U32).Lt(k.Param(&g.Shape.Rows)).Select(k.Param(&g.Units.Value), 0)
	rows := g.locate(row, &g.Out, &g.X, &g.Residual, &g.Sum)
	g.out, g.x, g.residual, g.sum = rows[0], rows[1], rows[2], rows[3]
	for _, v := range [...]*Rows{&g.Weight, &g.Bias} {
		at := step(k.Param(&v.Address), g.first, &v.Unit).At(0)
		k.When(g.first.Lt(g.end).And(k.Param(&v.Address).Ne(0)).And(k.Block().Eq(0)), func() { k.Emit("prefetch.global.L2", at) })
	}
}

func (g *normer) load(number ptx.Value) normUnit {
	u := normUnit{number: number, exists: number.Lt(g.end)}
	if u.values = g.fetch(u, &g.X, g.x, g.DType); g.Paired {
		g.combine(u.values, ptx.Value.Add, u, &g.Residual, g.residual, g.DType)
	}
	return u
}

// fetch has no branch, so that the loads of several units are in flight together.
func (g *normer) fetch(u normUnit, v *Rows, row ptx.Value, dtype tensor.DType) []ptx.Value {
	registers, at := unitRegisters(g.k, dtype, int(g.Width)), step(row, u.number, &v.Unit).At(0)
	for _, r := range registers {
		r.Set(0)
	}
	g.k.When(u.exists, func() { at.LoadInto(ptx.Global, registers...) })
	return widenUnit(dtype, registers)
}

// combine brings a unit of another row into some values, unless that has no type.
func (g *normer) combine(values []ptx.Value, by func(ptx.Value, any) ptx.Value, u normUnit, v *Rows, row ptx.Value, dtype tensor.DType) {
	if dtype == 0 {
		return
	}
	for i, other := range g.fetch(u, v, row, dtype) {
		values[i] = by(values[i], other.To(values[i].Type))
	}
}

// eachUnit visits the units in registers, and then reads any others.
func (g *normer) eachUnit(visit func(normUnit)) {
	for _, u := range g.kept {
		visit(u)
	}
	if g.Kept == MostKept {
		g.k.Divergent().For(g.threads.MulAdd(MostKept, g.first), g.end, g.threads, func(number ptx.Value) { visit(g.load(number)) })
	}
}

// mean averages a term over the row. Warps exchange their sums through one of the two slots of shared memory.
func (g *normer) mean(slot int, term func(x ptx.Value) ptx.Value) ptx.Value {
	k, t := g.k, ptx.Accumulator(g.DType)
	sum := k.Var(t, 0)
	g.eachUnit(func(u normUnit) {
		part := term(u.values[0])
		for _, x := range u.values[1:] {
			part = part.Add(term(x))
		}
		sum.Set(sum.Add(u.exists.Select(part, 0)))
	})
	sum.Set(sum.Across(32, ptx.Value.Add))
	k.Uniform().If(g.threads.Gt(32), func() {
		parts, warp, rowWarps := k.Shared().Add(slot*warps*t.Size()), k.Thread().Shr(5), g.threads.Shr(5)
		own := warp.MulAdd(t.Size(), parts).At(0)
		k.When(k.Lane().Eq(0), func() { own.Store(ptx.Shared, sum) })
		k.SyncBlock()
		// Each run of lanes takes the row's warps, and lanes beyond those add nothing.
		index := k.Lane().And(warps - 1)
		part := warp.And(rowWarps.Neg()).Add(index.And(rowWarps.Sub(1))).MulAdd(t.Size(), parts).At(0).Load(ptx.Shared, t)
		sum.Set(index.Lt(rowWarps).Select(part, 0).Across(warps, ptx.Value.Add))
	})
	return sum.Mul(g.Share.Load(k, t))
}
