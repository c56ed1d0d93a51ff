package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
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

// KeptUnits is how many units of its row a thread keeps in registers. It reads any others again for each pass.
const KeptUnits = 4

func normKernel(s Spec) *ptx.Kernel {
	var p NormParams
	k, t := s.newOverlapping("norm", &p), ptx.Accumulator(s.DType)
	shift, units := k.Param(&p.RowShift), k.Param(&p.Units.Value)
	threads := k.Var(ptx.S32, 1).Shl(shift)
	first := k.Thread().And(threads.Sub(1))
	row := k.Block().MulAdd(k.Var(ptx.S32, Threads).Shr(shift), k.Thread().Shr(shift))
	// Threads past the last row have no units, but stay for the barriers.
	units = row.As(ptx.U32).Lt(k.Param(&p.Rows)).Select(units, 0)
	rows := p.locate(row, &p.Out, &p.X, &p.Residual, &p.Sum)
	factors := [...]*Rows{&p.Weight, &p.Bias}
	for _, v := range factors {
		at := step(k.Param(&v.Address), first, &v.Unit).At(0)
		k.When(first.Lt(units).And(k.Param(&v.Address).Ne(0)), func() { k.Emit("prefetch.global.L2", at) })
	}
	k.AwaitPreviousKernel()

	read := func(unit ptx.Value) []ptx.Value {
		values := loadFloats(step(rows[1], unit, &p.X.Unit), s.DType, int(s.Width))
		for i, residual := range s.loadOr(0, &p.Residual, rows[2], unit) {
			values[i] = values[i].Add(residual)
		}
		return values
	}
	kept := keepUnits(k, first, threads, units, int(s.Width), t, read)
	meanOf := func(slot int, term func(x ptx.Value) ptx.Value) ptx.Value {
		sum := k.Var(t, 0)
		kept.each(func(_ ptx.Value, values []ptx.Value) {
			for _, x := range values {
				sum.Set(sum.Add(term(x)))
			}
		})
		return acrossRow(sum, threads, slot).Mul(p.Share.Load(k, t))
	}
	mean := k.Var(t, 0)
	k.Uniform().If(k.Param(&p.Centred).Ne(0), func() { mean.Set(meanOf(0, func(x ptx.Value) ptx.Value { return x })) })
	variance := meanOf(1, func(x ptx.Value) ptx.Value { return x.Sub(mean).Mul(x.Sub(mean)) })
	scale := variance.Add(p.Epsilon.Load(k, t)).ReciprocalRoot()

	kept.each(func(unit ptx.Value, values []ptx.Value) {
		weight, bias := s.loadOr(1, &p.Weight, k.Param(&p.Weight.Address), unit), s.loadOr(0, &p.Bias, k.Param(&p.Bias.Address), unit)
		results := make([]ptx.Value, len(values))
		for i, x := range values {
			results[i] = x.Sub(mean).Mul(scale).MulAdd(weight[i], bias[i])
		}
		step(rows[0], unit, &p.Out.Unit).At(0).StoreFloats(ptx.Global, s.DType, results...)
		p.Sum.ifPresent(k, func() { step(rows[3], unit, &p.Sum.Unit).At(0).StoreFloats(ptx.Global, s.DType, values...) })
	})
	return k
}

// ownUnits is a thread's share of a row: every unit from first on, in steps, below end.
type ownUnits struct {
	first, step, end ptx.Value
	kept             [KeptUnits][]ptx.Value
	read             func(unit ptx.Value) []ptx.Value
}

func keepUnits(k *ptx.Kernel, first, step, end ptx.Value, width int, t ptx.Type, read func(unit ptx.Value) []ptx.Value) *ownUnits {
	own := &ownUnits{first: first, step: step, end: end, read: read}
	for n := range own.kept {
		own.kept[n] = constants(k, t, width, 0)
	}
	own.eachKept(func(unit ptx.Value, values []ptx.Value) { assign(values, read(unit)) })
	return own
}

func (own *ownUnits) eachKept(visit func(unit ptx.Value, values []ptx.Value)) {
	for n, values := range own.kept {
		unit := own.step.MulAdd(n, own.first)
		unit.Kernel().Divergent().If(unit.Lt(own.end), func() { visit(unit, values) })
	}
}

func (own *ownUnits) each(visit func(unit ptx.Value, values []ptx.Value)) {
	own.eachKept(visit)
	own.end.Kernel().Divergent().For(own.step.MulAdd(KeptUnits, own.first), own.end, own.step, func(unit ptx.Value) { visit(unit, own.read(unit)) })
}

// acrossRow adds up a value over the threads of a row, through one of the two slots of shared memory.
func acrossRow(value, threads ptx.Value, slot int) ptx.Value {
	k, size := value.Kernel(), value.Type.Size()
	sum := k.Var(value.Type, value.Across(32, ptx.Value.Add))
	k.Uniform().If(threads.Gt(32), func() {
		parts, warp, rowWarps := k.Shared().Add(slot*warps*size), k.Thread().Shr(5), threads.Shr(5)
		own := warp.MulAdd(size, parts).At(0)
		k.When(k.Lane().Eq(0), func() { own.Store(ptx.Shared, sum) })
		k.SyncBlock()
		// Each run of lanes takes the row's warps, and lanes beyond those add nothing.
		index := k.Lane().And(warps - 1)
		part := warp.And(rowWarps.Neg()).Add(index.And(rowWarps.Sub(1))).MulAdd(size, parts).At(0).Load(ptx.Shared, value.Type)
		sum.Set(index.Lt(rowWarps).Select(part, 0).Across(warps, ptx.Value.Add))
	})
	return sum
}
