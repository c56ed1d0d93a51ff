package cpu

import (
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// pairedRows is the rows that the products of pairs like to take together. Every Grain divides it.
const pairedRows = 32

// packPairs fills rows of a panel with pairs of neighbours along k. A row of pairs takes the place of two of dst.
func (p *panels) packPairs(dst, src matrix, rows, columns int) {
	paired := matrix{dst.start, 2 * dst.stride, 4, tensor.Float32}
	wholeRows, wholeColumns, done := rows&^1, 0, 0
	switch {
	case wholeRows == 0:
	case src.transposed().gapless():
		wholeColumns = columns
		load(p.set, paired, matrix{src.start, 4, src.step, tensor.Float32}, rows/2, columns)
	case src.gapless():
		interleave := func(column, rows, columns int) {
			if rows > 0 && columns > 0 {
				p.pairs.Interleave(micro.Convert{
					Dst: paired.from(0, column).start, Src: src.from(0, column).start,
					DstStride: paired.stride, SrcStride: src.stride, Rows: rows / 2, Columns: columns,
				})
			}
		}
		wholeColumns = columns & -p.set.Lanes
		if interleave(0, wholeRows, wholeColumns); wholeColumns < columns {
			done = src.overrunnable(rows, columns-wholeColumns, p.set.Lanes) &^ 1
			interleave(wholeColumns, done, p.set.Lanes)
		}
	}
	for k := done; k < rows; k++ {
		first := wholeColumns
		if k >= wholeRows {
			first = 0
		}
		if first < columns {
			half := matrix{dst.from(k&^1, k&1).start, 0, 4, tensor.BFloat16}
			move(half.from(0, first), src.from(k, first), 1, columns-first)
		}
	}
}

// multiplyPairs adds a strip's products with the layer to c, which has room for whole grains and vectors.
func (s *sweep) multiplyPairs(c matrix, row, rows int) {
	a, grain := s.a.from(row, s.k), s.pairs.Grain
	height, depth := roundUp(rows, grain), roundUp(s.depth, 2*grain)
	// Tiles load twice as many lines from rows that are not aligned.
	aligned := grain == 1 || s.columns <= s.width || (uintptr(a.start)|uintptr(a.stride))%pool.Line == 0
	if !a.gapless() || height > rows || depth > s.depth || !aligned || far(a, depth) && s.columns > s.width {
		a = s.stagePairs(a, rows, height, depth)
	}
	kernels := &s.pairs.Start
	if s.started {
		kernels = &s.pairs.Continue
	}
	for column := 0; column < s.columns; column += s.width {
		b := s.layer.panel(column / s.width)
		kernels[ceilDiv(min(s.width, s.columns-column), s.set.Lanes)-1](micro.Product{
			A: a.start, B: b.start, C: c.from(0, column).start, AStride: a.stride, BStride: 2 * b.stride, CStride: c.stride,
			Rows: height, Depth: depth / 2,
		})
	}
}

// stagePairs copies a strip of A, and pads it with zeros.
func (s *sweep) stagePairs(a matrix, rows, height, depth int) matrix {
	most := roundUp(min(s.rows, stripRows), s.pairs.Grain)
	if s.strip.start == nil {
		s.strip = borrow(s.scratch, tensor.BFloat16, most, s.block.depth|pool.Line/2)
	}
	if height > rows {
		s.strip.from(rows, 0).zero(height-rows, depth)
	}
	if depth > s.depth {
		s.strip.from(0, s.depth).zero(rows, depth-s.depth)
	}
	if a.gapless() {
		move(s.strip, a, rows, s.depth)
		return s.strip
	}
	if s.edge.start == nil {
		s.edge = borrow(s.scratch, s.real, most, s.block.depth)
	}
	load(s.set, s.edge, a, rows, s.depth)
	narrow(s.set, s.strip, s.edge, ones(s.real), rows, s.depth)
	return s.strip
}
