package micro

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

func portableMatMul[T Real](stored []tensor.DType) *MatMul {
	m := &MatMul{Blend: blend[T], Lanewise: lanewise[T]}
	for h := range Height {
		m.Multiply[h][0] = func(a Band) { multiply[T](h+1, &a) }
	}
	for _, t := range stored {
		m.Turn[t] = func(a Convert) { transposeWidening[T](t, a) }
	}
	return m
}

func multiply[T Real](height int, a *Band) {
	for panel := range a.Panels {
		product := Product{A: a.A, B: unsafe.Add(a.B, panel*a.PanelStride), BStride: a.BStride, Depth: a.Depth}
		column := panel * lanes * sizeOf[T]()
		for i := range height {
			c, bias := at[[lanes]T](a.C, i*a.CStride+column), at[[lanes]T](a.Bias, column)
			for l, sum := range combine[T](&product, i*a.AStride, sizeOf[T]()) {
				sum = sum*T(a.Alpha) + bias[l]
				if a.Reads != 0 {
					sum += c[l] * T(a.Beta)
				}
				c[l] = sum
			}
		}
	}
}

func transposeWidening[T Real](t tensor.DType, a Convert) {
	var row [lanes]T
	for i := range a.Rows {
		for j := 0; j < a.Columns; j += lanes {
			load(t, row[:], unsafe.Add(a.Src, i*a.SrcStride+j*t.Size()))
			for l, x := range row {
				*at[T](a.Dst, (j+l)*a.DstStride+i*sizeOf[T]()) = x
			}
		}
	}
}

func lanewise[T Real](a Lanewise) {
	type line = [LineVectors * lanes]T
	left, right := unsafe.Slice((*line)(a.A), a.Depth), unsafe.Slice((*line)(a.B), a.Depth*a.Columns)
	for j := range a.Columns {
		var sums line
		for k := range left {
			for l, x := range &right[k*a.Columns+j] {
				sums[l] += left[k][l] * x
			}
		}
		unsafe.Slice((*line)(a.C), a.Columns)[j] = sums
	}
}

func blend[T Real](a Blend) {
	for i := range a.Rows {
		dst := elements[T](a.Dst, i*a.DstStride, a.Columns)
		for j, x := range elements[T](a.Src, i*a.SrcStride, a.Columns) {
			dst[j] = dst[j]*T(a.X) + x*T(a.Y)
		}
	}
}
