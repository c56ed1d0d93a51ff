package cpu

import (
	"sync/atomic"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

// Float16 is paired like bfloat16, and then split into parts. A thread's next task is usually on the same head,
// so it keeps the blocks that it has split on a shelf, if a whole head fits in half of its second cache.

const (
	// Below these, padding and splitting cost more than the tiles save.
	leastPartedKeys, leastPartedSize = 96, 32

	// maxSlots bounds the blocks of a head that is kept.
	maxSlots = 64
)

// shelf heads a thread's lasting memory, and says which keys each of the slots after it holds.
type shelf struct {
	// call owns all the slots, since their places differ from call to call, and a thread may alternate between two.
	call   uint64
	labels [maxSlots]shelfLabel
}

type shelfLabel struct{ entry, head, first, end int }

// partedCalls numbers calls from 1.
var partedCalls atomic.Uint64

// claim labels a slot, and reports whether it holds those keys already.
func (s *shelf) claim(call uint64, slot int, label shelfLabel) (held bool) {
	if s.call != call {
		*s = shelf{call: call}
	}
	held, s.labels[slot] = s.labels[slot] == label, label
	return held
}

// parted reports whether the products take float16 in parts.
func (p *plan) parted() bool { return p.pairs != nil && p.pairs.Split != nil }

// chooseParts sets the plan's pairs if a problem in float16, whose queries see up to so many keys, repays them.
func (p *plan) chooseParts(parts *micro.Pairs, keys int) {
	if !p.Tuning.PickFlag("float16_tiles", keys >= leastPartedKeys && min(p.D, p.Dv) >= leastPartedSize) {
		return
	}
	p.pairs, p.call = parts, partedCalls.Add(1)
	p.slots = max(ceilDiv(keys, p.blockKeys), 1)
	if p.Sq*p.group <= p.panelRows || p.slots > min(maxSlots, secondCache/2/(4*p.slotSize())) {
		p.slots = 1
	}
}

// slotSize is the pairs in the parts of a block's keys and values.
func (p *plan) slotSize() int {
	return p.blockKeys * (2*p.pairedDepth() + roundUp(p.Dv, p.wide.Lanes))
}

// splitRows takes rows of so many pairs of float16 apart.
func (w *worker[T]) splitRows(dst, src matrix, rows, pairs int) {
	w.pairs.Split(micro.Convert{Dst: dst.start, Src: src.start, DstStride: dst.stride, SrcStride: src.stride, Rows: rows, Columns: 2 * pairs})
}

// loadPartedKeys is loadPairedKeys for float16.
func (w *worker[T]) loadPartedKeys(b *keyBlock[T], size int) {
	header, slot := roundUp(sizeOf[shelf](), pool.Line), b.first/size%w.slots
	lasting := w.scratch.Lasting(header + w.slots*w.slotSize()*sizeOf[T]())
	memory := unsafe.Slice((*T)(unsafe.Add(lasting, header)), w.slots*w.slotSize())[slot*w.slotSize():]

	depth, padded := w.pairedDepth(), roundUp(b.end-b.first, 2*w.set.Lanes)
	k, v := dense(&memory[0], 2*depth), dense(&memory[padded*2*depth], padded)
	if !(*shelf)(lasting).claim(w.call, slot, shelfLabel{w.entry, w.head, b.first, b.end}) {
		w.loadPairedKeys(b, size)
		w.splitRows(v, b.v, roundUp(w.Dv, w.set.Lanes), padded/2)
		w.splitRows(k, b.k, padded, depth)
	}
	b.k, b.v = k, v
}
