package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

// BackwardParams is one pass of a backward problem, as kernels.Pass explains it. V is whatever the pass's terms
// multiply, Dv its head size, and Out the gradient.
type BackwardParams struct {
	AttentionParams
	// The gradients of the weights are Partner·Partneredᵀ, Depth deep. With a Depth of 0 the terms are the weights themselves.
	Partner, Partnered kernels.Tensor
	Depth              int32
	Turned, Walks      int32
	Records            kernels.Records

	DLSE   kernels.Tensor
	DSinks kernels.Vector
	// MaskTiles counts, along each axis of the mask's gradient, the blocks that share it out.
	MaskTiles [4]ptx.Divisor
}

// backwardBlock is a block with the steps that the gradient kernels share.
type backwardBlock struct {
	*block
	p *BackwardParams
}

func newBackwardBlock(name string, s Spec) backwardBlock {
	p := new(BackwardParams)
	return backwardBlock{unplacedBlock(newKernel(name, p), &p.AttentionParams, s.DType), p}
}

// terms is what some queries and keys add to the gradients, less the factors that all share.
type terms struct{ kept, dScores, capSlopes patch }

func (b backwardBlock) terms(keys keyTile) terms {
	k, p := b.k, b.p
	scores, capSlopes := b.scores(keys)
	dWeights := b.dot(&p.Partner, &p.Partnered, keys, k.Param(&p.Depth))
	turned, gain := k.Param(&p.Turned).Ne(0), p.Dropout.Gain.Load(k, b.t)
	t := terms{b.zeros(), b.zeros(), capSlopes}
	scores.update(func(score ptx.Value, r, c int) ptx.Value {
		row, column := b.query.Add(r), keys.first.Add(b.lane).Add(32*c)
		k.Divergent().IfElse(score.Eq(hidden), func() { capSlopes[r][c].Set(0) }, func() {
			record := p.Records.Of(b.batch, b.scoredHead, turned.Select(b.sequence.FirstKey, b.sequence.FirstRow), turned.Select(column, row))
			field := func(f kernels.Field) ptx.Value { return record.Load(f, b.t) }
			keeps := k.Var(ptx.Pred, 1)
			k.Uniform().If(p.Dropout.Draws(k), func() {
				keeps.Set(p.Dropout.Keeps(kernels.DropoutRowIn(field), turned.Select(row, column)))
			})
			weight := kernels.WeightIn(field, score)
			t.kept[r][c].Set(keeps.Select(weight, 0))
			t.dScores[r][c].Set(keeps.Select(dWeights[r][c], 0).MulAdd(gain, field(kernels.Delta).Neg()).Mul(weight))
		})
		return score
	})
	return t
}

// gradientKernel gives dq, dk or dv for any strides, head size and options.
func gradientKernel(s Spec) *ptx.Kernel {
	b := newBackwardBlock("backward_general", s)
	b.k.Blocks = 1 // with two, the registers spill
	b.place()
	k, p := b.k, b.p
	first, end := b.visibleKeys()
	out, ofScores := b.newOutput(), k.Param(&p.Depth).Ne(0)
	firstHead := b.kvHead.Mul(k.Param(&p.Walks))
	k.Uniform().For(firstHead, firstHead.Add(k.Param(&p.Walks)), 1, func(head ptx.Value) {
		b.kvHead, b.scoredHead = head, k.Param(&p.Turned).Ne(0).Select(head, b.head)
		k.Uniform().For(first, end, TileKeys, func(key ptx.Value) {
			keys := b.keysAt(key, end)
			t := b.terms(keys)
			t.kept.update(func(x ptx.Value, r, c int) ptx.Value {
				return ofScores.Select(t.dScores[r][c].Mul(t.capSlopes[r][c]), x)
			})
			b.addValues(out, t.kept, keys)
		})
	})
	factor := ofScores.Select(p.Scale.Load(k, b.t), p.Dropout.Gain.Load(k, b.t)).Mul(p.Records.Unboost.Load(k, b.t))
	b.store(out, func(x ptx.Value, r int) ptx.Value {
		return p.Sees(&b.sequence, b.query.Add(r)).Select(x.Mul(factor), 0)
	})
	return k
}
