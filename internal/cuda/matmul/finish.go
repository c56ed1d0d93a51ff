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
			if g.Outboxes > 0 {
				g.post(s, first/stripColumns%g.Outboxes)
			} else {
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
			return g.outAt(s, row(r), column(c)).LoadFloat(ptx.Global, g.Out).MulAdd(beta, x)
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
			at := position(index).To(ptx.S64).MulAdd(k.Param(&g.a.Bias.Stride), k.Param(&g.a.Bias.Address))
			loaded[index] = at.At(0).LoadFloat(ptx.Global, g.Bias).To(g.sum)
		}
		return x.Add(loaded[index])
	})
}

func (g *generator) columnOf(s *strip, c int) ptx.Value {
	return tile.FirstColumn(g.k).Add(s.column).Add(tile.ColumnStep(c))
}

func (g *generator) outAt(s *strip, row, column ptx.Value) ptx.Address {
	start := g.a.Out.RowAt(s.outer, s.inner, row)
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
			s.values.StoreRow(r, g.Out, g.outAt(s, row, s.column).Base, width, wanted)
			continue
		}
		for c, value := range values {
			column := g.columnOf(s, c)
			at := g.outAt(s, row, column)
			k.When(wanted.And(column.Lt(k.Param(&g.a.N))), func() { at.StoreFloats(ptx.Global, g.Out, value) })
		}
	}
}

// post leaves a strip in one of the warp's outboxes, and has the copy engine write it.
func (g *generator) post(s *strip, outbox int) {
	k := g.k
	box := tile.Shared{Layout: OutboxLayout, Base: k.Shared().Add(g.outboxesAt())}.Stage(g.warp.MulAdd(g.Outboxes, outbox))
	tile.AwaitDeliveryReads(k, g.Outboxes-1)
	k.SyncWarp()
	s.values.StoreHalves(box, g.Out)
	tile.FenceForAsync(k)
	k.SyncWarp()
	corner := g.mapCorner(&g.a.Out, s.work, s.row, s.column)
	k.Divergent().If(k.Lane().Eq(0), func() { box.Deliver(&g.a.OutMap, corner) })
}
