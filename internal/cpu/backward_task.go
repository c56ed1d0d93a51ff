package cpu

import (
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

const (
	// A chunk's weights and their gradients for chunkKeys stay in the first cache together.
	chunkRows, chunkKeys = micro.MaxVectors * micro.MaxLanes, 64
	// passChunks go through the keys together, and so share the work of fetching them and their sums.
	passChunks = 4
)

// keySums is a task's dK and dV, in rows of whole vectors. They grow with the keys, so the collector may have them back.
type keySums[T micro.Real] struct {
	memory *pool.Scratch
	dk, dv []T
}

var keySumMemory recycler[pool.Scratch]

// differentiator is the state of one task.
type differentiator[T micro.Real] struct {
	worker[T]
	pass *backward[T]
	part int
	sums keySums[T]
	// qWidth and vWidth are D and Dv in whole vectors.
	qWidth, vWidth int
	// weights and gradients are [key][row of a chunk]. capped is one tile of scores before anything is added to them.
	weights, gradients, capped, staging []T
}

func (b *backward[T]) Do(task int, scratch *pool.Scratch) {
	var d differentiator[T]
	unit, part := divide(task, b.parts)
	entry, head := divide(unit, b.waveHeads)
	d.attention, d.scratch, d.set, d.pass, d.part = &b.attention, scratch, b.wide, b, part
	d.task, d.entry, d.head = task, b.firstEntry+entry, b.firstHead+head
	d.sequence = b.Sequence(d.entry)
	d.qWidth, d.vWidth = roundUp(b.D, d.set.Lanes), roundUp(b.Dv, d.set.Lanes)

	memory, keys := keySumMemory.get(), d.sequence.Keys
	memory.Reset()
	both := pool.Slice[T](memory, keys*(d.qWidth+d.vWidth))
	clear(both)
	d.sums = keySums[T]{memory, both[:keys*d.qWidth], both[keys*d.qWidth:]}
	d.sweepRows()
	if rows := d.sequence.Queries * b.group; part == 0 {
		d.rowRuns(&b.g.DQ, rows, d.sequence.Rows*b.group-rows, func(run matrix, _, _, count int) { writeZeros[T](d.set, run, count, b.D, scratch) })
	}
	if d.joinParts() {
		d.writeKeys()
	}
}

// sweepRows takes the part's chunks, which are spread over the sequence so that causal work comes out even.
func (d *differentiator[T]) sweepRows() {
	rows, step := d.sequence.Queries*d.group, d.pass.parts*chunkRows
	d.reserveTiles(chunkKeys, d.panelRows)
	d.weights, d.gradients = pool.Slice[T](d.scratch, chunkKeys*chunkRows), pool.Slice[T](d.scratch, chunkKeys*chunkRows)
	d.capped, d.staging = pool.Slice[T](d.scratch, chunkKeys*d.panelRows), pool.Slice[T](d.scratch, chunkRows*max(d.qWidth, d.vWidth))
	var memory [passChunks]chunk[T]
	mark := d.scratch.Mark()
	for row := d.part * chunkRows; row < rows; {
		d.scratch.Release(mark)
		chunks := memory[:0]
		for ; row < rows && len(chunks) < passChunks; row += step {
			chunks = chunks[:len(chunks)+1]
			d.load(&chunks[len(chunks)-1], row, min(chunkRows, rows-row))
		}
		if d.sweepKeys(chunks); d.job.Cancelled() {
			return
		}
		for i := range chunks {
			d.writeQueries(&chunks[i])
		}
	}
}

func (d *differentiator[T]) sweepKeys(chunks []chunk[T]) {
	var block keyBlock[T]
	for key := 0; !d.job.Cancelled(); key = block.end {
		block.first = d.sequence.Keys
		for i := range chunks {
			if c := &chunks[i]; max(key, c.first) < c.end {
				block.first = min(block.first, max(key, c.first))
			}
		}
		if block.end = min(block.first+chunkKeys, d.sequence.Keys); block.first == block.end {
			return
		}
		d.loadKeys(&block, chunkKeys, len(chunks))
		for i := range chunks {
			if c := &chunks[i]; max(block.first, c.first) < min(block.end, c.end) {
				d.step(c, &block, max(block.first, c.first), min(block.end, c.end))
			}
		}
	}
}

// joinParts reports whether the task now holds the sums of its whole unit.
func (d *differentiator[T]) joinParts() bool {
	b := d.pass
	if b.parts == 1 {
		return true
	}
	if b.keySums[d.task] = d.sums; int(b.finished[d.task/b.parts].Add(1)) < b.parts {
		return false
	}
	parts := b.keySums[d.task-d.part:][:b.parts]
	d.sums = parts[0]
	for _, other := range parts[1:] {
		d.add(d.sums.dk, other.dk)
		d.add(d.sums.dv, other.dv)
		keySumMemory.put(other.memory)
	}
	return true
}

func (d *differentiator[T]) add(sums, terms []T) {
	const piece = 1 << 16
	for i := 0; i < len(sums); i += piece {
		d.set.Blend(micro.Blend{Dst: pointer(sums, i), Src: pointer(terms, i), Rows: 1, Columns: min(piece, len(sums)-i), X: 1, Y: 1})
	}
}

func (d *differentiator[T]) writeKeys() {
	defer keySumMemory.put(d.sums.memory)
	s, g := &d.sequence, d.pass.g
	if s.Keys > 0 {
		d.write(matrixAt(&g.DK, d.entry, d.head, s.FirstKey), dense(&d.sums.dk[0], d.qWidth), d.Scale, s.Keys, d.D)
		d.write(matrixAt(&g.DV, d.entry, d.head, s.FirstKey), dense(&d.sums.dv[0], d.vWidth), 1, s.Keys, d.Dv)
	}
	if d.entry < d.B && !d.CumulativeKV.Present() {
		d.pass.clearKeys(d.entry, d.head, s.Keys, d.Sk-s.Keys, d.scratch)
	}
}

// write rounds a multiple of some sums into a gradient, in pieces short enough for the collector to wait for.
func (d *differentiator[T]) write(dst, sums matrix, factor float64, rows, columns int) {
	if d.Resumes {
		for row := range rows {
			mixRow(d.set, dst.from(row, 0).start, sums.from(row, 0).start, columns, 1, T(factor))
		}
		return
	}
	const pieceRows = 256
	factors := pool.Slice[T](d.scratch, 1)
	factors[0] = T(factor)
	for row := 0; row < rows; row += pieceRows {
		narrow(d.set, dst.from(row, 0), sums.from(row, 0), dense(&factors[0], 0), min(pieceRows, rows-row), columns)
	}
}
