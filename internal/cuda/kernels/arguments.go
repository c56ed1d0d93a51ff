// Package kernels generates the tensor-core kernels, as algebra over the tiles of package tile.
package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Problem is an attention problem as kernel parameters. The fields mean what they do in problem.Attention.
// Methods that return registers emit code, and must be called on the struct that was given to ptx.New.
type Problem struct {
	Q, K, V, Out, LSE, Saved, Mask Tensor

	B, H, Sq, Sk, D, Dv int32
	QOffset, HasQOffset int32
	Left, Right         int32
	Group               ptx.Divisor

	Sinks, Slopes                                  Vector
	QLengths, KVLengths, CumulativeQ, CumulativeKV Vector
	Pages                                          Pages
	Dropout                                        Dropout
	// Fault is the address of the word that reports a length or page out of range.
	Fault uint64
}

// Set fills the parameters.
func (a *Problem) Set(p *problem.Attention, fault uint64) {
	a.Q, a.K, a.V, a.Out = TensorOf(&p.Q), TensorOf(&p.K), TensorOf(&p.V), TensorOf(&p.Out)
	a.LSE, a.Saved, a.Mask = TensorOf(&p.LSE), TensorOf(&p.Saved), TensorOf(&p.Mask)
	a.B, a.H, a.Sq, a.Sk, a.D, a.Dv = int32(p.B), int32(p.H), int32(p.Sq), int32(p.Sk), int32(p.D), int32(p.Dv)
	a.QOffset, a.HasQOffset = int32(p.QOffset), Flag(p.HasQOffset)
	a.Left, a.Right = int32(p.Left), int32(p.Right)
	a.Group = ptx.NewDivisor(p.Group())
	a.Sinks, a.Slopes = VectorOf(&p.Sinks), VectorOf(&p.Slopes)
	a.QLengths, a.KVLengths = VectorOf(&p.QLengths), VectorOf(&p.KVLengths)
	a.CumulativeQ, a.CumulativeKV = VectorOf(&p.CumulativeQ), VectorOf(&p.CumulativeKV)
	a.Pages = PagesOf(&p.BlockTable, p.PageSize, p.K.Shape[0])
	a.Dropout, a.Fault = dropoutOf(&p.Dropout), fault
}

// StoreSoftmax writes the lse and the saved pair of a row whose denominator is total·e^top, if they are asked for.
func (a *Problem) StoreSoftmax(batch, head, row, top, total, wanted ptx.Value) {
	k, logSum := batch.Kernel(), total.Log()
	lse, saved := a.LSE.RowAt(batch, head, row), a.Saved.RowAt(batch, head, row)
	k.When(wanted.And(a.LSE.Present(k)), func() { lse.At(0).Store(ptx.Global, top.Add(logSum)) })
	k.When(wanted.And(a.Saved.Present(k)), func() {
		saved.At(0).Store(ptx.Global, total.Eq(0).Select(0, top))
		saved.Add(k.Param(&a.Saved.Column)).At(0).Store(ptx.Global, logSum)
	})
}

// Flag is a boolean as a parameter.
func Flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

// Tensor is a view of up to four axes, with strides in bytes. Its address is 0 if it is absent.
type Tensor struct {
	Address                  uint64
	Batch, Head, Row, Column int64
}

// TensorOf describes a view.
func TensorOf(v *tensor.View) Tensor {
	size := v.DType.Size()
	return Tensor{v.Address(), int64(v.Strides[0] * size), int64(v.Strides[1] * size), int64(v.Strides[2] * size), int64(v.Strides[3] * size)}
}

// Present reports whether the view was given.
func (t *Tensor) Present(k *ptx.Kernel) ptx.Value { return k.Param(&t.Address).Ne(0) }

// HeadAt is the address of a head's first row.
func (t *Tensor) HeadAt(batch, head ptx.Value) ptx.Value {
	return advance(advance(batch.Kernel().Param(&t.Address), batch, &t.Batch), head, &t.Head)
}

// RowAt is the address of a row's first element.
func (t *Tensor) RowAt(batch, head, row ptx.Value) ptx.Value {
	return advance(t.HeadAt(batch, head), row, &t.Row)
}

// advance moves an address on by an index that is not negative.
func advance(address, index ptx.Value, stride *int64) ptx.Value {
	return index.As(ptx.U32).To(ptx.S64).MulAdd(index.Kernel().Param(stride), address)
}

// Vector is a view of one axis whose element type is known only at run time.
type Vector struct {
	Address uint64
	Stride  int64
	Size    int32 // of an element, or 0 if the view is absent
}

// VectorOf describes a view's last axis.
func VectorOf(v *tensor.View) Vector {
	if !v.Present() {
		return Vector{}
	}
	return Vector{v.Address(), int64(v.Strides[v.Rank-1] * v.DType.Size()), int32(v.DType.Size())}
}

// Present reports whether the view was given.
func (v *Vector) Present(k *ptx.Kernel) ptx.Value { return k.Param(&v.Size).Ne(0) }

// Int reads an Int32 or Int64 element. One that 32 bits cannot hold reads as −1, which no length or page is.
func (v *Vector) Int(index ptx.Value) ptx.Value {
	return v.intAt(advance(index.Kernel().Param(&v.Address), index, &v.Stride))
}

func (v *Vector) intAt(address ptx.Value) ptx.Value { return IntAt(address, &v.Size) }

// IntAt is Vector.Int for any element whose size is a parameter.
func IntAt(address ptx.Value, size *int32) ptx.Value {
	k := address.Kernel()
	low, high := address.At(0).Load(ptx.Global, ptx.S32), k.Var(ptx.S32, 0)
	k.When(k.Param(size).Eq(8), func() { address.At(4).LoadInto(ptx.Global, high) })
	return high.Eq(0).Select(low, -1)
}

// Float reads an element that is float32 or of the given type, as that type's accumulator.
func (v *Vector) Float(index ptx.Value, dtype tensor.DType) ptx.Value {
	k := index.Kernel()
	address := advance(k.Param(&v.Address), index, &v.Stride).At(0)
	value := k.Register(ptx.Accumulator(dtype))
	k.Uniform().IfElse(k.Param(&v.Size).Eq(4),
		func() { value.Set(address.Load(ptx.Global, ptx.F32).To(value.Type)) },
		func() { value.Set(address.LoadFloat(ptx.Global, dtype)) })
	return value
}

// Real is a parameter in both precisions, which spares a kernel the conversion.
type Real struct {
	F64 float64
	F32 float32
}

// RealOf describes a number.
func RealOf(x float64) Real { return Real{x, float32(x)} }

// Load reads the parameter as F32 or F64.
func (r *Real) Load(k *ptx.Kernel, t ptx.Type) ptx.Value {
	if t == ptx.F64 {
		return k.Param(&r.F64)
	}
	return k.Param(&r.F32)
}
