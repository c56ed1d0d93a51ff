package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const leadingAxes = tensor.MaxRank - 1

// Shape is that of a problem's Rows, whose columns are counted in units of the kernel's width.
type Shape struct {
	// Lengths starts with the innermost leading axis.
	Lengths    [leadingAxes]ptx.Divisor
	Units      ptx.Divisor
	Axes, Rows int32
}

// ShapeOf describes a view with up to 2³¹−1 rows and units.
func ShapeOf(v *tensor.View, width int) Shape {
	axes, columns := int(v.Rank)-1, v.Shape[v.Rank-1]
	s := Shape{Units: ptx.NewDivisor(columns / width), Axes: int32(axes), Rows: int32(v.Len() / columns)}
	for axis := range axes {
		s.Lengths[axes-1-axis] = ptx.NewDivisor(v.Shape[axis])
	}
	return s
}

// Rows is one view of a Shape, with strides in bytes. Its address is 0 if it is absent.
type Rows struct {
	Address uint64
	Strides [leadingAxes]int64
	Unit    int64
	Size    int32 // of an element
}

// RowsOf describes a view, which may also be a single row.
func RowsOf(v *tensor.View, width int) (r Rows) {
	if !v.Present() {
		return r
	}
	axes, size := int(v.Rank)-1, v.DType.Size()
	for axis := range axes {
		r.Strides[axes-1-axis] = int64(v.Strides[axis] * size)
	}
	r.Address, r.Unit, r.Size = v.Address(), int64(v.Strides[axes]*width*size), int32(size)
	return r
}

// locate returns the address of a row in each view.
func (s *Shape) locate(row ptx.Value, views ...*Rows) []ptx.Value {
	k := row.Kernel()
	addresses := make([]ptx.Value, len(views))
	for i, v := range views {
		addresses[i] = k.Param(&v.Address)
	}
	var descend func(axis int, rest ptx.Value)
	descend = func(axis int, rest ptx.Value) {
		outer, index := rest.DivMod(&s.Lengths[axis])
		for i, v := range views {
			addresses[i].Set(step(addresses[i], index, &v.Strides[axis]))
		}
		if axis+1 < leadingAxes {
			k.Uniform().If(k.Param(&s.Axes).Gt(axis+1), func() { descend(axis+1, outer) })
		}
	}
	descend(0, row)
	return addresses
}

// ownUnit gives each thread one unit of one row, and ends those that are left over.
func (s *Shape) ownUnit(k *ptx.Kernel) (row, unit ptx.Value) {
	number := k.Block().MulAdd(Threads, k.Thread())
	k.ExitIf(number.As(ptx.U32).Ge(k.Param(&s.Rows).Mul(k.Param(&s.Units.Value))))
	return number.DivMod(&s.Units)
}

// newOverlapping starts a kernel that must call AwaitPreviousKernel.
func (s Spec) newOverlapping(name string, params any) *ptx.Kernel {
	k := newKernel(name, params)
	if s.Overlap {
		k.Target = "sm_90"
	}
	k.ReleaseNextKernel()
	return k
}
