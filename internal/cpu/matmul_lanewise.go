package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Where Out is too small to fill vectors, their lanes are the entries of the batch, or else the terms of one sum.

const (
	// A batch goes one to a lane if it has at least fewestEntries, whose matrices together have at most entryElements.
	fewestEntries, entryElements = 16, 256
	// An inner product is summed in pieces, which keeps its error small. A split has at least innerSplit terms.
	innerPiece, innerSplit = 2048, 1 << 15
)

// lineLanes is the lanes in a line of micro.Lanewise.
func lineLanes(set *micro.Set) int { return micro.LineVectors * set.Lanes }

// isTinyBatch reports whether moving a batch's entries into lanes costs less than taking them one at a time.
func (p *productPlan) isTinyBatch() bool {
	return !p.Packed && p.K > 0 && p.Out.Shape[1] >= fewestEntries && max(p.M, p.N, p.K) <= entryElements &&
		(p.M+p.N)*p.K+p.M*p.N <= entryElements
}

// multiplyEntries does one line of the batch's entries.
func (m *matMul) multiplyEntries(task int, scratch *pool.Scratch) {
	lanes, entries := lineLanes(m.set), m.Out.Shape[1]
	outer, run := divide(task, ceilDiv(entries, lanes))
	a, b, out, bias := m.operands(outer*entries + run*lanes)
	w := block{matMul: m, scratch: scratch, rows: m.M * m.N, columns: min(lanes, entries-run*lanes)}
	left, right, sums := w.intoLanes(a, m.A.Strides[1], m.M, m.K), w.intoLanes(b, m.B.Strides[1], m.K, m.N), borrow(scratch, m.real, w.rows, lanes)
	for i := range m.M {
		m.set.Lanewise(micro.Lanewise{A: left.from(i*m.K, 0).start, B: right.start, C: sums.from(i*m.N, 0).start, Columns: m.N, Depth: m.K})
	}

	rows, columns := m.M, m.N
	if bias.start == nil {
		out, rows, columns = out.flattened(rows, columns)
	}
	f := finisher{block: w}
	f.bias = bias.across(0)
	for i := range rows {
		f.out = out.from(i, 0).across(m.Out.Strides[1])
		f.finish(sums.from(i*columns, 0), 0, 0, columns, w.columns)
	}
}

// intoLanes returns a line for each element of the block's matrices, which lie so many elements apart.
func (w *block) intoLanes(first matrix, apart, rows, columns int) matrix {
	lines := borrow(w.scratch, w.real, rows*columns, lineLanes(w.set))
	if w.columns < lineLanes(w.set) {
		lines.zero(rows*columns, lineLanes(w.set))
	}
	first, rows, columns = first.flattened(rows, columns)
	places := matrix{lines.start, columns * lines.stride, lines.stride, w.real}
	if rows > 1 && !first.gapless() {
		first, places, rows, columns = first.transposed(), places.transposed(), columns, rows
	}
	for i := range rows {
		load(w.set, places.from(i, 0).across(1), first.from(i, 0).across(apart), columns, w.columns)
	}
	return lines
}

// flattened is the same elements as one row, if they are evenly spaced.
func (m matrix) flattened(rows, columns int) (flat matrix, flatRows, flatColumns int) {
	if columns == 1 {
		return m.transposed(), 1, rows
	}
	if m.stride == columns*m.step {
		return m, 1, rows * columns
	}
	return m, rows, columns
}

// across has the first row down its first column, and down the others those of like matrices so many elements apart.
func (m matrix) across(apart int) matrix {
	if m.start != nil {
		m.stride, m.step = m.step, apart*m.dtype.Size()
	}
	return m
}

// multiplyInner computes a result of one element.
func (w *block) multiplyInner() {
	sum, f := borrow(w.scratch, w.real, 1, w.set.Lanes), finisher{block: *w}
	w.sumInner(sum, 0, w.K)
	f.finish(sum, 0, 0, 1, 1)
}

// sumInner sets a vector to the inner product from one k to another, followed by zeros.
func (w *block) sumInner(sum matrix, first, end int) {
	set, lanes := w.set, lineLanes(w.set)
	sums, total := borrow(w.scratch, w.real, 1, lanes), 0.0
	for k := first; k < end && !w.job.Cancelled(); {
		length := min(end-k, innerPiece)
		if length > lanes {
			length &= -lanes
		}
		mark := w.scratch.Mark()
		set.Lanewise(micro.Lanewise{
			A: w.lines(w.a.from(0, k), length), B: w.lines(w.b.from(k, 0).transposed(), length), C: sums.start, Columns: 1, Depth: ceilDiv(length, lanes),
		})
		if w.real == tensor.Float64 {
			total += addUp[float64](sums.start, lanes)
		} else {
			total += addUp[float32](sums.start, lanes)
		}
		w.scratch.Release(mark)
		k += length
	}
	sum.zero(1, set.Lanes)
	tensor.Store(w.real, sum.start, total)
}

// lines returns a row's elements as whole lines in the precision of the sums.
func (w *block) lines(row matrix, length int) unsafe.Pointer {
	if lanes := lineLanes(w.set); row.dtype != w.real || !row.gapless() || length < lanes {
		return w.padded(row, 1, length, lanes).start
	}
	return row.start
}

func addUp[T micro.Real](start unsafe.Pointer, count int) float64 {
	var a, b, c, d T
	for x := unsafe.Slice((*T)(start), count); len(x) >= 4; x = x[4:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
	}
	return float64((a + b) + (c + d))
}
