package problem

import "github.com/flashcore-go/flashcore/internal/tuning"

// The classes are stored in tuning files. Changing what one means needs a new tuning.Kernels.

// Class is the problem's, for tuning.
func (p *Attention) Class() tuning.Class {
	batch, queries, keys, window := max(p.B, 1), p.Sq, p.Sk, 0
	if p.CumulativeQ.Present() {
		queries /= batch
	}
	if p.CumulativeKV.Present() {
		keys /= batch
	}
	if p.Left < p.Sk {
		window = p.Left + 1
	}
	return tuning.Class{
		Operation: "attention", Type: p.Q.DType.String(), Kernel: p.Kernel,
		Options: tuning.Bits(p.Right < p.Sk && queries > 1, p.Softcap != 0, p.Slopes.Present(), p.Mask.Present(), p.Mask.Strides[2] != 0,
			p.QLengths.Present() || p.KVLengths.Present(), p.CumulativeQ.Present(), p.BlockTable.Present(), p.Dropout.Active()),
		Sizes: [...]int{tuning.Near(batch * p.Hkv), p.Group(), tuning.Near(queries), tuning.Near(keys), p.D, p.Dv, tuning.Near(window)},
	}
}

// Class is the problem's, for tuning.
func (p *AttentionBackward) Class() tuning.Class {
	class := p.Attention.Class()
	class.Operation = "backward"
	return class
}

// Class is the problem's, for tuning.
func (p *MatMul) Class() tuning.Class {
	last := p.Out.Rank - 1
	return tuning.Class{
		Operation: "matmul", Type: p.A.DType.String(), Kernel: p.Kernel,
		Options: tuning.Bits(p.B.DType != p.A.DType, p.Packed, p.A.Strides[last] > 1, p.B.Strides[last] > 1, p.Out.Strides[last] > 1),
		Sizes:   [7]int{tuning.Near(p.Out.Len() / (p.M * p.N)), tuning.Near(p.M), tuning.Near(p.N), tuning.Near(p.K)},
	}
}

// Class is the problem's, for tuning.
func (p *RoPE) Class() tuning.Class {
	return tuning.Class{
		Operation: "rope", Type: p.X.DType.String(), Kernel: p.Kernel,
		Options: tuning.Bits(p.Interleaved, p.Cos.Present(), InPlace(&p.Out, &p.X), p.X.Strides[1] < p.X.Strides[2]),
		Sizes:   [7]int{tuning.Near(p.B), tuning.Near(p.H + p.Hk), tuning.Near(p.S), p.D, p.Dim},
	}
}
