package cpu

import (
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// prefetcher spreads the rows that will be needed next over the products that run before then.
type prefetcher struct {
	table       []uintptr
	done, count int
	bytes       int // in a row
	products    int
}

// next is the part of the rows that goes with a product of so many rows.
func (p *prefetcher) next(productRows int) micro.Prefetch {
	if p.done == p.count {
		return micro.Prefetch{}
	}
	rows := ceilDiv(p.count-p.done, max(p.products, 1))
	part := micro.Prefetch{Ahead: pointer(p.table, p.done), AheadRows: rows, AheadBytes: p.bytes, Pace: ceilDiv(rows, ceilDiv(productRows, micro.MaxFew))}
	p.done, p.products = p.done+rows, p.products-1
	return part
}

// reserve returns the entries for up to so many more rows.
func (p *prefetcher) reserve(rows int) []uintptr {
	first := p.count
	p.count = min(p.count+rows, len(p.table))
	return p.table[first:p.count]
}

// list fills a table with the addresses of the rows of K or V from a key on, and repeats the last one before end.
func (w *worker[T]) list(table []uintptr, v *tensor.View, key, end int) {
	listed := 0
	for end = min(end, key+len(table)); key < end; {
		rows, count := w.keyRows(v, key, end)
		listRows(table[listed:][:count], rows, 0, 0)
		listed, key = listed+count, key+count
	}
	if listed < len(table) {
		fill(table[listed:], table[listed-1])
	}
}

func (w *worker[T]) expectKeys(p *prefetcher, key, end int) {
	if key < end {
		w.list(p.reserve(end-key), &w.K, key, end)
		w.list(p.reserve(end-key), &w.V, key, end)
	}
}

func (w *worker[T]) expectRows(p *prefetcher, v *tensor.View, row, rows int) {
	w.rowRuns(v, row, rows, func(run matrix, _, _, count int) { listRows(p.reserve(count), run, 0, 0) })
}

// expectNextTask lists the queries and the first keys of the task that this thread is likely to do next.
func (w *worker[T]) expectNextTask(p *prefetcher) {
	if w.task+1 == w.tasks {
		return
	}
	next := worker[T]{attention: w.attention, set: w.set}
	w.assign(&next.assignment, w.task+1)
	next.sequence = w.Sequence(next.entry)
	if row, rows := next.blockRows(); rows > 0 {
		first, end := next.keyRange(row, rows, w.grain())
		next.expectRows(p, &w.Q, row, rows)
		next.expectKeys(p, first, min(first+w.blockKeys, end))
	}
}
