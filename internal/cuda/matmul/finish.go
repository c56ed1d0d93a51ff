package matmul

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// strip is some columns of a warp's result, from a row and column of the whole.
type strip struct {
	*work
	values      tile.Tile
	row, column ptx.Value
}

// finish takes a warp's sums through the epilogue to the result, a strip at a time.
func (g *generator) finish(w *work, sums tile.Tile) {
	team := g.teamCorner()
	row := g.warp.And(g.teamWarps()-1).MulAdd(16, team[0]).Add(w.corner[0])
	write := func() {
		for first := 0; first < sums.Columns(); first += stripColumns {
			// The values go to new registers: the old ones may be wgmma's, which ptxas wants left alone.
			values := tile.New(g.k, g.sum, g.warpRows(), min(stripColumns, sums.Columns()-first))
			alpha := g.a.Alpha.Load(g.k, g.sum)
			values.Update(func(_ ptx.Value, r, c int) ptx.Value { return sums[r][first/4+c].Mul(alpha) })
			s := &strip{w, values, row, team[1].Add(w.corner[1]).Add(first)}
			g.addTerms(s)
			if g.Activation != 0 {
				values.Update(func(x ptx.Value, _, _ int) ptx.Value { return x.Activate(g.Activation) })
			}
			switch {
			case g.delivers():
				g.post(s, g.outbox(first))
			case g.Outboxes > 0:
				g.storeByRows(s, g.outbox(first))
			default:
				g.store(s)
			}
		}
	}
	if g.Split {
		g.gather(w, sums, row, write)
	} else {
		write()
	}
}

// addTerms adds the old result and the bias. Elements past an edge read those on it, and are never written.
func (g *generator) addTerms(s *strip) {
	k := g.k
	row := func(r int) ptx.Value { return tile.Row(k, r).Add(s.row).Min(k.Param(&g.a.M).Sub(1)) }
	column := func(c int) ptx.Value { return g.columnOf(s, c).Min(k.Param(&g.a.N).Sub(1)) }
	if g.Beta {
		beta := g.a.Beta.Load(k, g.sum)
		s.values.Update(func(x ptx.Value, r, c int) ptx.Value {
			return g.outAt(s.work, row(r), column(c)).LoadFloat(ptx.Global, g.Out).MulAdd(beta, x)
		})
	}
	if g.Bias == 0 {
		return
	}
	loaded := map[int]ptx.Value{}
	s.values.Update(func(x ptx.Value, r, c int) ptx.Value {
		index, position := c, column
		if g.BiasByRow {
			index, position = r, row
		}
		if !loaded[index].Valid() {
			loaded[index] = g.biasAt(position(index))
		}
		return x.Add(loaded[index])
	})
}

func (g *generator) biasAt(index ptx.Value) ptx.Value {
	at := index.To(ptx.S64).MulAdd(g.k.Param(&g.a.Bias.Stride), g.k.Param(&g.a.Bias.Address))
	return at.At(0).LoadFloat(ptx.Global, g.Bias).To(g.sum)
}

func (g *generator) columnOf(s *strip, c int) ptx.Value {
	return tile.FirstColumn(g.k).Add(s.column).Add(tile.ColumnStep(c))
}

func (g *generator) outAt(w *work, row, column ptx.Value) ptx.Address {
	start := g.a.Out.RowAt(w.outer, w.inner, row)
	if g.Aligned {
		return column.MulWide(g.Out.Size()).Add(start).At(0)
	}
	return column.To(ptx.S64).MulAdd(g.k.Param(&g.a.Out.Column), start).At(0)
}

// store writes a strip from registers.
func (g *generator) store(s *strip) {
	k := g.k
	for r, values := range s.values {
		row := tile.Row(k, r).Add(s.row)
		wanted := row.Lt(k.Param(&g.a.M))
		if g.Aligned {
			width := k.Param(&g.a.N).Sub(s.column).Min(s.values.Columns())
			s.values.StoreRow(r, g.Out, g.outAt(s.work, row, s.column).Base, width, wanted)
			continue
		}
		for c, value := range values {
			column := g.columnOf(s, c)
			at := g.outAt(s.work, row, column)
			k.When(wanted.And(column.Lt(k.Param(&g.a.N))), func() { at.StoreFloats(ptx.Global, g.Out, value) })
		}
	}
}

// outbox is the warp's own for the strip that starts at a column.
func (g *generator) outbox(column int) tile.Shared {
	all := tile.Shared{Layout: OutboxLayout, Base: g.k.Shared().Add(g.outboxesAt())}
	return all.Stage(g.warp.MulAdd(g.Outboxes, column/stripColumns%g.Outboxes))
}

// storeByRows passes an unaligned strip through an outbox, so that neighbouring lanes write neighbouring elements.
func (g *generator) storeByRows(s *strip, box tile.Shared) {
	k := g.k
	k.SyncWarp()
	s.values.StoreHalves(box, g.Out)
	k.SyncWarp()
	rows := k.Param(&g.a.M).Sub(s.row)
	for first := 0; first < stripColumns; first += 32 {
		column := k.Lane().Add(s.column).Add(first)
		at, wanted := g.outAt(s.work, s.row, column).Base, column.Lt(k.Param(&g.a.N)).Select(rows, 0)
		for r, x := range box.LoadColumnOfHalves(first) {
			k.When(wanted.Gt(r), func() { at.At(0).Store(ptx.Global, x) })
			at = at.Add(k.Param(&g.a.Out.Row))
		}
	}
}

// post leaves a strip in an outbox, and has the copy engine write it.
func (g *generator) post(s *strip, box tile.Shared) {
	k := g.k
	tile.AwaitDeliveryReads(k, g.Outboxes-1)
	k.SyncWarp()
	s.values.StoreHalves(box, g.Out)
	tile.FenceForAsync(k)
	k.SyncWarp()
	corner := g.mapCorner(&g.a.Out, s.work, s.row, s.column)
	k.Divergent().If(k.Lane().Eq(0), func() { box.Deliver(&g.a.OutMap, corner) })
}
