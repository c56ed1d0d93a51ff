package cpu

import (
	"math/bits"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

// A tile of few rows has from fewKeys to mostFewKeys keys. Unless it is copied, it aims at fewBytes of K or V,
// which repay its bookkeeping.
const fewKeys, mostFewKeys, fewBytes = 64, 256, 32 << 10

// attendFew serves decoding, which has too few rows to fill a vector. Its vectors run along the head instead,
// and it reads each row of K and V once, in place if it can, through a table of addresses.
func (w *worker[T]) attendFew(rows int) {
	set, order := w.set, bits.Len(uint(rows-1))
	var t tile[T]
	p := &t.panel
	p.rows, p.period, p.lanes, t.places = rows, 1<<order, set.Lanes, 1<<order
	depth, width := roundUp(w.D, set.Lanes), roundUp(w.Dv, set.Lanes)
	memory := pool.Slice[T](w.scratch, p.period*(depth+width))
	clear(memory)
	p.queries, p.outputs = memory[:p.period*depth], memory[p.period*depth:]
	w.gather(p.queries, depth, &w.Q, 0, rows, 0, w.D)
	w.begin(p)

	first, end := w.keyRange(0, rows, 1)
	size := fewKeys
	for !w.stages && size < mostFewKeys && 2*size*max(w.D, w.Dv)*w.K.DType.Size() <= fewBytes {
		size *= 2
	}
	size = min(size, roundUp(end-first, set.Lanes))
	w.reserveTiles(size, p.period)
	// Each product prefetches the rows of the next, so memory is read without a pause.
	tables := pool.Slice[uintptr](w.scratch, 2*size+micro.Overrun)
	keys, values := tables[:size], tables[size:2*size]
	readKeys, readValues := fewSource{keys, matrix{dtype: w.K.DType}}, fewSource{values, matrix{dtype: w.V.DType}}
	if w.stages && first < end {
		readKeys, readValues = w.staging(size, depth), w.staging(size, width)
	}
	if first < end {
		w.list(keys, &w.K, first, end)
	}
	for key := first; key < end; key += size {
		if w.job.Cancelled() {
			return
		}
		t.key, t.keys, t.masked = key, min(size, end-key), false
		padded := roundUp(t.keys, set.Lanes>>order)
		t.Tile = micro.Tile{Scores: pointer(w.scores, 0), Rows: padded << order >> bits.TrailingZeros(uint(set.Lanes)), Vectors: 1}
		seen := !w.Mask.Present() || w.loadMask(&t)
		if seen {
			w.list(values, &w.V, key, end)
			if w.stages {
				w.widenKeys(readKeys.rows, &w.K, key, key+t.keys)
			}
			set.Dot[readKeys.rows.dtype][order](micro.Few{
				Table: pointer(readKeys.table, 0), Ahead: pointer(values, 0), Dense: pointer(p.queries, 0), Weights: t.Scores, Count: padded, Columns: depth,
			})
		}
		if key+size < end {
			w.list(keys, &w.K, key+size, end)
		}
		if !seen {
			continue
		}
		w.adjust(&t, w.edge(&t))
		p.sharePeaks()
		set.Weigh(w.softmax(&t))
		w.drop(&t, t.Scores, set.Lanes)
		if w.stages {
			w.widenKeys(readValues.rows, &w.V, key, key+t.keys)
		}
		set.Mix[readValues.rows.dtype][order](micro.Few{
			Table: pointer(readValues.table, 0), Ahead: pointer(keys, 0), Dense: pointer(p.outputs, 0), Weights: t.Scores, Rescale: p.at(rescales, 0),
			Count: t.keys, Columns: width,
		})
	}

	sums := p.values(sums)
	for lane := p.period; lane < p.lanes; lane++ {
		sums[lane&(p.period-1)] += sums[lane]
	}
	w.finish(p, p.outputs, width)
}

// fewSource lists the rows that a kernel reads. rows has their type, and their memory if they are copies.
type fewSource struct {
	table []uintptr
	rows  matrix
}

func (w *worker[T]) staging(count, length int) fewSource {
	memory := pool.Slice[T](w.scratch, count*length)
	clear(memory)
	s := fewSource{pool.Slice[uintptr](w.scratch, count), dense(&memory[0], length)}
	listRows(s.table, s.rows, 0, 0)
	return s
}

// sharePeaks gives all the lanes of a row the same peak.
func (p *panel[T]) sharePeaks() {
	peaks := p.values(peaks)
	for row, peak := range peaks[:p.period] {
		for lane := row + p.period; lane < len(peaks); lane += p.period {
			if peaks[lane] > peak { // max is slower, and a NaN reaches the sum anyway
				peak = peaks[lane]
			}
		}
		for lane := row; lane < len(peaks); lane += p.period {
			peaks[lane] = peak
		}
	}
}
