package cpu

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// matMul is the state of one call.
type matMul struct {
	job pool.Job
	productPlan
	split splitSums
}

var matMuls recycler[matMul]

func (d *device) MatMul(p *problem.MatMul) error {
	family, name, err := d.family(&p.Call)
	if err != nil {
		return err
	}
	if name == backend.Unfused {
		return naiveMatMul(p)
	}
	m := matMuls.get()
	if m.choose(p, family); m.splits > 1 {
		m.reserveSplits()
	}
	err = m.job.Run(p.Context, m, m.tasks(), m.cost)
	m.MatMul = nil
	matMuls.put(m)
	return err
}

func (d *device) DescribeMatMul(p *problem.MatMul) (backend.Kernel, error) {
	family, name, err := d.family(&p.Call)
	if err != nil || name == backend.Unfused {
		return backend.Kernel{Family: name, Detail: "the naive triple loop"}, err
	}
	var plan productPlan
	plan.choose(p, family)
	if plan.pairs == nil && family.Pairs != nil {
		name = family.Base
	}
	detail := fmt.Sprintf("%s, in %d×%d tasks", methodNames[plan.method], plan.rowBlocks, plan.columnBlocks)
	if plan.splits > 1 {
		detail = fmt.Sprintf("%s, depth split in %d", methodNames[plan.method], plan.splits)
	}
	return backend.Kernel{Family: name, Detail: detail}, nil
}

// block is one task: some rows and columns of one matrix of the batch, with all of their sums.
type block struct {
	*matMul
	scratch *pool.Scratch
	// These start at the block's first row and column. bias repeats one row or column, and may have no start.
	a, b, out, bias       matrix
	column, rows, columns int
}

func (m *matMul) Do(task int, scratch *pool.Scratch) {
	if m.method == entrywise {
		m.multiplyEntries(task, scratch)
		return
	}
	entry, rowBlock, columnBlock := 0, 0, 0
	if task > 0 && m.splits == 1 {
		entry, rowBlock, columnBlock = task/(m.rowBlocks*m.columnBlocks), task/m.columnBlocks%m.rowBlocks, task%m.columnBlocks
	}
	row, rowEnd := portionOf(m.rows, m.rowGrain, m.rowBlocks, rowBlock)
	column, columnEnd := portionOf(m.columns, m.columnGrain, m.columnBlocks, columnBlock)
	a, b, out, bias := m.operands(entry)
	w := block{
		matMul: m, scratch: scratch, a: a.from(row, 0), b: b, out: out.from(row, column),
		column: column, rows: rowEnd - row, columns: columnEnd - column,
	}
	if m.method != prepacked {
		w.b = b.from(0, column)
	}
	if bias.start != nil {
		w.bias = bias.from(row, column)
	}
	switch {
	case m.method == dotted:
		w.dotFew()
	case m.method == mixed:
		w.mixFew()
	case m.splits > 1:
		w.multiplySplit(task)
	case m.method == inner:
		w.multiplyInner()
	default:
		w.multiplyMany()
	}
}

// portionOf is portion in whole grains, of which the very last may be short.
func portionOf(n, grain, parts, i int) (first, end int) {
	if parts == 1 {
		return 0, n
	}
	first, end = portion(ceilDiv(n, grain), parts, i)
	return first * grain, min(end*grain, n)
}

// borrow takes a gapless matrix from scratch memory.
func borrow(scratch *pool.Scratch, dtype tensor.DType, rows, columns int) matrix {
	size := dtype.Size()
	return matrix{scratch.Take(rows * columns * size), columns * size, size, dtype}
}
