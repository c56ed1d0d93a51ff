package cpu

import (
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Many rows go one to a lane. Both products then broadcast single elements of K and V, which need no transposing
// and may have any length and head size, and the softmax never looks across lanes:
//
//	scores[key][row] = Σ K[key][d]·queries[d][row]      outputs[d][row] += Σ V[key][d]·weights[key][row]

// keyBlock is the keys and values that a task's panels work on in turn.
type keyBlock[T micro.Real] struct {
	first, end int
	k, v       matrix
	// Memory for rows that cannot be read in place.
	keys, values, packed []T
}

func (w *worker[T]) attendWide(rows int) {
	count := w.panels(w.sequence.Queries)
	from, to := portion(count, w.blocks, w.block)
	if from == to {
		return
	}
	var memory [maxPanels]panel[T]
	panels := memory[:to-from]
	staging := pool.Slice[T](w.scratch, min(w.panelRows, roundUp(rows, w.set.Lanes))*roundUp(max(w.D, w.Dv), w.set.Lanes))
	for i := range panels {
		w.place(&panels[i], rows, from+i, count)
		if w.pairs != nil {
			w.loadPairedQueries(&panels[i], staging)
		} else {
			w.loadQueries(&panels[i], staging)
		}
		w.clearOutputs(&panels[i])
		w.begin(&panels[i])
	}

	// Blocks are cut from the whole sequence, so that they do not depend on which panels share this task.
	grain := w.grain()
	row, rows := w.blockRows()
	size := roundUp(ceilDiv(w.sequence.Keys, max(ceilDiv(w.sequence.Keys, w.blockKeys), 1)), grain)
	first, end := w.keyRange(row, rows, grain)
	w.reserveTiles(size, panels[0].lanes)
	if w.prefetches {
		w.prefetcher = prefetcher{table: pool.Slice[uintptr](w.scratch, 2*(w.blockKeys+w.taskPanels*w.panelRows)), bytes: max(w.D, w.Dv) * w.Q.DType.Size()}
	}
	var block keyBlock[T]
	for block.end = first; block.end < end; {
		if w.job.Cancelled() {
			return
		}
		block.first, block.end = block.end, min((block.end/size+1)*size, end)
		switch {
		case w.parted():
			w.loadPartedKeys(&block, size)
		case w.pairs != nil:
			w.loadPairedKeys(&block, size)
		default:
			w.loadKeys(&block, size, len(panels))
		}
		if ahead := &w.prefetcher; ahead.table != nil {
			ahead.done, ahead.count, ahead.products = 0, 0, 2*len(panels)
			if w.expectKeys(ahead, block.end, min(block.end+size, end)); block.end == end {
				w.expectRows(ahead, &w.Out, row, rows)
				w.expectNextTask(ahead)
			}
		}
		for i := range panels {
			w.sweep(&panels[i], &block)
		}
	}
	for i := range panels {
		w.finishWide(&panels[i], staging)
	}
}

// blockRows is the rows of all this task's panels.
func (w *worker[T]) blockRows() (row, rows int) {
	count := w.panels(w.sequence.Queries)
	from, to := portion(count, w.blocks, w.block)
	if from == to {
		return 0, 0
	}
	var first, last panel[T]
	w.place(&first, w.sequence.Queries*w.group, from, count)
	w.place(&last, w.sequence.Queries*w.group, to-1, count)
	return first.row, last.row + last.rows - first.row
}

// grain is the multiple of keys to which a tile's ends are rounded.
func (w *worker[T]) grain() int {
	if w.pairs != nil {
		return max(w.set.Lanes, 2*w.pairs.Grain)
	}
	return max(w.set.Lanes, 8)
}

// place gives a panel its even share of a sequence's vectors of rows.
func (w *worker[T]) place(p *panel[T], rows, index, count int) {
	vectors := ceilDiv(rows, w.set.Lanes)
	first, end := portion(vectors, count, index)
	if w.spread > 2 { // the wider ones are spread out, so that each thread's run has as many
		first, end = index*vectors/count, (index+1)*vectors/count
	}
	p.row, p.lanes = first*w.set.Lanes, (end-first)*w.set.Lanes
	p.rows, p.period = min(p.lanes, rows-p.row), p.lanes
}

func (w *worker[T]) loadQueries(p *panel[T], staging []T) {
	depth := roundUp(w.D, w.set.Lanes)
	p.queries = pool.Slice[T](w.scratch, depth*p.lanes)
	w.gather(staging, depth, &w.Q, p.row, p.rows, 0, w.D)
	clear(staging[p.rows*depth : p.lanes*depth])
	transpose(w.set, dense(&p.queries[0], p.lanes), dense(&staging[0], depth), p.lanes, depth)
}

func (w *worker[T]) clearOutputs(p *panel[T]) {
	p.outputs = pool.Slice[T](w.scratch, roundUp(w.Dv, w.set.Lanes)*p.lanes)
	clear(p.outputs)
}

// loadKeys points a block of up to size keys at rows of T.
func (w *worker[T]) loadKeys(b *keyBlock[T], size, panels int) {
	load := func(v *tensor.View, memory *[]T) matrix {
		rows, count := w.keyRows(v, b.first, b.end)
		columns := v.Shape[3]
		if count == b.end-b.first && rows.step == sizeOf[T]() && rows.gapless() && (panels == 1 || !far(rows, columns)) {
			return rows
		}
		if *memory == nil {
			*memory = pool.Slice[T](w.scratch, size*columns)
		}
		rows = dense(&(*memory)[0], columns)
		w.widenKeys(rows, v, b.first, b.end)
		return rows
	}
	b.k, b.v = load(&w.K, &b.keys), load(&w.V, &b.values)
}

// widenKeys converts some keys' rows of K or V.
func (w *worker[T]) widenKeys(dst matrix, v *tensor.View, first, end int) {
	for key := first; key < end; {
		run, count := w.keyRows(v, key, end)
		load(w.set, dst.from(key-first, 0), run, count, v.Shape[3])
		key += count
	}
}

// far reports whether rows are so far apart that they may compete for a few sets of the cache.
func far(rows matrix, columns int) bool { return abs(rows.stride) >= max(1024, (columns+1)*rows.step) }

// sweep takes a panel through a block. It starts a new tile wherever one of its vectors of rows
// begins or ceases to see keys, so that little is computed beyond a window's edge.
func (w *worker[T]) sweep(p *panel[T], b *keyBlock[T]) {
	lanes := w.set.Lanes
	vectors := p.lanes / lanes
	var firsts, ends [micro.MaxVectors]int
	for v := range vectors {
		firsts[v], ends[v] = w.visible(p.row+v*lanes, min(lanes, p.rows-v*lanes), w.grain())
	}
	for key := b.first; key < b.end; {
		low, high, stop := vectors, 0, b.end
		for v := range vectors {
			if key < firsts[v] {
				stop = min(stop, firsts[v])
			} else if key < ends[v] {
				low, high, stop = min(low, v), v+1, min(stop, ends[v])
			}
		}
		if low < high {
			t := w.wideTile(p, low, high, key, stop)
			w.step(&t, b)
		}
		key = stop
	}
}

func (w *worker[T]) wideTile(p *panel[T], low, high, key, end int) tile[T] {
	return tile[T]{
		panel: *p, lane: low * w.set.Lanes, places: (high - low) * w.set.Lanes, key: key, keys: end - key,
		Tile: micro.Tile{Scores: pointer(w.scores, 0), Rows: end - key, Vectors: high - low},
	}
}

// step adds a tile's keys to its rows' softmax and outputs.
func (w *worker[T]) step(t *tile[T], b *keyBlock[T]) {
	if w.Mask.Present() && !w.loadMask(t) {
		return
	}
	if w.pairs != nil {
		w.pairedStep(t, b)
		return
	}
	w.score(t, b, w.set.Scores[t.Vectors-1], w.D)
	w.set.Weigh(w.softmax(t))
	w.drop(t, t.Scores, t.places)
	w.addValues(t, b)
}

// score fills a tile and raises the peaks.
func (w *worker[T]) score(t *tile[T], b *keyBlock[T], multiply func(micro.Product), depth int) {
	edge := w.edge(t)
	adjusted, peak := edge || w.natural || t.masked || t.keys < t.Rows, peaks
	if adjusted {
		peak = rescales // which are free until the softmax
	}
	multiply(micro.Product{
		A: b.k.from(t.key-b.first, 0).start, B: pointer(t.queries, t.lane), C: t.Scores, Lane: t.at(peak, t.lane),
		AStride: b.k.stride, BStride: t.lanes * sizeOf[T](), CStride: t.places * sizeOf[T](), Rows: t.Rows, Depth: depth,
		Prefetch: w.prefetcher.next(t.Rows),
	})
	if adjusted {
		w.adjust(t, edge)
	}
}

func (w *worker[T]) addValues(t *tile[T], b *keyBlock[T]) {
	w.set.Values[t.Vectors-1](micro.Product{
		A: b.v.from(t.key-b.first, 0).start, B: t.Scores, C: pointer(t.outputs, t.lane), Lane: t.at(rescales, t.lane),
		AStride: b.v.stride, BStride: t.places * sizeOf[T](), CStride: t.lanes * sizeOf[T](), Rows: w.Dv, Depth: t.keys,
		Prefetch: w.prefetcher.next(w.Dv),
	})
}

func (w *worker[T]) finishWide(p *panel[T], staging []T) {
	width := roundUp(w.Dv, w.set.Lanes)
	transpose(w.set, dense(&staging[0], width), dense(&p.outputs[0], p.lanes), width, p.lanes)
	w.finish(p, staging, width)
}
