package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

// Schedule numbers a problem's tiles. A tile holds TileQueries queries of TileHeads heads that share a KV head,
// head by head within each query. A column is all the tiles of those heads in one batch entry, or in a whole packed
// batch. Columns go in sections whose keys fit the L2 cache, and a section goes from its last queries, which
// causality makes the longest work, to its first. A Turned pass goes the other way.
type Schedule struct {
	TileHeads, TileQueries ptx.Divisor
	// Where TileHeads does not divide a group, the group's last column repeats some heads, and writes the same bits.
	ColumnsPerEntry, ColumnsPerGroup ptx.Divisor
	// SectionTiles counts a full section. The last has LastColumns columns rather than SectionColumns.
	SectionTiles, SectionColumns, LastColumns ptx.Divisor
	LastSection                               int32
	ColumnTiles, Tiles                        int32
	// Parts is the blocks that share out one tile's keys, and Clusters the clusters that they form.
	Parts    ptx.Divisor
	Clusters int32
	// Counters is an address: of one word that deals tiles to a persistent grid, which takes them in rotation if it is 0,
	// or under Split of those that SplitScratch counts.
	Counters uint64
	// Partials is the address of the clusters' partial results under Split.
	Partials uint64
}

// work is a block's share of one tile.
type work struct {
	Sequence
	Batch, Head, Query ptx.Value // the first of each
	Key, Steps         ptx.Value // at least one step, from a multiple of the step's size
	Tile, Part         ptx.Value
}

// workBytes is the size of a work in shared memory.
const workBytes = 48

// fields lists what a persistent block's producer tells its consumers.
func (g *generator) fields(w *work) []*ptx.Value {
	fields := []*ptx.Value{&w.Steps, &w.Key, &w.Query, &w.Head, &w.Batch, &w.Keys, &w.Position, &w.Queries}
	if g.Ragged {
		fields = append(fields, &w.Rows, &w.FirstRow, &w.FirstKey, &w.Tile)
	}
	return fields
}

// findWork describes item number index. A Ragged variant reads global memory for it.
func (g *generator) findWork(index ptx.Value) *work {
	w := &work{Tile: index}
	if g.Cluster > 1 || g.Split {
		w.Tile, w.Part = index.DivMod(&g.a.Schedule.Parts)
	}
	g.placeTile(w)
	g.chooseKeys(w)
	return w
}

func (g *generator) placeTile(w *work) {
	k, s := g.k, &g.a.Schedule
	section, within := w.Tile.DivMod(&s.SectionTiles)
	fromLast, column := within.DivMod(&s.SectionColumns)
	lastFromLast, lastColumn := within.DivMod(&s.LastColumns)
	inLast := section.Eq(k.Param(&s.LastSection))
	slot := inLast.Select(lastFromLast, fromLast)
	if !g.Pass.Turned() {
		slot = k.Param(&s.ColumnTiles).Sub(1).Sub(slot)
	}
	column = section.MulAdd(k.Param(&s.SectionColumns.Value), inLast.Select(lastColumn, column))

	w.Batch, column = column.DivMod(&s.ColumnsPerEntry)
	kvHead, column := column.DivMod(&s.ColumnsPerGroup)
	heads, group := k.Param(&s.TileHeads.Value), k.Param(&g.a.Group.Value)
	w.Head, w.Query = kvHead.MulAdd(group, column.Mul(heads).Min(group.Sub(heads))), slot.Mul(k.Param(&s.TileQueries.Value))
	if !g.Ragged {
		w.Sequence = g.a.WholeSequence(k)
		return
	}
	g.flow.If(g.a.CumulativeQ.Present(k), func() {
		batch, query := g.a.FindPacked(slot, &s.TileQueries)
		w.Batch.Set(batch)
		w.Query.Set(query)
	})
	w.Sequence = g.a.Sequence(w.Batch)
}

// chooseKeys skips the steps that no query of the tile sees, and takes this block's part of the rest.
func (g *generator) chooseKeys(w *work) {
	k := g.k
	queriesEnd := w.Query.Add(k.Param(&g.a.Schedule.TileQueries.Value)).Min(w.Queries)
	first, _ := g.a.Visible(&w.Sequence, w.Query)
	_, end := g.a.Visible(&w.Sequence, queriesEnd.Sub(1))
	step := first.Div(g.Keys())
	steps := end.Add(g.Keys() - 1).Div(g.Keys()).Sub(step)
	steps = first.Lt(end).And(w.Query.Lt(queriesEnd)).Select(steps, 0)
	if w.Part.Valid() {
		parts := &g.a.Schedule.Parts
		each, extra := steps.DivMod(parts)
		step = w.Part.MulAdd(each, step).Add(w.Part.Min(extra))
		steps = w.Part.Lt(extra).Select(each.Add(1), each)
	}
	// A block with nothing to see takes one step over no keys, which leaves it an empty result by the usual path.
	idle := steps.Eq(0)
	w.Key, w.Steps, w.Keys = idle.Select(0, step.Mul(g.Keys())), steps.Max(1), idle.Select(0, w.Keys)
}

// findOwnWork describes the item that a block takes when it takes just one, and waits for the previous kernel.
func (g *generator) findOwnWork() *work {
	if !g.Ragged {
		defer g.awaitPreviousKernel()
		return g.findWork(g.k.Block())
	}
	g.awaitPreviousKernel()
	g.checkLengthsIf(g.k.Block().Or(g.warp).Eq(0))
	w := g.findWork(g.k.Block())
	g.k.ExitIf(w.Query.Ge(w.Rows))
	return w
}

// checkLengthsIf leaves a backward pass's lengths to the kernel that makes its records.
func (g *generator) checkLengthsIf(condition ptx.Value) {
	if g.Pass == Forward {
		g.flow.If(condition, func() { g.a.CheckLengths(g.k) })
	}
}

// kvHead is the first head whose keys the tile walks.
func (g *generator) kvHead(w *work) ptx.Value {
	if g.Pass.Turned() {
		return w.Head.Mul(g.k.Param(&g.b.Walks))
	}
	head, _ := w.Head.DivMod(&g.a.Group)
	return head
}

// eachWalk runs body for each of those heads.
func (g *generator) eachWalk(w *work, body func(head ptx.Value)) {
	head := g.kvHead(w)
	if !g.Pass.Turned() {
		body(head)
		return
	}
	end := head.Add(g.k.Param(&g.b.Walks))
	g.flow.DoWhile(func() ptx.Value {
		body(head)
		head.Set(head.Add(1))
		return head.Lt(end)
	})
}

// stagedRecords is where a stage holds its step's records.
func (g *generator) stagedRecords(stage ptx.Value) ptx.Address {
	return stage.MulAdd(g.stagedFields()*g.fieldBytes(), g.k.Shared()).At(g.at.records)
}

// eachField pairs the places of a step's records in a stage with those in the workspace.
func (g *generator) eachField(w *work, head, key, stage ptx.Value, transfer func(to ptx.Address, from ptx.Value)) {
	for f := range g.stagedFields() {
		// The rows past the last packed sequence take an idle step too.
		record := g.b.Records.Of(w.Batch.Min(g.k.Param(&g.a.B).Sub(1)), head, w.FirstKey, key)
		transfer(g.stagedRecords(stage).Plus(f*g.fieldBytes()), record.At(Field(f)))
	}
}

// locate says which head and query a row of the tile is.
func (g *generator) locate(w *work, row ptx.Value) (head, query ptx.Value) {
	query, head = row.DivMod(&g.a.Schedule.TileHeads)
	return w.Head.Add(head), w.Query.Add(query)
}

// liveRows is how many of the tile's rows are written.
func (g *generator) liveRows(w *work) ptx.Value {
	s := &g.a.Schedule
	return w.Rows.Sub(w.Query).Min(g.k.Param(&s.TileQueries.Value)).Mul(g.k.Param(&s.TileHeads.Value))
}
