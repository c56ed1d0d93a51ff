package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// One producer warp takes the block's tiles and fetches their queries and keys. A second fetches the values.
// A block's first requests go in the order in which they are needed. Later tiles ask for keys before queries,
// since the tile before frees a stage of keys sooner.

func (f *tmaFeed) produceKeys() {
	queries, keys, starting := f.qRing().Start(), f.kRing().Start(), f.k.Var(ptx.Pred, 1)
	f.leadTiles(func(w *work) {
		f.flow.If(starting, func() { f.fetchQueries(w, queries) })
		f.eachStep(w, func(key ptx.Value) {
			f.fetchStep(w, key, keys, keys.Full(), f.matrix(f.at.k, f.KLayout()), &f.a.KMap, &f.a.KAxes)
			if f.Persistent {
				f.flow.If(key.Eq(w.Key).And(starting.Not()), func() { f.fetchQueries(w, queries) })
			}
			f.meetProducer("bar.arrive", starting)
		})
	})
}

// meetProducer has the two producer warps meet once.
func (f *tmaFeed) meetProducer(opcode string, starting ptx.Value) {
	f.flow.If(starting, func() {
		f.k.SyncWarp()
		f.k.Emit(opcode, producersBarrier, 2*32)
		starting.Set(0)
	})
}

func (f *tmaFeed) produceValues() {
	values, tails, starting := f.vRing().Start(), f.k.Var(ptx.S32, 0), f.k.Var(ptx.Pred, 1)
	stages := f.matrix(f.at.v, f.VLayout())
	f.followTiles(func(current func() *work) {
		w := current()
		f.meetProducer("bar.sync", starting)
		f.eachStep(w, func(key ptx.Value) {
			fetch := func(arrival tile.Barrier) { f.fetchStep(w, key, values, arrival, stages, &f.a.VMap, &f.a.VAxes) }
			full, stage, present := values.Full(), stages.Stage(values.Stage), w.Keys.Sub(key)
			if !f.Ragged {
				fetch(full)
				return
			}
			// What lies past the length may be NaN, which a weight of zero does not hide.
			isTail := present.Lt(f.Keys())
			fetch(tile.Barrier{Address: isTail.Select(f.k.Shared().Add(f.at.tailLanded), full.Base.Add(full.Offset)).At(0)})
			f.flow.IfElse(isTail, func() {
				f.tailLanded().Wait(tails)
				tails.Set(tails.Xor(1))
				stage.ZeroFromRow(present)
				tile.FenceForAsync(f.k)
				full.Arrive()
			}, func() {
				f.k.When(tile.Elect(f.k), func() { full.ArriveTimes(31) }) // the fetch was one of the 32
			})
		})
	})
}

func (f *tmaFeed) eachStep(w *work, body func(key ptx.Value)) {
	f.flow.For(w.Key, w.Steps.MulAdd(f.Keys(), w.Key), f.Keys(), body)
}

// leadTiles takes tiles, tells the other warps of each, and runs body for it.
func (f *tmaFeed) leadTiles(body func(w *work)) {
	k := f.k
	if !f.Persistent {
		body(f.findOwnWork())
		return
	}
	cursor := f.workRing().Start()
	publish := func(values ...ptx.Value) {
		cursor.AwaitEmpty()
		at, full := f.workAt(cursor), cursor.Full()
		k.When(tile.Elect(k), func() { at.Store(ptx.Shared, values...) })
		full.Arrive()
		cursor.Advance()
	}
	if f.Ragged {
		f.awaitPreviousKernel()
		f.flow.If(k.Block().Eq(0), func() { f.a.CheckLengths(k) })
	}
	index := k.Block()
	f.flow.DoWhile(func() ptx.Value {
		w := f.findWork(index)
		f.awaitPreviousKernel()
		f.flow.If(w.Query.Lt(w.Rows), func() {
			var values []ptx.Value
			for _, field := range f.fields(w) {
				values = append(values, *field)
			}
			publish(values...)
			body(w)
		})
		index.Set(f.nextIndex(index))
		return index.Lt(k.Param(&f.a.Schedule.Tiles))
	})
	publish(k.Var(ptx.S32, 0)) // no steps: the end
}

// nextIndex takes another tile. One is asked for after each, so the counter wraps to zero with the last.
func (f *tmaFeed) nextIndex(index ptx.Value) ptx.Value {
	k := f.k
	counter, last := k.Param(&f.a.Schedule.Counters), k.Param(&f.a.Schedule.Tiles).Sub(1)
	taken := k.Var(ptx.S32, index)
	k.When(counter.Ne(0).And(k.Lane().Eq(0)), func() { k.Emit("atom.relaxed.gpu.global.inc.u32", taken, counter.At(0), last) })
	return taken.FromLane(0).Add(k.Special("%nctaid.x"))
}

func (f *tmaFeed) fetchQueries(w *work, cursor *tile.Cursor) {
	k, s, layout := f.k, &f.a.Schedule, f.QLayout()
	cursor.AwaitEmpty()
	k.Divergent().If(tile.Elect(k), func() {
		rows := k.Param(&s.TileHeads.Value).Mul(k.Param(&s.TileQueries.Value))
		cursor.Full().Expect(rows.Mul(layout.Bytes() / layout.Rows))
		f.matrix(f.at.q, layout).Stage(cursor.Stage).Fetch(&f.a.QMap, f.DType.Size(), cursor.Full(),
			w.Head.Mul(k.Param(&f.a.QAxes.Head)), w.FirstRow.Add(w.Query), w.Batch.Mul(k.Param(&f.a.QAxes.Batch)))
	})
	cursor.Advance()
}

// fetchStep fills the cursor's stage with one step of keys or values, and advances it.
func (f *tmaFeed) fetchStep(w *work, key ptx.Value, cursor *tile.Cursor, arrival tile.Barrier, stages tile.Shared, m *tile.TensorMap, axes *Axes) {
	k := f.k
	stage, head := stages.Stage(cursor.Stage), f.kvHead(w).Mul(k.Param(&axes.Head))
	if !f.Paged {
		cursor.AwaitEmpty()
		k.Divergent().If(tile.Elect(k), func() {
			arrival.Expect(stage.Bytes())
			stage.Fetch(m, f.DType.Size(), arrival, head, w.FirstKey.Add(key), w.Batch.Mul(k.Param(&axes.Batch)))
		})
		cursor.Advance()
		return
	}
	// Each lane fetches a box. One from page −1 arrives as zeros.
	first := k.Lane().Mul(k.Param(&f.a.PageKeys))
	fetches := first.Lt(f.Keys())
	page, row := f.a.Pages.Locate(w.Batch, key.Add(first), fetches.And(key.Add(first).Lt(w.Keys)), &f.a.Fault)
	cursor.AwaitEmpty()
	k.When(tile.Elect(k), func() { arrival.Expect(stage.Bytes()) })
	k.SyncWarp()
	k.Divergent().If(fetches, func() { stage.FromRow(first).Fetch(m, f.DType.Size(), arrival, head, row, page) })
	k.SyncWarp()
	cursor.Advance()
}
