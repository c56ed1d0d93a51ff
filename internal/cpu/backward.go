package cpu

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// The backward pass sums dQ over keys, and dK and dV over rows. A unit, one KV head of one batch entry, shares none of
// these sums with another. With few units, each deals its rows into parts, which have sums of their own for dK and dV.
// The last part to end adds those up in order, so the bits follow from the shapes alone.

// enoughTasks keep many threads evenly busy.
const enoughTasks = 32

// backward is the state of one call, in precision T.
type backward[T micro.Real] struct {
	attention[T]
	g *problem.AttentionBackward

	parts int
	// Units that add to the same elements of dMask must not run together. A wave is so many entries and KV heads that do not.
	waveEntries, waveHeads int
	firstEntry, firstHead  int

	// keySums holds each task's dK and dV until its unit ends.
	keySums            []keySums[T]
	sinkSums, maskSums []float64
}

var (
	singleBackwards recycler[backward[float32]]
	doubleBackwards recycler[backward[float64]]
)

func (d *device) AttentionBackward(p *problem.AttentionBackward) error {
	family, name, err := d.family(&p.Call)
	switch {
	case err != nil:
		return err
	case name == backend.Unfused:
		return errUnfusedTraining
	case p.Q.DType == tensor.Float64:
		return differentiate(&doubleBackwards, p, family)
	default:
		return differentiate(&singleBackwards, p, family)
	}
}

func (d *device) DescribeAttentionBackward(p *problem.AttentionBackward) (backend.Kernel, error) {
	family, name, err := d.family(&p.Call)
	if name == backend.Unfused {
		err = errUnfusedTraining
	}
	if err != nil {
		return backend.Kernel{}, err
	}
	var b backward[float32]
	if b.prepare(p, family); family.Pairs != nil {
		name = family.Base
	}
	return backend.Kernel{Family: name, Detail: fmt.Sprintf("chunks of %d rows by %d keys, rows in %d parts", chunkRows, chunkKeys, b.parts)}, nil
}

func differentiate[T micro.Real](kept *recycler[backward[T]], p *problem.AttentionBackward, family *micro.Family) error {
	b := kept.get()
	b.prepare(p, family)
	err := b.reserve()
	if err == nil {
		err = b.run()
	}
	clear(b.keySums)
	b.Attention, b.g = nil, nil
	kept.put(b)
	return err
}

func (b *backward[T]) prepare(p *problem.AttentionBackward, family *micro.Family) {
	b.shared.Reset()
	choice := p.Tuning
	p.Tuning = nil // the forward pass's knobs do nothing here
	b.choose(&p.Attention, family, &b.shared)
	b.g, b.pairs, b.waveEntries, b.waveHeads = p, nil, b.Sequences(), b.Hkv
	rows := b.Sq * b.group
	if b.CumulativeQ.Present() {
		rows /= b.Sequences()
	}
	most := rows / (2 * chunkRows)
	if mask := &p.DMask; mask.Present() {
		b.waveEntries, b.waveHeads = mask.Shape[0], min(b.Hkv, mask.Shape[1])
		if mask.Shape[2] == 1 || mask.Shape[1] < b.group {
			most = 1
		}
	}
	b.parts = max(min(ceilDiv(enoughTasks, b.waveEntries*b.waveHeads), most), 1)
	b.parts = choice.PickPower("parts", b.parts, 1, min(most, 2*b.parts))
}

// reserve takes the memory that tasks share.
func (b *backward[T]) reserve() error {
	var sinks, masks int
	if b.g.DSinks.Present() {
		sinks = b.Sequences() * b.parts * b.H
	}
	if b.g.DMask.Present() {
		masks = b.g.DMask.Len()
	}
	units := b.waveEntries * b.waveHeads
	atOnce := float64(min(units, pool.Threads()) * b.parts)
	if err := holds(atOnce*float64(b.Sk)*float64((b.D+b.Dv)*sizeOf[T]()) + 8*float64(sinks+masks)); err != nil {
		return err
	}
	b.sinkSums, b.maskSums = pool.Slice[float64](&b.shared, sinks), pool.Slice[float64](&b.shared, masks)
	clear(b.sinkSums)
	clear(b.maskSums)
	if b.keySums = b.keySums[:0]; b.parts > 1 {
		b.keySums, b.finished = append(b.keySums, make([]keySums[T], units*b.parts)...), pool.Slice[atomic.Int32](&b.shared, units)
	}
	return nil
}

func (b *backward[T]) run() error {
	const products = 2.5 // for each of the forward pass
	cost := time.Duration(products * float64(b.cost) / float64(b.Sequences()/b.waveEntries*(b.Hkv/b.waveHeads)))
	for b.firstEntry = 0; b.firstEntry < b.Sequences(); b.firstEntry += b.waveEntries {
		for b.firstHead = 0; b.firstHead < b.Hkv; b.firstHead += b.waveHeads {
			if b.parts > 1 {
				clear(b.finished)
			}
			if err := b.job.Run(b.Context, b, b.waveEntries*b.waveHeads*b.parts, cost); err != nil {
				return err
			}
		}
	}
	b.clearSpareKeys()
	b.writeSinks()
	b.writeMask()
	return nil
}

// clearSpareKeys is for the tokens after the last packed sequence.
func (b *backward[T]) clearSpareKeys() {
	if !b.CumulativeKV.Present() {
		return
	}
	first := b.CumulativeKV.Int(b.B)
	for head := range b.Hkv {
		b.clearKeys(0, head, first, b.Sk-first, &b.shared)
	}
}

func (b *backward[T]) clearKeys(entry, head, first, count int, scratch *pool.Scratch) {
	if count > 0 {
		writeZeros[T](b.wide, matrixAt(&b.g.DK, entry, head, first), count, b.D, scratch)
		writeZeros[T](b.wide, matrixAt(&b.g.DV, entry, head, first), count, b.Dv, scratch)
	}
}

func (b *backward[T]) writeSinks() {
	for head := 0; b.g.DSinks.Present() && head < b.H; head++ {
		sum := 0.0
		for i := head; i < len(b.sinkSums); i += b.H {
			sum += b.sinkSums[i]
		}
		tensor.Store(b.g.DSinks.DType, b.g.DSinks.At(head), sum)
	}
}

func (b *backward[T]) writeMask() {
	mask := &b.g.DMask
	heads, queries, keys := mask.Shape[1], mask.Shape[2], mask.Shape[3]
	for n := 0; n*keys < len(b.maskSums); n++ {
		row := matrixAt(mask, n/queries/heads, n/queries%heads, n%queries)
		for key, sum := range b.maskSums[n*keys:][:keys] {
			tensor.Store(mask.DType, row.from(0, key).start, sum)
		}
	}
}
