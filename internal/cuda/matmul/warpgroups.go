package matmul

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// exactSteps is how many steps of leading parts a tensor core may sum before its truncation would show in float32.
const exactSteps = 4

// runWarpgroups is the wgmma kernel. One thread fetches the steps of piece after piece into a ring, for the teams.
func (g *generator) runWarpgroups() {
	k := g.k
	k.ReleaseNextKernel()
	ring := tile.Ring{Barriers: k.Shared().At(g.ringAt()), Stages: g.Stages}
	k.Divergent().If(k.Thread().Eq(0), func() {
		g.a.Maps[0].Prefetch(k)
		g.a.Maps[1].Prefetch(k)
		if g.delivers() {
			g.a.OutMap.Prefetch(k)
		}
		ring.Init(g.Warps() * g.Cluster)
		tile.FenceBarrierInit(k)
	})
	k.SyncBlock()
	if g.Cluster > 1 {
		tile.ArriveInCluster(k)
		tile.AwaitCluster(k)
	}
	tile.Specialise(g.warp, func() {
		g.flow.If(g.warp.Eq(g.Warps()), func() { g.produce(ring.Start()) })
	}, func() {
		g.consume(ring.Start(), ring.Start())
	})
}

// eachWork runs body for each of the block's pieces, of which there is at least one.
func (g *generator) eachWork(body func(w *work)) {
	piece := g.k.Block().Div(g.Cluster)
	g.flow.DoWhile(func() ptx.Value {
		w := g.findWork(piece)
		g.k.AwaitPreviousKernel()
		body(w)
		piece.Set(piece.Add(g.k.Special("%nctaid.x").Div(g.Cluster)))
		return piece.Lt(g.k.Param(&g.a.Schedule.Pieces))
	})
}

// lesserTerms lists the pairs of parts, other than the leading pair, whose products show in float32.
func (g *generator) lesserTerms() (terms [][2]int) {
	for a := range Parts {
		for b := range Parts - a {
			if a+b > 0 && (a == 0 || g.A.InParts) && (b == 0 || g.B.InParts) {
				terms = append(terms, [2]int{a, b})
			}
		}
	}
	return terms
}

func (g *generator) produce(filling *tile.Cursor) {
	g.eachWork(func(w *work) {
		if terms := g.lesserTerms(); terms != nil {
			g.flow.For(w.first, w.end, 1, func(step ptx.Value) {
				for _, parts := range terms {
					g.fetchStep(w, step, parts, filling)
				}
			})
		}
		g.flow.For(w.first, w.end, 1, func(step ptx.Value) { g.fetchStep(w, step, [2]int{}, filling) })
	})
	if g.Cluster > 1 {
		// The block must outlive the other blocks' arrivals on its barriers.
		g.flow.For(g.k.Var(ptx.S32, 0), g.Stages, 1, func(ptx.Value) {
			filling.AwaitEmpty()
			filling.Advance()
		})
	}
}

func (g *generator) fetchStep(w *work, step ptx.Value, parts [2]int, filling *tile.Cursor) {
	k := g.k
	filling.AwaitEmpty()
	k.Divergent().If(tile.Elect(k), func() {
		filling.Full().Expect(g.stageBytes())
		for side, sharers := range [...]int{1, g.Cluster} {
			f, row, column := g.factor(side, filling.Stage), w.corner[side], step.Mul(g.Depth)
			if f.Turned {
				row, column = column, row
			}
			skipped := g.rank().And(sharers - 1).Mul(f.Rows / sharers)
			corner := g.mapCorner(&g.a.Factors[side], w, row.Add(skipped), column)
			if [...]Storage{g.A, g.B}[side].InParts {
				corner = append(corner, k.Var(ptx.S32, parts[side]))
			}
			f.FromRow(skipped).Broadcast(sharers, &g.a.Maps[side], f.DType.Size(), filling.Full(), corner)
		}
	})
	filling.Advance()
}

// mapCorner is an element's coordinates in a tensor's map, which leaves out the batch axes along which it repeats.
func (g *generator) mapCorner(t *kernels.Tensor, w *work, row, column ptx.Value) []ptx.Value {
	return []ptx.Value{column, row, g.k.Param(&t.Head).Ne(0).Select(w.inner, 0), g.k.Param(&t.Batch).Ne(0).Select(w.outer, 0)}
}

func (g *generator) consume(reading, releasing *tile.Cursor) {
	k, sums := g.k, g.newSums()
	// sumSteps sets sums to the product over the ring's next steps. Each starts before the last has ended.
	sumSteps := func(steps ptx.Value) {
		start := func(add bool) {
			reading.AwaitFull()
			tile.StartProduct(sums, g.factor(0, reading.Stage), g.factor(1, reading.Stage), add)
			reading.Advance()
		}
		start(false)
		g.flow.For(k.Var(ptx.S32, 1), steps, 1, func(ptx.Value) {
			start(true)
			tile.AwaitProducts(k, 1)
			releasing.ReleaseInCluster(g.Cluster)
		})
		tile.AwaitProducts(k, 0)
		releasing.ReleaseInCluster(g.Cluster)
	}
	g.eachWork(func(w *work) {
		terms, steps := len(g.lesserTerms()), w.end.Sub(w.first)
		if terms == 0 {
			sumSteps(steps)
			g.finish(w, sums)
			return
		}
		total := g.newSums()
		sumSteps(steps.Mul(terms))
		total.Update(func(_ ptx.Value, r, c int) ptx.Value { return tile.Finite(sums[r][c]) })
		g.flow.For(w.first, w.end, exactSteps, func(step ptx.Value) {
			sumSteps(w.end.Sub(step).Min(exactSteps))
			total.Update(func(x ptx.Value, r, c int) ptx.Value { return x.Add(sums[r][c]) })
		})
		g.finish(w, total)
	})
	if g.delivers() {
		tile.AwaitDeliveries(k)
	}
}
