package cpu

import (
	"math/bits"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

// With few rows the time goes into reading B, so it is read once and in place, by the kernels that decoding uses.
// They take it in pieces, and prefetch each piece during the one before.

const (
	// dotColumns is the columns of B in a piece when those have no gaps, and dotBytes bounds the part of A that goes with it.
	dotColumns, dotBytes = 16, 16 << 10
	// mixRows is the rows of B in a piece when those have no gaps, and mixBytes bounds the sums that go with it.
	mixRows, mixBytes = 16, 16 << 10
)

// groups cuts the rows into groups of a power of two, of which the last may end in padding.
func (w *block) groups() (order, period, count int) {
	rows := w.rows
	if w.method == dotted && w.columns <= 4 {
		rows = max(rows, w.set.Lanes/4) // a vector of sums is filled with fewer loads from padding than from repeated columns
	}
	order = bits.Len(uint(min(rows, w.set.Lanes, micro.MaxFew) - 1))
	return order, 1 << order, ceilDiv(w.rows, 1<<order)
}

// listClamped lists a matrix's rows, and repeats the last of count.
func listClamped(table []uintptr, rows matrix, count int) {
	count = min(count, len(table))
	listRows(table[:count], rows, 0, 0)
	fill(table[count:], table[count-1])
}

// dotFew takes inner products of A's rows with B's columns.
func (w *block) dotFew() {
	set, size := w.set, w.real.Size()
	order, period, groups := w.groups()
	// Layers are whole vectors deep. What is left of K is the last layer, for which B is copied and padded.
	whole := w.K & -set.Lanes
	depth := roundUp(ceilDiv(whole, ceilDiv(whole, min(dotBytes/(period*size), 1024))), set.Lanes)
	next := func(k int) int {
		if k == whole {
			return k + set.Lanes
		}
		return min(k+depth, whole)
	}
	rows := groups * period
	memory := borrow(w.scratch, w.real, 1, rows*roundUp(w.K, set.Lanes))
	layerOfA := func(k int) matrix { return matrix{memory.from(0, k*rows).start, (next(k) - k) * size, size, w.real} }
	for k := 0; k < w.K; k = next(k) {
		if rows > w.rows || k == whole {
			layerOfA(k).zero(rows, next(k)-k)
		}
		load(set, layerOfA(k), w.a.from(0, k), w.rows, min(next(k), w.K)-k)
	}

	b, tail := w.b.transposed(), borrow(w.scratch, w.b.dtype, dotColumns, set.Lanes)
	tail.zero(dotColumns, set.Lanes)
	tables := pool.Slice[uintptr](w.scratch, 2*dotColumns+micro.Overrun)
	padded := roundUp(w.columns, dotColumns)
	sums, partial := borrow(w.scratch, w.real, groups*padded+set.Lanes, period), borrow(w.scratch, w.real, dotColumns, period)
	for column := 0; column < w.columns && !w.job.Cancelled(); column += dotColumns {
		count := min(dotColumns, w.columns-column)
		for k := 0; k < w.K; k = next(k) {
			piece := b.from(column, k)
			if k == whole {
				move(tail, piece, count, w.K-k)
				piece = tail
			}
			listClamped(tables[:dotColumns], piece, count)
			if next(k) < whole {
				listRows(tables[dotColumns:], b, column, next(k))
			} else {
				listRows(tables[dotColumns:], b, column+dotColumns, 0)
			}
			for group := range groups {
				total := sums.from(group*padded+column, 0)
				few := micro.Few{
					Table: pointer(tables, 0), Ahead: pointer(tables, dotColumns), Dense: layerOfA(k).from(group*period, 0).start,
					Weights: total.start, Count: roundUp(count, set.Lanes>>order), Columns: next(k) - k,
				}
				if k > 0 {
					few.Weights = partial.start
				}
				set.Dot[b.dtype][order](few)
				if k > 0 {
					addWeighted(set, total, partial, 1, 1, 1, few.Count*period)
				}
			}
		}
	}
	f := finisher{block: *w}
	for group := range groups {
		f.finish(sums.from(group*padded, 0).transposed(), group*period, 0, min(period, w.rows-group*period), w.columns)
	}
}

// mixFew sums B's rows, weighted by A's.
func (w *block) mixFew() {
	_, period, groups := w.groups()
	weights := borrow(w.scratch, w.real, groups*w.K, period)
	for group := range groups {
		part, rows := weights.from(group*w.K, 0), min(period, w.rows-group*period)
		if rows < period {
			part.zero(w.K, period)
		}
		load(w.set, part, w.a.from(group*period, 0).transposed(), w.K, rows)
	}
	// Columns that end inside a vector are computed in one that is moved back to overlap those before.
	whole := w.columns & -w.set.Lanes
	if whole > 0 {
		w.mixColumns(weights, 0, whole, 0)
	}
	if whole < w.columns {
		w.mixColumns(weights, w.columns-w.set.Lanes, w.set.Lanes, whole+w.set.Lanes-w.columns)
	}
}

// mixColumns computes whole vectors of columns, and stores all but the first few.
func (w *block) mixColumns(weights matrix, column, columns, skipped int) {
	order, period, groups := w.groups()
	sums := borrow(w.scratch, w.real, groups*period+1, columns)
	sums.zero(groups*period+1, columns)
	tables := pool.Slice[uintptr](w.scratch, 2*mixRows+micro.Overrun)
	for k := 0; k < w.K; k += mixRows {
		if w.job.Cancelled() {
			return
		}
		listRows(tables, w.b, k, column)
		for group := range groups {
			w.set.Mix[w.b.dtype][order](micro.Few{
				Table: pointer(tables, 0), Ahead: pointer(tables, mixRows), Dense: sums.from(group*period, 0).start,
				Weights: weights.from(group*w.K+k, 0).start, Rescale: ones(w.real).start, Count: min(mixRows, w.K-k), Columns: columns,
			})
		}
	}
	f := finisher{block: *w}
	f.finish(sums.from(0, skipped), 0, column+skipped, w.rows, columns-skipped)
}
