package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
)

func (m matrix) transposed() matrix {
	m.stride, m.step = m.step, m.stride
	return m
}

// repeated has the first row in every row.
func (m matrix) repeated() matrix {
	m.stride = 0
	return m
}

// zero clears gapless rows.
func (m matrix) zero(rows, columns int) {
	if m.unbroken(columns) {
		rows, columns = 1, rows*columns
	}
	for i := range rows {
		clear(unsafe.Slice((*byte)(m.from(i, 0).start), columns*m.step))
	}
}

// load is widen, and is also fast when it is the columns of src that have no gaps.
func load(set *micro.Set, dst, src matrix, rows, columns int) {
	if columns == 1 && dst.transposed().gapless() {
		dst, src, rows, columns = dst.transposed(), src.transposed(), 1, rows
	}
	set = set.For(max(rows, columns))
	turner := set.For(min(rows, columns))
	lanes := turner.Lanes
	switch {
	case src.gapless() && (src.dtype != dst.dtype || columns >= 8):
		widen(set, dst, src, rows, columns)
	case src.dtype == dst.dtype && (!src.transposed().gapless() || min(rows, columns) < set.Narrowest().Lanes):
		moveNarrow(dst, src, rows, columns)
	case !src.transposed().gapless() || min(rows, columns) < lanes || turner.Turn[src.dtype] == nil:
		widen(set, dst, src, rows, columns)
	default:
		// Edges are turned as whole squares that overlap the ones before.
		for _, down := range cover(rows, lanes) {
			for _, across := range cover(columns, lanes) {
				if down.length > 0 && across.length > 0 {
					turner.Turn[src.dtype](micro.Convert{
						Dst: dst.from(down.first, across.first).start, Src: src.from(down.first, across.first).start,
						DstStride: dst.stride, SrcStride: src.step, Rows: across.length, Columns: down.length,
					})
				}
			}
		}
	}
}

// moveNarrow is move for elements of a precision, with its inner loop along the longer side.
func moveNarrow(dst, src matrix, rows, columns int) {
	if rows > columns {
		dst, src, rows, columns = dst.transposed(), src.transposed(), columns, rows
	}
	move(dst, src, rows, columns)
}

type interval struct{ first, length int }

// cover spans n, which is at least one vector, with whole vectors, and if need be one more that ends at n.
func cover(n, lanes int) [2]interval {
	if n&(lanes-1) == 0 {
		return [2]interval{{0, n}}
	}
	return [2]interval{{0, n & -lanes}, {n - lanes, lanes}}
}
