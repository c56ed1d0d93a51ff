package kernels

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// finishedRow is a row on its way out.
type finishedRow struct {
	head, row, live ptx.Value
	// empty marks a row that saw no key. It is cleared, not scaled, since hidden values may have left NaN in it.
	empty ptx.Value
	// The softmax's denominator is total·e^top, and share is the part of e^top that the sums are weighted against.
	top, total, share ptx.Value
}

// store normalises a warp's result over all the keys, and writes it straight from registers.
func (g *generator) store(w *work, p partial) {
	k, rows := g.k, make([]finishedRow, len(p.sums))
	anyEmpty := k.Var(ptx.Pred, 0)
	for r := range rows {
		head, query := g.locate(w, g.rowInTile(r))
		empty := p.total[r].Eq(0).Or(query.Ge(w.Queries))
		rows[r] = finishedRow{
			head: head, row: w.FirstRow.Add(query), live: g.rowInTile(r).Lt(g.liveRows(w)), empty: empty,
			top:   empty.Select(lowest(g.sum), p.reference[r].Mul(g.a.Scoring.Unit.Load(k, g.sum))),
			total: empty.Select(0, p.total[r]), share: k.Var(g.sum, 1),
		}
		anyEmpty = anyEmpty.Or(empty.And(rows[r].live))
	}
	// One branch keeps all that is optional out of the usual path.
	wantsLSE := g.a.LSE.Present(k).Or(g.a.Saved.Present(k))
	g.flow.If(g.a.Sinks.Present(k).Or(wantsLSE).Or(anyEmpty.Any()), func() {
		g.flow.If(g.a.Sinks.Present(k), func() { g.addSinks(rows) })
		for _, row := range rows {
			g.a.StoreSoftmax(w.Batch, row.head, row.row, row.top, row.total, row.live.And(p.column.Or(tile.FirstColumn(k)).Eq(0)))
		}
		g.flow.If(anyEmpty.Any(), func() {
			p.sums.Update(func(x ptx.Value, r, _ int) ptx.Value { return rows[r].empty.Select(0, x) })
		})
	})

	width := k.Param(&g.a.Dv).Sub(p.column).Min(p.sums.Columns())
	for r, row := range rows {
		factor := row.empty.Select(0, row.share.Mul(row.total.Reciprocal()))
		if g.Dropout {
			factor = factor.Mul(g.a.Dropout.Gain.Load(k, g.sum))
		}
		scaled := make([]ptx.Value, len(p.sums[r]))
		for c, sum := range p.sums[r] {
			scaled[c] = sum.Mul(factor)
		}
		address := p.column.MulWide(g.DType.Size()).Add(g.a.Out.RowAt(w.Batch, row.head, row.row))
		tile.Tile{scaled}.StoreRow(0, g.DType, address, width, row.live)
	}
}

func (g *generator) addSinks(rows []finishedRow) {
	for _, row := range rows {
		sink := g.a.Sinks.Float(row.head, g.DType)
		higher := row.top.Max(sink)
		row.share.Set(row.top.Sub(higher).Mul(math.Log2E).Exp2())
		row.total.Set(row.total.MulAdd(row.share, sink.Sub(higher).Mul(math.Log2E).Exp2()))
		row.top.Set(higher)
	}
}
