package problem

import "github.com/flashcore-go/flashcore/internal/tensor"

// Gather, Norm and Activate work on Rows: views that share their leading axes, of which there is at least one and
// as few as the strides allow.

// asRows brings views with the same leading axes to that form. All but the first may be absent.
func asRows(views ...*tensor.View) {
	first := views[0]
	for _, v := range views {
		for v.Present() && v.Rank < 2 {
			v.Repeat(0, 1)
		}
	}
	for axis := int(first.Rank) - 3; axis >= 0; axis-- {
		outer, inner, joins := first.Shape[axis], first.Shape[axis+1], true
		for _, v := range views {
			joins = joins && v.Strides[axis] == inner*v.Strides[axis+1]
		}
		for _, v := range views {
			if v.Present() && (joins || outer == 1 || inner == 1) {
				if inner == 1 {
					v.Strides[axis+1] = v.Strides[axis]
				}
				v.Select(axis, 0)
				v.Shape[axis] = outer * inner
			}
		}
	}
}

// RowOffset is the bytes from the first of some Rows to another, counted in row-major order.
func RowOffset(v *tensor.View, row int) int {
	offset := 0
	for axis := v.Rank - 2; axis > 0; axis-- {
		offset, row = offset+row%v.Shape[axis]*v.Strides[axis], row/v.Shape[axis]
	}
	return (offset + row*v.Strides[0]) * v.DType.Size()
}
