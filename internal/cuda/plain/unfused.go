package plain

import "github.com/flashcore-go/flashcore/internal/cuda/ptx"

// The unfused baseline does the general kernel's arithmetic in three passes over a stored score matrix.

// eachStored runs body for each tile of the sequence's keys, with ways to read and write the thread's stored scores.
func (b *block) eachStored(body func(key ptx.Value, load func() patch, store func(patch))) {
	k, p := b.k, b.p
	rowBytes := k.Param(&p.PaddedKeys).MulWide(b.t.Size())
	firstRow := b.tile.MulWide(TileQueries).Add(b.warp.MulWide(rowsPerWarp))
	k.Uniform().For(k.Var(ptx.S32, 0), b.sequence.Keys, TileKeys, func(key ptx.Value) {
		column := key.Add(b.lane).MulWide(b.t.Size()).Add(k.Param(&p.Scores))
		at := func(r, c int) ptx.Address { return firstRow.Add(r).MulAdd(rowBytes, column).At(32 * c * b.t.Size()) }
		load := func() patch { return newPatch(func(r, c int) ptx.Value { return at(r, c).Load(ptx.Global, b.t) }) }
		body(key, load, func(scores patch) {
			for r := range scores {
				for c, x := range scores[r] {
					at(r, c).Store(ptx.Global, x)
				}
			}
		})
	})
}

func scoresKernel(s Spec) *ptx.Kernel {
	b := newBlock("unfused_scores", s)
	b.k.ExitIf(b.firstValue.Ne(0))
	b.eachStored(func(key ptx.Value, _ func() patch, store func(patch)) {
		scores, _ := b.scores(b.keysAt(key, b.sequence.Keys))
		store(scores)
	})
	return b.k
}

func softmaxKernel(s Spec) *ptx.Kernel {
	b := newBlock("unfused_softmax", s)
	b.k.ExitIf(b.firstValue.Ne(0))
	rows := b.newSoftmaxes()
	b.eachStored(func(_ ptx.Value, load func() patch, _ func(patch)) { rows.absorb(load()) })
	factors := b.conclude(rows)
	b.eachStored(func(key ptx.Value, load func() patch, store func(patch)) {
		scores := load()
		scores.update(func(x ptx.Value, r, _ int) ptx.Value { return rows[r].weight(x).Mul(factors[r]) })
		b.drop(scores, key)
		store(scores)
	})
	return b.k
}

func valuesKernel(s Spec) *ptx.Kernel {
	b := newBlock("unfused_values", s)
	out := b.newOutput()
	b.eachStored(func(key ptx.Value, load func() patch, _ func(patch)) {
		b.addValues(out, load(), b.keysAt(key, b.sequence.Keys))
	})
	b.store(out, func(x ptx.Value, _ int) ptx.Value { return x.Mul(b.p.Dropout.Gain.Load(b.k, b.t)) })
	return b.k
}
