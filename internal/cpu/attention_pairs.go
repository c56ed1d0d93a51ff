package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Processors that multiply bfloat16 take it in pairs along the summed axis, and a pair is moved like one T.
// Rows of Q and K are such pairs already. V is paired by key, and so are the weights.

// halves describes rows of half precision that start a given number of elements apart.
func halves[T micro.Real](memory []T, stride int) matrix {
	return matrix{unsafe.Pointer(&memory[0]), 2 * stride, 2, tensor.BFloat16}
}

// pairedDepth is the pairs in a row of Q or K, with the zeros that make it a whole number of grains.
func (p *plan) pairedDepth() int { return roundUp(ceilDiv(p.D, 2), p.pairs.Grain) }

// parts is the number of bfloat16 that stand for an element.
func (p *plan) parts() int {
	if p.parted() {
		return 2
	}
	return 1
}

func (w *worker[T]) loadPairedQueries(p *panel[T], staging []T) {
	depth := roundUp(w.pairedDepth(), w.set.Lanes)
	p.queries = pool.Slice[T](w.scratch, w.parts()*depth*p.lanes)
	if p.rows < p.lanes || w.D < 2*depth {
		clear(staging[:p.lanes*depth])
	}
	w.rowRuns(&w.Q, p.row, p.rows, func(run matrix, offset, every, count int) {
		move(halves(staging[offset*depth:], 2*depth*every), run, count, w.D)
	})
	rows := dense(&staging[0], depth)
	if w.parted() {
		defer w.scratch.Release(w.scratch.Mark())
		parts := dense(&pool.Slice[T](w.scratch, len(p.queries))[0], 2*depth)
		w.splitRows(parts, rows, p.lanes, depth)
		rows = parts
	}
	transpose(w.set, dense(&p.queries[0], p.lanes), rows, p.lanes, w.parts()*depth)
}

// loadPairedKeys leaves a block's keys as rows of pairs, and its values as [Dv][pairs of keys]. Both end in zeros.
func (w *worker[T]) loadPairedKeys(b *keyBlock[T], size int) {
	lanes, depth := w.set.Lanes, w.pairedDepth()
	width, most := roundUp(w.Dv, lanes), roundUp(size, 2*lanes)
	if b.packed == nil {
		b.keys, b.values, b.packed = pool.Slice[T](w.scratch, most*depth), pool.Slice[T](w.scratch, most*width/2), pool.Slice[T](w.scratch, width*most/2)
	}
	keys := b.end - b.first
	padded := roundUp(keys, 2*lanes)
	k, count := w.keyRows(&w.K, b.first, b.end)
	v, _ := w.keyRows(&w.V, b.first, b.end)
	aligned := w.pairs.Grain == 1 || (uintptr(k.start)|uintptr(k.stride))%pool.Line == 0
	copyKeys := count < padded || !k.gapless() || w.D < 2*depth || !w.parted() && (!aligned || far(k, w.D))
	copyValues := count < padded || !v.gapless() || w.Dv < width
	if copyKeys {
		k = w.stage(b, &w.K, b.keys[:padded*depth], 2*depth)
	}
	if copyValues {
		v = w.stage(b, &w.V, b.values[:padded*width/2], width)
	}
	b.k, b.v = k, dense(&b.packed[0], padded/2)
	w.pairs.Pack(micro.Convert{Dst: b.v.start, Src: v.start, DstStride: b.v.stride, SrcStride: v.stride, Rows: padded / 2, Columns: width})
}

// stage copies a block's rows of K or V into rows of the given length, and fills the rest of memory with zeros.
func (w *worker[T]) stage(b *keyBlock[T], v *tensor.View, memory []T, length int) matrix {
	columns, rows := v.Shape[3], halves(memory, length)
	if columns < length {
		clear(memory)
	} else {
		clear(memory[(b.end-b.first)*length/2:])
	}
	for key := b.first; key < b.end; {
		run, count := w.keyRows(v, key, b.end)
		move(rows.from(key-b.first, 0), run, count, columns)
		key += count
	}
	return rows
}

func (w *worker[T]) pairedStep(t *tile[T], b *keyBlock[T]) {
	t.Rows = roundUp(t.keys, 2*w.pairs.Grain)
	w.score(t, b, w.pairs.Scores[t.Vectors-1], w.pairedDepth())
	w.pairs.Weigh(w.softmax(t))
	w.pairs.Values[t.Vectors-1](micro.Product{
		A: b.v.from(0, (t.key-b.first)/2*w.parts()).start, B: t.Scores, C: pointer(t.outputs, t.lane), Lane: t.at(rescales, t.lane),
		AStride: b.v.stride, BStride: t.places * sizeOf[T](), CStride: t.lanes * sizeOf[T](),
		Rows: roundUp(w.Dv, w.pairs.Grain), Depth: t.Rows / 2, Prefetch: w.prefetcher.next(w.Dv),
	})
}
