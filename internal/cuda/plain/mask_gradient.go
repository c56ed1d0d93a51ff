package plain

import "github.com/flashcore-go/flashcore/internal/cuda/ptx"

// maskKernel gives a mask's gradient, which is Out. A block owns one tile of it, and walks in order the axes that it
// is summed over, which are those with a stride of 0.
func maskKernel(s Spec) *ptx.Kernel {
	b := newBackwardBlock("backward_mask", s)
	k, p := b.k, b.p
	const batches, heads, queries, keys = 0, 1, 2, 3
	var own, summed [4]ptx.Value
	rest := k.Block()
	for axis, stride := range []*int64{&p.Out.Batch, &p.Out.Head, &p.Out.Row, &p.Out.Column} {
		rest, own[axis] = rest.DivMod(&p.MaskTiles[axis])
		summed[axis] = k.Param(stride).Eq(0)
	}
	own[queries], own[keys] = own[queries].Mul(TileQueries), own[keys].Mul(TileKeys)
	walk := func(axis int, length ptx.Value, tile int, body func(ptx.Value)) {
		k.Uniform().For(own[axis], summed[axis].Select(length, own[axis].Add(1)), tile, body)
	}

	sums := b.zeros()
	walk(batches, k.Param(&p.B), 1, func(batch ptx.Value) {
		b.batch, b.sequence = batch, p.Sequence(batch)
		walk(heads, k.Param(&p.H), 1, func(head ptx.Value) {
			b.setHead(head)
			walk(queries, b.sequence.Queries, TileQueries, func(query ptx.Value) {
				b.setQueries(query)
				first, end := b.visibleKeys()
				walk(keys, end, TileKeys, func(key ptx.Value) {
					k.Uniform().If(key.Lt(end).And(key.Add(TileKeys).Gt(first)), func() {
						t := b.terms(b.keysAt(key, end))
						sums.update(func(x ptx.Value, r, c int) ptx.Value { return x.Add(t.dScores[r][c]) })
					})
				})
			})
		})
	})

	k.Uniform().If(summed[keys], func() {
		for _, row := range sums {
			row[0].Set(row[0].Add(row[1]).Across(32, ptx.Value.Add))
		}
	})
	k.Uniform().If(summed[queries], func() {
		for c, first := range sums[0] {
			for _, row := range sums[1:] {
				first.Set(first.Add(row[c]))
			}
			first.Set(b.acrossWarps(first))
		}
	})
	rows, columns := summed[queries].Select(1, k.Param(&p.Sq)), summed[keys].Select(1, k.Param(&p.Sk))
	for r := range sums {
		for c, sum := range sums[r] {
			row, column := b.warp.MulAdd(rowsPerWarp, own[queries]).Add(r), own[keys].Add(b.lane).Add(32*c)
			k.Divergent().If(row.Lt(rows).And(column.Lt(columns)), func() {
				address := step(p.Out.RowAt(own[batches], own[heads], row), column, &p.Out.Column)
				b.storeOption(address, k.Param(&p.MaskBytes), sum.Mul(p.Records.Unboost.Load(k, b.t)))
			})
		}
	}
	return k
}
