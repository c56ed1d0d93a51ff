package plain

import "github.com/flashcore-go/flashcore/internal/cuda/ptx"

// generalKernel is fused attention for any strides, head size and options.
func generalKernel(s Spec) *ptx.Kernel {
	b := newBlock("attention_general", s)
	first, end := b.visibleKeys()
	out, rows := b.newOutput(), b.newSoftmaxes()
	b.k.Uniform().For(first, end, TileKeys, func(key ptx.Value) {
		keys := b.keysAt(key, end)
		scores, _ := b.scores(keys)
		shrink := rows.absorb(scores)
		for _, slice := range out {
			slice.update(func(x ptx.Value, r, _ int) ptx.Value { return x.Mul(shrink[r]) })
		}
		b.drop(scores, key)
		b.addValues(out, scores, keys)
	})

	// A row without a key selects its zeros, since a hidden value may have been NaN.
	factors, gain := b.conclude(rows), b.p.Dropout.Gain.Load(b.k, b.t)
	var blind [rowsPerWarp]ptx.Value
	for r, row := range rows {
		blind[r] = row.peak.Eq(hidden).And(factors[r].Eq(0))
	}
	b.store(out, func(x ptx.Value, r int) ptx.Value { return blind[r].Select(0, x.Mul(factors[r].Mul(gain))) })
	return b.k
}
