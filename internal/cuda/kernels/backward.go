package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// gradients is a warp's share of one tile of a backward pass.
type gradients struct {
	*generator
	queries, partners tile.Operand
	// The sums, which are nil unless the pass gives them.
	dQueries, dValues tile.Tile
}

// differentiate walks a tile's keys, and writes its gradients.
func (g *generator) differentiate(f feed, current func() *work) {
	s, w := &gradients{generator: g, queries: g.operand(f.queries())}, current()
	zeros := func(columns int) tile.Tile {
		t := tile.New(g.k, g.sum, g.warpRows(), columns)
		t.Fill(0)
		return t
	}
	if g.Pass.NeedsScoreGradients() {
		s.partners, s.dQueries = g.operand(f.partners()), zeros(g.D)
	}
	if g.Pass.GivesValueGradients() {
		s.dValues = zeros(g.Dv)
	}
	g.eachWalk(w, func(head ptx.Value) {
		walk := *w
		if g.Pass.Turned() {
			walk.Head = head
		}
		weigher, key := g.newWeigher(&walk), g.k.Var(ptx.S32, w.Key)
		end := w.Steps.MulAdd(g.Keys(), w.Key)
		g.flow.DoWhile(func() ptx.Value {
			s.step(f, weigher, key)
			key.Set(key.Add(g.Keys()))
			return key.Lt(end)
		})
	})
	f.releaseQueries()

	w, unboost := current(), g.b.Records.Unboost.Load(g.k, g.sum)
	s.write(w, s.dQueries, &g.a.Out, &g.a.D, g.b.Scale.Load(g.k, g.sum).Mul(unboost))
	s.write(w, s.dValues, &g.b.DV, &g.a.Dv, g.a.Dropout.Gain.Load(g.k, g.sum).Mul(unboost))
}

// step adds one step of keys to the sums. With wgmma, the arithmetic on each product overlaps the next one.
func (s *gradients) step(f feed, weigher *weigher, key ptx.Value) {
	weights, dWeights := tile.New(s.k, s.sum, s.warpRows(), s.TeamKeys), tile.New(s.k, s.sum, s.warpRows(), s.TeamKeys)
	keys, running := f.keys(), 0
	s.engine.MulTransposed(weights, s.queries, keys)
	values := f.values()
	if s.dQueries != nil {
		s.engine.MulTransposed(dWeights, s.partners, values)
		running = 1
	}
	weigh := weigher.prepare(key, f.records())
	s.engine.Await(running)
	weigh(weights)

	if running = 0; s.dValues != nil {
		s.engine.MulAdd(s.dValues, s.engine.Round(weigher.kept(weights), tile.Operand{}), values)
		running = 1
	}
	if s.dQueries != nil {
		s.engine.Await(running)
		if s.dValues == nil {
			f.releaseValues()
		}
		s.engine.MulAdd(s.dQueries, s.engine.Round(weigher.dScores(weights, dWeights, key), tile.Operand{}), keys)
	}
	s.engine.Await(0)
	if f.releaseKeys(); s.dValues != nil {
		f.releaseValues()
	}
}

// write scales and stores sums. Rows without keys are cleared, not scaled, since their inputs may be NaN.
func (s *gradients) write(w *work, sums tile.Tile, to *Tensor, width *int32, factor ptx.Value) {
	for r := range sums {
		head, query := s.locate(w, s.rowInTile(r))
		sees := s.a.Sees(&w.Sequence, query)
		scaled := make([]ptx.Value, len(sums[r]))
		for c, sum := range sums[r] {
			scaled[c] = sees.Select(sum.Mul(factor), 0)
		}
		address := to.RowAt(w.Batch, head, w.FirstRow.Add(query))
		tile.Tile{scaled}.StoreRow(0, s.DType, address, s.k.Param(width), s.rowInTile(r).Lt(s.liveRows(w)))
	}
}
