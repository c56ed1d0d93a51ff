package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// Dropout is problem.Dropout as parameters. It draws the same pattern.
type Dropout struct {
	Seed, SeedAddress uint64
	Gain              Real
	Threshold         uint32
}

func dropoutOf(d *problem.Dropout) Dropout {
	return Dropout{d.Seed, d.SeedTensor.Address(), RealOf(d.Gain()), d.Threshold()}
}

// Draws reports whether any weight may be dropped.
func (d *Dropout) Draws(k *ptx.Kernel) ptx.Value { return k.Param(&d.Threshold).Ne(0) }

// DropoutRow is problem.DropoutRow in registers.
type DropoutRow [2]ptx.Value

// Row derives the keys of one query.
func (d *Dropout) Row(batch, head, query ptx.Value) DropoutRow {
	k := batch.Kernel()
	added, address, zero := k.Var(ptx.S64, 0), k.Param(&d.SeedAddress), k.Var(ptx.S64, 0)
	k.When(address.Ne(0), func() { address.At(0).LoadInto(ptx.Global, added) })
	state := mix(mix(added.Add(k.Param(&d.Seed)), zero), ptx.Join(ptx.S64, head, batch))
	low, high := mix(state, query.To(ptx.S64)).Halves()
	return DropoutRow{low, high}
}

func mix(state, n ptx.Value) ptx.Value {
	signed := func(x uint64) int { return int(x) }
	fold := func(x ptx.Value, shift int) ptx.Value { return x.Xor(x.Kernel().Op(ptx.S64, "shr.u64", x, shift)) }
	x := n.Add(1).MulAdd(signed(problem.RowStep), state)
	x = fold(x, problem.RowShift1).Mul(signed(problem.RowFactor1))
	x = fold(x, problem.RowShift2).Mul(signed(problem.RowFactor2))
	return fold(x, problem.RowShift3)
}

// Keeps reports whether the row's weight for a key stays.
func (d *Dropout) Keeps(row DropoutRow, key ptx.Value) ptx.Value {
	x := key.As(ptx.U32).MulAdd(problem.DrawStep, row[0])
	x = x.Xor(x.Shr(problem.DrawShift1)).Xor(row[1]).Mul(problem.DrawFactor1)
	return x.Xor(x.Shr(problem.DrawShift2)).Mul(problem.DrawFactor2).Ge(key.Kernel().Param(&d.Threshold))
}
