package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// One producer warp takes the block's tiles and fetches their queries and keys. A second fetches the values.
// A block's first requests go in the order in which they are needed. Later tiles ask for keys before queries,
// since the tile before frees a stage of keys sooner.

// stream is one producer warp's side of a ring.
type stream struct {
	*tile.Cursor
	stages tile.Shared
	m      *tile.TensorMap
	axes   *Axes
	// The step that holds a sequence's end lands on its own barrier. tails is that barrier's parity.
	tailLanded tile.Barrier
	tails      ptx.Value
	hasRecords bool
}

func (f *tmaFeed) produceKeys() {
	queries, starting := f.qRing().Start(), f.k.Var(ptx.Pred, 1)
	keys := &stream{f.kRing().Start(), f.matrix(f.at.k, f.KLayout()), &f.a.KMap, &f.a.KAxes, f.tailLanded(0), f.k.Var(ptx.S32, 0), f.Pass.Turned()}
	f.leadTiles(func(w *work) {
		f.flow.If(starting, func() { f.fetchQueries(w, queries) })
		lacksQueries := starting.Not()
		f.eachStep(w, func(head, key ptx.Value) {
			if f.fill(keys, w, head, key); f.Persistent {
				f.flow.If(lacksQueries, func() { f.fetchQueries(w, queries) })
				lacksQueries.Set(0)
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
	starting := f.k.Var(ptx.Pred, 1)
	values := &stream{f.vRing().Start(), f.matrix(f.at.v, f.VLayout()), &f.a.VMap, &f.a.VAxes, f.tailLanded(1), f.k.Var(ptx.S32, 0), false}
	f.followTiles(func(current func() *work) {
		w := current()
		f.meetProducer("bar.sync", starting)
		f.eachStep(w, func(head, key ptx.Value) { f.fill(values, w, head, key) })
	})
}

// fill is fetchStep, which on a ring that is FilledByLane also clears what lies past the length.
// That may be NaN, which a weight of zero does not hide.
func (f *tmaFeed) fill(s *stream, w *work, head, key ptx.Value) {
	full, stage, present := s.Full(), s.stages.Stage(s.Stage), w.Keys.Sub(key)
	if !s.FilledByLane {
		f.fetchStep(s, w, head, key, full)
		return
	}
	isTail := present.Lt(f.Keys())
	f.fetchStep(s, w, head, key, tile.Barrier{Address: isTail.Select(s.tailLanded.Base.Add(s.tailLanded.Offset), full.Base.Add(full.Offset)).At(0)})
	f.flow.IfElse(isTail, func() {
		s.tailLanded.Wait(s.tails)
		s.tails.Set(s.tails.Xor(1))
		stage.ZeroFromRow(present)
		tile.FenceForAsync(f.k)
		full.Arrive()
	}, func() {
		f.k.When(tile.Elect(f.k), func() { full.ArriveTimes(31) }) // the fetch was one of the 32
	})
}

func (f *tmaFeed) eachStep(w *work, body func(head, key ptx.Value)) {
	f.eachWalk(w, func(head ptx.Value) {
		f.flow.For(w.Key, w.Steps.MulAdd(f.Keys(), w.Key), f.Keys(), func(key ptx.Value) { body(head, key) })
	})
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
		f.checkLengthsIf(k.Block().Eq(0))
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
	k, s := f.k, &f.a.Schedule
	fetch := func(offset int, layout tile.Layout, m *tile.TensorMap, axes *Axes) {
		f.matrix(offset, layout).Stage(cursor.Stage).Fetch(m, f.DType.Size(), cursor.Full(),
			w.Head.Mul(k.Param(&axes.Head)), w.FirstRow.Add(w.Query), w.Batch.Mul(k.Param(&axes.Batch)))
	}
	cursor.AwaitEmpty()
	k.Divergent().If(tile.Elect(k), func() {
		rows := k.Param(&s.TileHeads.Value).Mul(k.Param(&s.TileQueries.Value))
		cursor.Full().Expect(rows.Mul((f.QLayout().Bytes() + f.PartnerLayout().Bytes()) / f.Rows()))
		fetch(f.at.q, f.QLayout(), &f.a.QMap, &f.a.QAxes)
		if f.Pass.NeedsScoreGradients() {
			fetch(f.at.partners, f.PartnerLayout(), &f.b.PartnerMap, &f.b.PartnerAxes)
		}
	})
	cursor.Advance()
}

// fetchStep fills the stream's stage with one step of keys or values, and advances it.
func (f *tmaFeed) fetchStep(s *stream, w *work, head, key ptx.Value, arrival tile.Barrier) {
	k := f.k
	stage, mapHead := s.stages.Stage(s.Stage), head.Mul(k.Param(&s.axes.Head))
	if !f.Paged {
		s.AwaitEmpty()
		k.Divergent().If(tile.Elect(k), func() {
			arrival.Expect(stage.Bytes() + int(Flag(s.hasRecords))*f.stagedFields()*f.fieldBytes())
			stage.Fetch(s.m, f.DType.Size(), arrival, mapHead, w.FirstKey.Add(key), w.Batch.Mul(k.Param(&s.axes.Batch)))
			if s.hasRecords {
				f.eachField(w, head, key, s.Stage, func(to ptx.Address, from ptx.Value) { tile.FetchBytes(to, from, f.fieldBytes(), arrival) })
			}
		})
		s.Advance()
		return
	}
	// Each lane fetches a box. One from page −1 arrives as zeros.
	first := k.Lane().Mul(k.Param(&f.a.PageKeys))
	fetches := first.Lt(f.Keys())
	page, row := f.a.Pages.Locate(w.Batch, key.Add(first), fetches.And(key.Add(first).Lt(w.Keys)), &f.a.Fault)
	s.AwaitEmpty()
	k.When(tile.Elect(k), func() { arrival.Expect(stage.Bytes()) })
	k.SyncWarp()
	k.Divergent().If(fetches, func() { stage.FromRow(first).Fetch(s.m, f.DType.Size(), arrival, mapHead, row, page) })
	k.SyncWarp()
	s.Advance()
}
