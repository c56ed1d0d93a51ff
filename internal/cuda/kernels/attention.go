package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// Entry is the name of the variant's kernel.
func (v *Variant) Entry() string {
	if v.Pass != Forward {
		return "flashcore_backward"
	}
	return "flashcore_attention"
}

// Arguments are an attention kernel's parameters.
type Arguments struct {
	// QMap, KMap and VMap describe tensors [batch, rows, heads, D] to TMA.
	QMap, KMap, VMap tile.TensorMap
	Schedule         Schedule
	Scoring          Scoring
	// KAxes and VAxes zero the coordinates of axes along which a tensor repeats, which a map cannot describe.
	QAxes, KAxes, VAxes Axes
	// PageKeys is the keys in one box of a paged cache.
	PageKeys int32
	Problem
}

// Axes holds 1 for each axis that a tensor map has, and 0 for each that it lacks.
type Axes struct{ Batch, Head int32 }

// generator holds what the parts of one kernel share.
type generator struct {
	*Variant
	k       *ptx.Kernel
	a       *Arguments
	b       *BackwardArguments // which holds a, but only in a backward pass is all of it a parameter
	flow    ptx.Flow
	engine  tile.Engine
	sum     ptx.Type
	at      storage
	warp    ptx.Value
	rowTeam ptx.Value
	keyTeam ptx.Value
}

// feed brings a block's tiles and their data into shared memory. A consumer's warps call it together.
// Data is asked for and released in order, and what was asked for stays valid until it is released.
type feed interface {
	// eachTile runs the consumer for each of the block's tiles. current describes the tile, and may be
	// called again in place of holding its result in registers.
	eachTile(consume func(current func() *work))
	queries() tile.Shared
	keys() tile.Shared
	values() tile.Shared
	// In a backward pass, partners come and go with the queries, and the records of a Turned one with the keys.
	partners() tile.Shared
	records() ptx.Address
	releaseQueries()
	releaseKeys()
	releaseValues()
}

// Attention returns the PTX of a variant.
func Attention(v Variant) string {
	g := &generator{Variant: &v, b: new(BackwardArguments), sum: ptx.Accumulator(v.DType), at: v.storage()}
	g.a = &g.b.Arguments
	var params any = g.a
	if v.Pass != Forward {
		params = g.b
	}
	g.k = ptx.New(v.Entry(), v.Target(), v.Threads(), params)
	g.k.Blocks, g.flow = v.Blocks, g.k.Uniform()
	g.engine = tile.NewEngine(g.k, v.DType, v.Warpgroup)
	g.warp = g.k.Thread().Shr(5).FromLane(0)
	team := g.warp.Div(v.teamWarps())
	g.rowTeam, g.keyTeam = team.Rem(v.RowTeams), team.Div(v.RowTeams)
	if v.KeyTeams == 1 {
		g.rowTeam, g.keyTeam = team, g.k.Var(ptx.S32, 0)
	}

	var f feed = &copyFeed{generator: g}
	if v.TMA {
		f = &tmaFeed{generator: g}
	}
	f.eachTile(func(current func() *work) {
		if v.Pass != Forward {
			g.differentiate(f, current)
			return
		}
		g.awaitCluster()
		result := g.attend(f, current())
		w := current()
		result = g.merge(w, result)
		g.store(w, result)
	})
	return g.k.String()
}

// attend walks a tile's keys, and returns the team's unnormalised result.
func (g *generator) attend(f feed, w *work) partial {
	warpRows := g.warpRows()
	scores, out := tile.New(g.k, g.sum, warpRows, g.TeamKeys), tile.New(g.k, g.sum, warpRows, g.Dv)
	scorer, softmax := g.newScorer(w, len(scores)), g.newSoftmax(len(scores))
	key := w.Key.Add(g.keyTeam.Mul(g.TeamKeys))
	end := w.Steps.MulAdd(g.Keys(), key)
	out.Fill(0)

	q := g.operand(f.queries())
	if g.QInRegisters {
		f.releaseQueries()
	}
	var weights tile.Operand
	own := func(s tile.Shared) tile.Shared { return s.FromRow(g.keyTeam.Mul(g.TeamKeys)) }
	startScores := func(keys tile.Shared) { g.engine.MulTransposed(scores, q, own(keys)) }
	finishScores := func(running int, first bool) {
		adjust := scorer.prepare(key)
		g.engine.Await(running)
		f.releaseKeys()
		adjust(scores)
		softmax.absorb(scores, first)
		if g.Dropout {
			scorer.drop(scores, key)
		}
		key.Set(key.Add(g.Keys()))
	}
	startValues := func() { g.engine.MulAdd(out, weights, own(f.values())) }
	finishValues := func() {
		g.engine.Await(0)
		f.releaseValues()
	}
	releaseQueries := func() {
		if !g.QInRegisters {
			f.releaseQueries()
		}
	}

	if !g.Overlap {
		g.flow.DoWhile(func() ptx.Value {
			startScores(f.keys())
			finishScores(0, false)
			softmax.rescale(out)
			weights = g.engine.Round(scores, weights)
			startValues()
			finishValues()
			return key.Lt(end)
		})
		releaseQueries()
		return softmax.result(out)
	}

	startScores(f.keys())
	finishScores(0, true)
	weights = g.engine.Round(scores, weights)
	g.flow.While(func() ptx.Value { return key.Lt(end) }, func() {
		keys := f.keys()
		g.awaitTurn()
		startScores(keys)
		startValues()
		g.passTurn()
		finishScores(1, false)
		finishValues()
		softmax.rescale(out)
		g.engine.Round(scores, weights)
	})
	releaseQueries()
	startValues()
	finishValues()
	return softmax.result(out)
}

// operand is the team's rows of a matrix that has one for each of the tile's.
func (g *generator) operand(s tile.Shared) tile.Operand {
	if s = s.FromRow(g.rowTeam.Mul(g.TeamRows)); g.QInRegisters {
		return tile.InRegisters(s.FromRow(g.warpInTeam().Mul(g.warpRows())), g.warpRows())
	}
	return tile.Operand{Shared: s}
}

func (g *generator) warpInTeam() ptx.Value { return g.warp.And(g.teamWarps() - 1) }

// rowInTile is the tile's row that this thread's elements Tile[r] belong to.
func (g *generator) rowInTile(r int) ptx.Value {
	return g.rowTeam.MulAdd(g.TeamRows, g.warpInTeam().MulAdd(16, tile.Row(g.k, r)))
}

func (g *generator) shared(offset int) ptx.Address { return g.k.Shared().At(offset) }

func (g *generator) matrix(offset int, layout tile.Layout) tile.Shared {
	return tile.Shared{Layout: layout, Base: g.k.Shared().Add(offset)}
}
