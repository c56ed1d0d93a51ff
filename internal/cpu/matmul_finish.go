package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// finishRows is how many rows go through all the steps of finishing together, unless each is a single vector.
const finishRows = 16

// finisher takes sums that were kept apart to Out.
type finisher struct {
	block
	// Memory for sums that need turning, and for what is added to them.
	turned, added unsafe.Pointer
}

// finish sets part of Out to Alpha·sums + Beta·Out + Bias. Gapless sums need room for whole vectors, and are overwritten.
func (f *finisher) finish(sums matrix, row, column, rows, columns int) {
	out, bias := f.out.from(row, column), f.bias
	if bias.start != nil {
		bias = bias.from(row, column)
	}
	if !out.gapless() && out.transposed().gapless() {
		sums, out, bias, rows, columns = sums.transposed(), out.transposed(), bias.transposed(), columns, rows
	}
	set, size, length := f.set, f.real.Size(), roundUp(columns, f.set.Lanes)
	stage := func(memory *unsafe.Pointer, src matrix, rows int) matrix {
		if *memory == nil {
			*memory = f.scratch.Take(finishRows * roundUp(max(f.rows, f.columns), set.Lanes) * size)
		}
		dst := matrix{*memory, length * size, size, f.real}
		if columns < length {
			dst.from(0, columns).zero(rows, length-columns)
		}
		load(set, dst, src, rows, columns)
		return dst
	}
	step := finishRows
	if length == set.Lanes {
		step = rows
	}
	for i := 0; i < rows; i += step {
		part, height, factor := sums.from(i, 0), min(step, rows-i), f.Alpha
		if !part.gapless() || height > 1 && part.stride < length*size {
			part = stage(&f.turned, part, height)
		}
		add := func(addend matrix, weight float64) {
			addWeighted(set, part, addend, factor, weight, height, length)
			factor = 1
		}
		if bias.start != nil && bias.stride == 0 {
			add(stage(&f.added, bias, 1).repeated(), 1)
		} else if bias.start != nil {
			add(stage(&f.added, bias.from(i, 0), height), 1)
		}
		if f.Beta != 0 {
			add(stage(&f.added, out.from(i, 0), height), f.Beta)
		}
		if factor != 1 {
			add(matrix{start: unsafe.Pointer(&zeros)}, 0)
		}
		f.activate(part, height, columns)
		narrow(set, out.from(i, 0), part, ones(f.real), height, columns)
	}
}

// activate applies the problem's activation, if it has one, to finished sums.
func (w *block) activate(sums matrix, rows, columns int) {
	if w.Activation != 0 {
		s := stager{w.set, w.real, w.scratch, rows, columns}
		s.activate(w.Activation, sums, sums, matrix{})
	}
}

// addWeighted sets dst = x·dst + y·src, on rows of whole vectors.
func addWeighted(set *micro.Set, dst, src matrix, x, y float64, rows, columns int) {
	set.Blend(micro.Blend{Dst: dst.start, Src: src.start, DstStride: dst.stride, SrcStride: src.stride, Rows: rows, Columns: columns, X: x, Y: y})
}

var (
	singleOnes = [micro.MaxFew]float32{1, 1, 1, 1, 1, 1, 1, 1}
	doubleOnes = [micro.MaxFew]float64{1, 1, 1, 1, 1, 1, 1, 1}
)

// ones has any number of rows, and up to MaxFew columns.
func ones(real tensor.DType) matrix {
	if real == tensor.Float64 {
		return dense(&doubleOnes[0], 0)
	}
	return dense(&singleOnes[0], 0)
}
