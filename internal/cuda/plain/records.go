package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

// recordsKernel starts a backward pass: it checks the lengths and makes each query's record. Out is the forward
// pass's, and Partner its gradient.
func recordsKernel(s Spec) *ptx.Kernel {
	const rowLanes = 32 / rowsPerWarp
	b := newBackwardBlock("backward_records", s)
	b.checkLengths()
	b.place()
	k, p, width := b.k, b.p, int(s.Width)
	query, lane := b.query.Add(b.lane.Div(rowLanes)), b.lane.Rem(rowLanes)
	exists := query.Lt(b.sequence.Queries)

	out, dOut, delta := b.row(&p.Out, query), b.row(&p.Partner, query), k.Var(b.t, 0)
	k.Divergent().For(lane.Mul(width), exists.Select(k.Param(&p.Dv), 0), rowLanes*width, func(column ptx.Value) {
		gradients := loadFloats(step(dOut, column, &p.Partner.Column), s.DType, width)
		for i, x := range loadFloats(step(out, column, &p.Out.Column), s.DType, width) {
			delta.Set(x.MulAdd(gradients[i], delta))
		}
	})
	delta.Set(delta.Across(rowLanes, ptx.Value.Add))
	k.ExitIf(exists.And(lane.Eq(0)).Not())

	k.Uniform().If(p.DLSE.Present(k), func() { delta.Set(delta.Sub(b.row(&p.DLSE, query).At(0).Load(ptx.Global, b.t))) })
	saved := b.row(&p.Saved, query)
	top, logSum := saved.At(0).Load(ptx.Global, b.t), saved.Add(k.Param(&p.Saved.Column)).At(0).Load(ptx.Global, b.t)
	record := p.Records.Of(b.batch, b.head, b.sequence.FirstRow, query)
	record.Store(top, logSum, delta, s.DType)
	k.Uniform().If(p.Dropout.Draws(k), func() { record.StoreDropout(p.Dropout.Row(b.batch, b.head, query), b.t) })
	return k
}

// sinksKernel gives the gradient of one head's sink in each block.
func sinksKernel(s Spec) *ptx.Kernel {
	b := newBackwardBlock("backward_sinks", s)
	k, p, head := b.k, b.p, b.k.Block()
	sink, sum := p.Sinks.Float(head, s.DType), k.Var(b.t, 0)
	k.Uniform().For(k.Var(ptx.S32, 0), k.Param(&p.B), 1, func(batch ptx.Value) {
		sequence := p.Sequence(batch)
		k.Divergent().For(k.Thread(), sequence.Queries, Threads, func(query ptx.Value) {
			record := p.Records.Of(batch, head, sequence.FirstRow, query)
			field := func(f kernels.Field) ptx.Value { return record.Load(f, b.t) }
			sum.Set(kernels.WeightIn(field, sink).Neg().MulAdd(field(kernels.Delta), sum))
		})
	})
	total := b.acrossWarps(sum).Across(32, ptx.Value.Add).Mul(p.Records.Unboost.Load(k, b.t))
	k.ExitIf(k.Thread().Ne(0))
	b.storeOption(step(k.Param(&p.DSinks.Address), head, &p.DSinks.Stride), k.Param(&p.DSinks.Size), total)
	return k
}
