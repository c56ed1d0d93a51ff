package cpu

import (
	"math/bits"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// stripRows is how many rows of A are converted at once, and of Out finished. Every grain of rows divides it.
const stripRows = 96

// Rows that are a multiple of setSpan bytes apart compete for the same sets of the first cache.
// A band of them is copied where it meets at least copyRepaid columns.
const setSpan, copyRepaid = 4096, 256

// zeros stands for no bias in the widest block.
var zeros [maxTaskColumns]float64

// sweep is a block's passage through one layer of B, which stays in the second cache while bands of A go by.
type sweep struct {
	block
	k, depth int
	// started says that earlier layers have left sums.
	started bool
	layer   layer
	// ragged is the vector of columns that N does not fill, if the layer lacks it.
	ragged matrix
	// streams says that the layer is read from memory as the kernels go.
	streams bool
	band    micro.Band
	// Memory for the layer, for a strip of A, and for a band's last vector of columns.
	room, strip, edge matrix
}

// multiplyMany takes the block through each layer of B in turn.
func (w *block) multiplyMany() {
	sums, rows := w.out, roundUp(w.rows, pairedRows)
	if w.K <= w.depth {
		rows = min(rows, stripRows)
	}
	if !w.direct {
		sums = borrow(w.scratch, w.real, rows, roundUp(w.columns, w.set.Lanes))
	}
	w.sumLayers(sums, 0, w.K)
}

// sumLayers multiplies from one k to another. Unless that is a split, it also finishes Out.
func (w *block) sumLayers(sums matrix, first, end int) {
	s := sweep{block: *w, k: first, streams: w.streams()}
	s.band.Alpha, s.band.Bias = 1, unsafe.Pointer(&zeros)
	if w.direct {
		s.band.Alpha, s.band.Beta = w.Alpha, w.Beta
		if w.bias.start != nil {
			s.band.Bias = w.padded(w.bias, 1, w.columns, w.width).start
		}
	}
	if s.band.Beta != 0 {
		s.band.Reads = 1
	}
	f := finisher{block: *w}
	for ; s.k < max(end, 1); s.k += w.depth {
		s.depth = min(w.depth, w.K-s.k)
		if w.K > 0 {
			s.fetchLayer()
		}
		for row := 0; row < w.rows; row += stripRows {
			if w.job.Cancelled() {
				return
			}
			rows, c := min(stripRows, w.rows-row), sums
			if w.direct || w.K > w.depth {
				c = sums.from(row, 0)
			}
			switch {
			case w.K == 0:
				c.zero(rows, roundUp(w.columns, w.set.Lanes))
			case w.pairs != nil:
				s.multiplyPairs(c, row, rows)
			default:
				s.multiplyStrip(c, row, rows)
			}
			if !w.direct && w.splits == 1 && s.k+s.depth == w.K {
				f.finish(c, row, 0, rows, w.columns)
			}
		}
		s.band.Reads, s.band.Beta, s.band.Bias, s.started = 1, 1, unsafe.Pointer(&zeros), true
	}
}

// padded copies part of a matrix into rows of whole grains in the precision of the sums.
func (w *block) padded(src matrix, rows, columns, grain int) matrix {
	return paddedCopy(w.set, w.scratch, w.real, src, rows, columns, grain)
}

// fetchLayer finds the layer, or makes it.
func (s *sweep) fetchLayer() {
	count := ceilDiv(s.columns, s.width)
	room := func(dtype tensor.DType) layer {
		if s.room.start == nil {
			s.room = borrow(s.scratch, dtype, count*s.block.depth, s.width)
		}
		return s.layerAt(s.room.start, dtype)
	}
	switch s.method {
	case inPlace:
		s.layer = layer{s.b.from(s.k, 0), s.width * s.b.step}
		if whole := s.columns & -s.set.Lanes; whole < s.columns && !s.overlaps() {
			s.ragged = s.padded(s.b.from(s.k, whole), s.depth, s.columns-whole, s.set.Lanes)
		}
	case prepacked:
		s.layer = s.weightsLayer(s.b, s.N, s.k, s.column)
		if s.pairs == nil && s.b.dtype != s.real && !s.streams {
			stored := s.layer.first
			s.layer = room(s.real)
			widen(s.set, s.layer.first, stored, 1, count*s.block.depth*s.width)
		}
	default:
		if s.pairs != nil {
			s.layer = room(tensor.BFloat16)
		} else {
			s.layer = room(s.real)
		}
		s.pack(s.layer, s.b.from(s.k, 0), s.depth, s.columns)
	}
}

// multiplyStrip adds a strip's products with the layer to c.
func (s *sweep) multiplyStrip(c matrix, row, rows int) {
	a := s.a.from(row, s.k)
	converts := a.dtype != s.real || !a.gapless()
	if converts {
		a = s.stripOf(a, rows)
	}
	for i := 0; i < rows; {
		height := min(rows-i, micro.Height)
		if rows-i < 2*micro.Height && rows-i > height {
			height = (rows - i + 1) / 2 // two middling bands keep the multipliers busier than a tall and a short one
		}
		s.lookAhead(row+i, height)
		band := a.from(i, 0)
		if !converts && band.stride%setSpan == 0 && s.columns >= copyRepaid {
			band = s.stripOf(band, height)
		}
		s.multiplyBand(c.from(i, 0), band, height)
		if s.direct && s.k+s.depth == s.K {
			s.activate(c.from(i, 0), height, s.columns)
		}
		i += height
	}
}

// stripOf copies rows of A, as far as the layer is deep.
func (s *sweep) stripOf(a matrix, rows int) matrix {
	if s.strip.start == nil {
		s.strip = borrow(s.scratch, s.real, min(s.rows, stripRows), s.block.depth+s.set.Lanes)
	}
	strip := s.strip
	if s.depth < s.set.Lanes {
		strip.stride = s.depth * strip.step // so that short rows can be converted as one
	}
	load(s.set, strip, a, rows, s.depth)
	return strip
}

// multiplyBand does the full panels, then the whole vectors that are left, then the part of one.
func (s *sweep) multiplyBand(c, a matrix, height int) {
	band, set := s.band, s.set
	band.A, band.AStride, band.Depth = a.start, a.stride, s.depth
	band.B, band.BStride, band.PanelStride = s.layer.first.start, s.layer.first.stride, s.layer.stride
	band.C, band.CStride, band.Panels = c.start, c.stride, s.columns>>bits.TrailingZeros(uint(s.width))
	if band.Panels > 0 && s.streams {
		set.Stream[s.b.dtype][height-1](band)
	} else if band.Panels > 0 {
		set.Multiply[height-1][set.Vectors-1](band)
	}
	done := band.Panels * s.width
	if done == s.columns {
		return
	}

	last := s.layer.panel(band.Panels)
	band.B, band.C, band.Bias, band.Panels = last.start, c.from(0, done).start, unsafe.Add(band.Bias, done*c.step), 1
	left := s.columns - done
	if s.streams {
		s.throughEdge(set.Stream[s.b.dtype][height-1], &band, c.from(0, done), height, left)
		return
	}
	if !s.direct && s.method != inPlace { // both the layer and the sums have whole vectors
		left = roundUp(left, set.Lanes)
	}
	whole := left & -set.Lanes
	if whole > 0 {
		set.Multiply[height-1][whole/set.Lanes-1](band)
	}
	if whole < left && s.overlaps() {
		from := s.columns - set.Lanes
		band.B, band.C, band.Bias = s.layer.first.from(0, from).start, c.from(0, from).start, unsafe.Add(s.band.Bias, from*c.step)
		set.Multiply[height-1][0](band)
	} else if whole < left {
		band.B, band.Bias = last.from(0, whole).start, unsafe.Add(band.Bias, whole*c.step)
		if s.ragged.start != nil {
			band.B, band.BStride = s.ragged.start, s.ragged.stride
		}
		s.throughEdge(set.Multiply[height-1][0], &band, c.from(0, done+whole), height, left-whole)
	}
}

// overlaps reports whether a last, partial vector of columns can be moved back to end with them. It repeats some sums.
func (s *sweep) overlaps() bool {
	return s.method == inPlace && s.band.Reads == 0 && s.columns >= s.set.Lanes
}

// throughEdge runs a kernel that is wider than the columns that c has.
func (s *sweep) throughEdge(kernel func(micro.Band), band *micro.Band, c matrix, height, columns int) {
	if s.edge.start == nil {
		s.edge = borrow(s.scratch, s.real, micro.Height, s.width)
		s.edge.zero(micro.Height, s.width)
	}
	if band.Reads != 0 {
		move(s.edge, c, height, columns)
	}
	band.C, band.CStride = s.edge.start, s.edge.stride
	kernel(*band)
	move(c, s.edge, height, columns)
}
