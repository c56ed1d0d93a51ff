package cpu

import (
	"sync/atomic"

	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

// A small, deep product has too few elements to share out, and tasks that shared them would each pack all of B.
// So its depth is split. Each task leaves its sums, and the last to end adds them up in order.

const (
	// maxSplitElements bounds Out, so that the sums of all the splits stay near.
	maxSplitElements = 1 << 14
	splitDepth       = 1024
	maxSplits        = 32
)

// splitSums is what the splits of a call share.
type splitSums struct {
	memory   pool.Scratch
	all      matrix
	finished atomic.Int32
}

// chooseSplits depends on the shapes alone.
func (p *productPlan) chooseSplits() {
	p.splits = 1
	if p.method == packing && p.Batch() == 1 && p.rows*roundUp(p.columns, p.set.Lanes) <= maxSplitElements && p.columns <= maxTaskColumns {
		p.splits = max(min(p.K/splitDepth, maxSplits), 1)
	} else if p.method == inner && p.Batch() == 1 {
		p.splits = max(min(p.K/innerSplit, maxSplits), 1)
	}
}

func (m *matMul) reserveSplits() {
	m.split.memory.Reset()
	m.split.finished.Store(0)
	m.split.all = borrow(&m.split.memory, m.real, m.splits*roundUp(m.rows, pairedRows), roundUp(m.columns, m.set.Lanes))
}

func (m *matMul) sumsOf(split int) matrix {
	return m.split.all.from(split*roundUp(m.rows, pairedRows), 0)
}

// multiplySplit takes the whole of Out through one share of the depth.
func (w *block) multiplySplit(split int) {
	first, end := portionOf(w.K, w.depth, w.splits, split)
	if w.method == inner {
		w.sumInner(w.sumsOf(split), first, end)
	} else {
		w.sumLayers(w.sumsOf(split), first, end)
	}
	if int(w.split.finished.Add(1)) < w.splits || w.job.Cancelled() {
		return
	}
	for other := 1; other < w.splits; other++ {
		addWeighted(w.set, w.sumsOf(0), w.sumsOf(other), 1, 1, w.rows, roundUp(w.columns, w.set.Lanes))
	}
	f := finisher{block: *w}
	f.finish(w.sumsOf(0), 0, 0, w.rows, w.columns)
}
