package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Lengths and page numbers are the caller's data, which the host cannot see. They are clamped where they are
// used, so that no access strays, and reported through the fault word.

// Sequence is problem.Sequence in registers.
type Sequence struct {
	FirstRow, Rows, Queries, FirstKey, Keys, Position ptx.Value
}

// WholeSequence describes any entry of a batch that has no lengths and is not packed.
func (a *Problem) WholeSequence(k *ptx.Kernel) Sequence {
	s := a.untrimmed(k)
	a.place(&s)
	return s
}

func (a *Problem) untrimmed(k *ptx.Kernel) Sequence {
	return Sequence{
		FirstRow: k.Var(ptx.S32, 0), Rows: k.Param(&a.Sq), Queries: k.Param(&a.Sq),
		FirstKey: k.Var(ptx.S32, 0), Keys: k.Param(&a.Sk),
	}
}

func (a *Problem) place(s *Sequence) {
	k := s.Keys.Kernel()
	s.Position = k.Param(&a.HasQOffset).Ne(0).Select(k.Param(&a.QOffset), s.Keys.Sub(s.Queries))
}

// Sequence describes entry b, on which the warp agrees. With packed queries b may be B: the rows past the last sequence.
func (a *Problem) Sequence(b ptx.Value) Sequence {
	k := b.Kernel()
	flow, s := k.Uniform(), a.untrimmed(k)
	inBatch := b.Lt(k.Param(&a.B))
	span := func(cumulative *Vector, first, length ptx.Value) {
		first.Set(cumulative.Int(b).Clamp(0, length))
		flow.If(inBatch, func() { length.Set(cumulative.Int(b.Add(1)).Clamp(first, length)) })
		length.Set(length.Sub(first))
	}
	trim := func(lengths *Vector, length ptx.Value) {
		flow.If(lengths.Present(k).And(inBatch), func() { length.Set(lengths.Int(b).Clamp(0, length)) })
	}
	flow.If(a.CumulativeQ.Present(k), func() {
		span(&a.CumulativeQ, s.FirstRow, s.Rows)
		s.Queries.Set(inBatch.Select(s.Rows, 0))
	})
	flow.If(a.CumulativeKV.Present(k), func() { span(&a.CumulativeKV, s.FirstKey, s.Keys) })
	trim(&a.QLengths, s.Queries)
	trim(&a.KVLengths, s.Keys)
	s.Keys.Set(inBatch.Select(s.Keys, 0))
	a.place(&s)
	return s
}

// Visible is the range of keys that query i would see, the mask and Queries aside. It may be empty or reversed.
func (a *Problem) Visible(s *Sequence, i ptx.Value) (first, end ptx.Value) {
	k := i.Kernel()
	position, reach := s.Position.Add(i), k.Param(&a.Right).Add(1)
	return position.Sub(k.Param(&a.Left)).Max(0), position.Min(s.Keys.Sub(reach)).Add(reach)
}

// Sees reports whether query i exists and has a key, the mask aside.
func (a *Problem) Sees(s *Sequence, i ptx.Value) ptx.Value {
	first, end := a.Visible(s, i)
	return i.Lt(s.Queries).And(first.Lt(end))
}

// FindPacked maps a tile slot to a packed entry and the tile's first query within it, which may lie past its rows.
// Entry b owns the slots from CumulativeQ[b]/size + b, so Sq/size + B + 1 slots cover any lengths.
func (a *Problem) FindPacked(slot ptx.Value, size *ptx.Divisor) (b, query ptx.Value) {
	k := slot.Kernel()
	b, last, start := k.Var(ptx.S32, 0), k.Param(&a.B), k.Var(ptx.S32, 0)
	k.Uniform().While(func() ptx.Value { return b.Lt(last) }, func() {
		middle := b.Add(last).Add(1).Shr(1)
		tiles, _ := a.CumulativeQ.Int(middle).Max(0).DivMod(size)
		first := tiles.Add(middle)
		before := first.As(ptx.U32).Le(slot)
		b.Set(before.Select(middle, b))
		start.Set(before.Select(first, start))
		last.Set(before.Select(last, middle.Sub(1)))
	})
	return b, slot.Sub(start).MulWide(k.Param(&size.Value)).Min(k.Param(&a.Sq).To(ptx.S64)).To(ptx.S32)
}

// CheckLengths reports any length out of range. One warp of the grid runs it.
func (a *Problem) CheckLengths(k *ptx.Kernel) {
	batch := k.Param(&a.B)
	check := func(v *Vector, most *int32, cumulative bool, code int) {
		k.Uniform().If(v.Present(k), func() {
			k.Divergent().For(k.Lane(), batch.Add(int(Flag(cumulative))), 32, func(b ptx.Value) {
				value := v.Int(b)
				bad := value.As(ptx.U32).Gt(k.Param(most))
				if cumulative {
					bad = bad.Or(value.Lt(v.Int(b.Sub(1).Max(0)))).Or(b.Eq(0).And(value.Ne(0)))
				}
				Report(bad, &a.Fault, code)
			})
		})
	}
	check(&a.QLengths, &a.Sq, false, gpu.FaultQLengths)
	check(&a.KVLengths, &a.Sk, false, gpu.FaultKVLengths)
	check(&a.CumulativeQ, &a.Sq, true, gpu.FaultCumulativeQ)
	check(&a.CumulativeKV, &a.Sk, true, gpu.FaultCumulativeKV)
	k.SyncWarp()
}

// Report stores a fault code where the condition holds.
func Report(condition ptx.Value, fault *uint64, code int) {
	k := condition.Kernel()
	address, value := k.Param(fault), k.Var(ptx.S32, code)
	k.When(condition, func() { address.At(0).Store(ptx.Global, value) })
}

// Pages is a block table.
type Pages struct {
	Table Vector // its first row
	Batch int64
	Size  ptx.Divisor
	Count int32
}

// PagesOf describes a block table, which may be absent.
func PagesOf(table *tensor.View, size, count int) Pages {
	if !table.Present() {
		return Pages{}
	}
	return Pages{VectorOf(table), int64(table.Strides[0] * table.DType.Size()), ptx.NewDivisor(size), int32(count)}
}

// Locate finds the page and row that hold a key of entry b, where wanted holds. The page is −1 elsewhere,
// and also if the table names one that does not exist, which is reported.
func (p *Pages) Locate(b, key, wanted ptx.Value, fault *uint64) (page, row ptx.Value) {
	k := b.Kernel()
	column, row := key.DivMod(&p.Size)
	// An unwanted key reads the table's first entry, so that several look-ups can be in flight without branches.
	table := k.Param(&p.Table.Address)
	page = p.Table.intAt(wanted.Select(advance(advance(table, b, &p.Batch), column, &p.Table.Stride), table))
	exists := page.As(ptx.U32).Lt(k.Param(&p.Count))
	Report(wanted.And(exists.Not()), fault, gpu.FaultBlockTable)
	return wanted.And(exists).Select(page, -1), row
}
