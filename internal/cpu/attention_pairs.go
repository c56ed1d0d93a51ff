package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Processors that multiply bfloat16 take it in pairs along the summed axis, and a pair is moved like one T.
// Rows of Q and K are such pairs already. V is paired by key, and so are the weights.
// Float16 is moved in the same way, and last of all split into parts.

// halves describes rows of half precision that start a given number of elements apart.
func halves[T micro.Real](memory []T, stride int) matrix {
	return matrix{unsafe.Pointer(&memory[0]), 2 * stride, 2, tensor.BFloat16}
}

// pairedDepth is the pairs in a row of Q or K, with the zeros that make it a whole number of grains.
func (w *worker[T]) pairedDepth() int { return roundUp(ceilDiv(w.D, 2), w.pairs.Grain) }

// parts is the number of bfloat16 that stand for an element.
func (w *worker[T]) parts() int {
	if w.pairs.Split != nil {
		return 2
	}
	return 1
}

// splitRows takes rows of so many pairs apart, if they are float16. Memory is taken on first use, for up to most pairs in all.
func (w *worker[T]) splitRows(memory *[]T, most int, src matrix, rows, pairs int) matrix {
	if w.pairs.Split == nil {
		return src
	}
	if *memory == nil {
		*memory = pool.Slice[T](w.scratch, 2*most)
	}
	dst := dense(&(*memory)[0], 2*pairs)
	w.pairs.Split(micro.Convert{Dst: dst.start, Src: src.start, DstStride: dst.stride, SrcStride: src.stride, Rows: rows, Columns: 2 * pairs})
	return dst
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
	defer w.scratch.Release(w.scratch.Mark())
	var parts []T
	rows := w.splitRows(&parts, depth*p.lanes, dense(&staging[0], depth), p.lanes, depth)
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
	copyKeys := count < padded || !k.gapless() || w.D < 2*depth || w.pairs.Split == nil && (!aligned || far(k, w.D))
	copyValues := count < padded || !v.gapless() || w.Dv < width
	if copyKeys {
		k = w.stage(b, &w.K, b.keys[:padded*depth], 2*depth)
	}
	if copyValues {
		v = w.stage(b, &w.V, b.values[:padded*width/2], width)
	}
	packed := dense(&b.packed[0], padded/2)
	w.pairs.Pack(micro.Convert{Dst: packed.start, Src: v.start, DstStride: packed.stride, SrcStride: v.stride, Rows: padded / 2, Columns: width})
	b.v = w.splitRows(&b.valueParts, len(b.packed), packed, width, padded/2)
	b.k = w.splitRows(&b.keyParts, len(b.keys), k, padded, depth)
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
