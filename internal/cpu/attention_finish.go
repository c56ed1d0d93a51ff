package cpu

import (
	"math"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

// partialSize is the elements in a split's result: the maxima, the sums, then the rows.
func (p *plan) partialSize() int {
	return p.partialRows() * (2 + roundUp(p.Dv, p.wide.Lanes))
}

func (p *plan) partialRows() int { return min(p.Sq*p.group, p.panelRows) }

// finish takes a panel's weighted sums of values, in rows of whole vectors, and writes or hands on its result.
func (w *worker[T]) finish(p *panel[T], outputs []T, width int) {
	if w.splits > 1 {
		maximum, sum, rows := w.partial(w.split)
		copy(maximum, p.values(maxima)[:p.rows])
		copy(sum, p.values(sums)[:p.rows])
		copy(rows, outputs[:p.rows*width])
		if int(w.finished[w.task/w.splits].Add(1)) < w.splits {
			return
		}
		w.join(p, outputs, width)
	}

	if w.Resumes {
		w.resume(p, outputs, width)
		return
	}

	factors := p.values(rescales)[:p.rows]
	if w.LSE.Present() || w.Saved.Present() || w.Sinks.Present() {
		for i := range factors {
			factor, _ := w.normalise(p.row+i, float64(p.values(maxima)[i]), float64(p.values(sums)[i]))
			factors[i] = T(factor)
		}
	} else {
		for i, sum := range p.values(sums)[:p.rows] {
			factors[i] = 1 / sum
		}
	}
	for i, sum := range p.values(sums)[:p.rows] {
		if sum == 0 {
			factors[i] = 0
			clear(outputs[i*width:][:width]) // a hidden value may have been NaN
		}
	}
	w.rowRuns(&w.Out, p.row, p.rows, func(run matrix, offset, every, count int) {
		narrow(w.set, run, dense(&outputs[offset*width], every*width), dense(&factors[offset], every), count, w.Dv)
	})
}

// resume merges a panel's rows into the result over earlier keys.
func (w *worker[T]) resume(p *panel[T], outputs []T, width int) {
	for i, sum := range p.values(sums)[:p.rows] {
		if sum != 0 {
			query, head := w.queryOf(p.row + i)
			factor, kept := w.normalise(p.row+i, float64(p.values(maxima)[i]), float64(sum))
			mixRow(w.set, w.Out.At(w.entry, head, query), pointer(outputs, i*width), w.Dv, T(kept), T(factor))
		}
	}
}

// mixRow replaces a row by kept times itself plus factor times another.
func mixRow[T micro.Real](set *micro.Set, dst, src unsafe.Pointer, columns int, kept, factor T) {
	whole := columns & -set.Lanes
	if whole > 0 {
		set.Blend(micro.Blend{Dst: dst, Src: src, Rows: 1, Columns: whole, X: float64(kept), Y: float64(factor)})
	}
	to, from := unsafe.Slice((*T)(dst), columns), unsafe.Slice((*T)(src), columns)
	for i := whole; i < columns; i++ {
		to[i] = kept*to[i] + factor*from[i]
	}
}

func (w *worker[T]) partial(split int) (maxima, sums, rows []T) {
	size, count := w.partialSize(), w.partialRows()
	memory := w.partials[(w.task-w.split+split)*size:][:size]
	return memory[:count], memory[count : 2*count], memory[2*count:]
}

// join sums the splits' results in their order, whichever ended last.
func (w *worker[T]) join(p *panel[T], outputs []T, width int) {
	blend := newBlend[T](w.scratch, w.splits)
	for i := range p.rows {
		largest, total := lowest[T](), 0.0
		for split := range w.splits {
			maxima, _, _ := w.partial(split)
			largest = max(largest, maxima[i])
		}
		for split := range w.splits {
			if maxima, sums, rows := w.partial(split); sums[i] != 0 {
				weight := math.Exp((float64(maxima[i]) - float64(largest)) * w.unit)
				total += weight * float64(sums[i])
				blend.add(rows[i*width:], weight)
			}
		}
		blend.sumInto(w.set, outputs[i*width:][:width])
		p.values(maxima)[i], p.values(sums)[i] = largest, T(total)
	}
}

// prior is what a row's softmax has before it meets a key: a score, and how many times that counts.
func (w *worker[T]) prior(query, head int) (score, count float64) {
	switch {
	case w.Resumes:
		return w.Saved.Float(w.entry, head, query, 0), math.Exp(w.Saved.Float(w.entry, head, query, 1))
	case w.Sinks.Present():
		return w.Sinks.Float(head), 1
	}
	return 0, 0
}

// normalise writes a row's lse and saved pair. It returns the factor that turns the row's weighted sum into its output,
// and the share of the softmax that its prior keeps.
func (w *worker[T]) normalise(row int, maximum, sum float64) (factor, kept float64) {
	query, head := w.queryOf(row)
	maximum = maximum*w.unit - w.farBias(query, head)
	if sum == 0 {
		maximum = math.Inf(-1)
	}
	share := 1.0
	switch prior, count := w.prior(query, head); {
	case count == 0 || math.IsInf(prior, -1):
	case prior > maximum:
		share, kept, maximum = math.Exp(maximum-prior), count, prior
	default:
		kept = count * math.Exp(prior-maximum)
	}
	sum = sum*share + kept
	if w.LSE.Present() {
		*(*T)(w.LSE.At(w.entry, head, w.sequence.FirstRow+query)) = T(maximum + math.Log(sum))
	}
	if w.Saved.Present() {
		if sum == 0 {
			maximum = 0
		}
		top, rest := splitSum[T](maximum)
		*(*T)(w.Saved.At(w.entry, head, w.sequence.FirstRow+query, 0)) = top
		*(*T)(w.Saved.At(w.entry, head, w.sequence.FirstRow+query, 1)) = T(math.Log(sum) + rest)
	}
	return share / sum, kept / sum
}

// splitSum rounds a number, and returns what that left out.
func splitSum[T micro.Real](x float64) (rounded T, rest float64) {
	if rounded = T(x); math.IsInf(float64(rounded), 0) {
		return rounded, 0
	}
	return rounded, x - float64(rounded)
}

// writeUnused writes this task's share of the rows past the sequence's queries, which see nothing.
func (w *worker[T]) writeUnused() {
	first, end := portion((w.sequence.Rows-w.sequence.Queries)*w.group, w.blocks, w.block)
	row := w.sequence.Queries*w.group + first
	w.rowRuns(&w.Out, row, end-first, func(run matrix, _, _, count int) { writeZeros[T](w.set, run, count, w.Dv, w.scratch) })
	for i := 0; (w.LSE.Present() || w.Saved.Present()) && i < end-first; i++ {
		w.normalise(row+i, 0, 0)
	}
}

func writeZeros[T micro.Real](set *micro.Set, dst matrix, rows, columns int, scratch *pool.Scratch) {
	const pieceRows = 1024 // short enough for the collector to wait for
	defer scratch.Release(scratch.Mark())
	zeros := pool.Slice[T](scratch, max(columns, micro.MaxLanes))
	clear(zeros)
	for row := 0; row < rows; row += pieceRows {
		narrow(set, dst.from(row, 0), dense(&zeros[0], 0), dense(&zeros[0], 0), min(pieceRows, rows-row), columns)
	}
}
