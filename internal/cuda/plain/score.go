package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// finishScores turns dot products into scores, with every option decided at run time. key is the lane's first.
func (b *block) finishScores(scores patch, key ptx.Value) (capSlopes patch) {
	k, p, flow := b.k, b.p, b.k.Uniform()
	scale, softcap := p.Scale.Load(k, b.t), p.Softcap.Load(k, b.t)
	scores.update(func(x ptx.Value, _, _ int) ptx.Value { return x.Mul(scale) })
	capSlopes = newPatch(func(int, int) ptx.Value { return k.Var(b.t, 1) })
	flow.If(softcap.Gt(0), func() {
		scores.update(func(x ptx.Value, r, c int) ptx.Value {
			tanh := x.Div(softcap).Tanh()
			capSlopes[r][c].Set(tanh.Neg().MulAdd(tanh, 1))
			return tanh.Mul(softcap)
		})
	})
	flow.If(p.Slopes.Present(k), func() {
		slope, distance := p.Slopes.Float(b.scoredHead, b.dtype).Neg(), b.sequence.Position.Add(b.query).Sub(key)
		scores.update(func(x ptx.Value, r, c int) ptx.Value { return distance.Add(r-32*c).Abs().To(b.t).MulAdd(slope, x) })
	})

	visible := newPatch(func(r, c int) ptx.Value {
		query, key := b.query.Add(r), key.Add(32*c)
		first, end := p.Visible(&b.sequence, query)
		return query.Lt(b.sequence.Queries).And(key.Ge(first)).And(key.Lt(end))
	})
	for _, dtype := range b.maskTypes() {
		flow.If(k.Param(&p.MaskBytes).Eq(dtype.Size()), func() {
			scores.update(func(x ptx.Value, r, c int) ptx.Value {
				// A hidden key reads the mask's first element, so that the loads need no branches.
				address := step(p.Mask.RowAt(b.batch, b.scoredHead, b.query.Add(r)), key.Add(32*c), &p.Mask.Column)
				return masked(x, visible[r][c].Select(address, k.Param(&p.Mask.Address)).At(0), dtype)
			})
		})
	}
	scores.update(func(x ptx.Value, r, c int) ptx.Value { return visible[r][c].Select(x, hidden) })
	return capSlopes
}

// drop zeroes the weights that dropout removes, of the keys from first on.
func (b *block) drop(weights patch, first ptx.Value) {
	dropout := &b.p.Dropout
	b.k.Uniform().If(dropout.Draws(b.k), func() {
		for r := range weights {
			row := dropout.Row(b.batch, b.head, b.query.Add(r))
			for c, x := range weights[r] {
				x.Set(dropout.Keeps(row, first.Add(b.lane).Add(32*c)).Select(x, 0))
			}
		}
	})
}

// maskTypes lists the types that a mask can have, which all differ in size.
func (b *block) maskTypes() []tensor.DType {
	if b.dtype == tensor.Float32 {
		return []tensor.DType{tensor.Bool, tensor.Float32}
	}
	return []tensor.DType{tensor.Bool, tensor.Float32, b.dtype}
}

func masked(score ptx.Value, element ptx.Address, dtype tensor.DType) ptx.Value {
	if dtype == tensor.Bool {
		return element.LoadByte(ptx.Global).Ne(0).Select(score, hidden)
	}
	bias := element.LoadFloat(ptx.Global, dtype).To(score.Type)
	return bias.Eq(hidden).Select(hidden, score.Add(bias))
}
