package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// tmaFeed gives the block a last warpgroup that only moves data, and hands most of its registers to the consumers.
// This file has the consumers' side of the rings between them, and producer.go the other.
type tmaFeed struct {
	*generator
	q                    *tile.Cursor
	nextKeys, nextValues *tile.Cursor
}

func (f *tmaFeed) ring(offset, stages int, byLane bool) tile.Ring {
	return tile.Ring{Barriers: f.shared(offset), Stages: stages, FilledByLane: byLane, ReleasedByLane: byLane, LoadsPending: !f.Warpgroup}
}

func (f *tmaFeed) vRing() tile.Ring    { return f.ring(f.at.vRing, f.Stages, f.Ragged) }
func (f *tmaFeed) workRing() tile.Ring { return f.ring(f.at.workRing, workStages, true) }

func (f *tmaFeed) qRing() tile.Ring {
	ring := f.ring(f.at.qRing, f.QStages, false)
	ring.LoadsPending = ring.LoadsPending || f.QInRegisters
	return ring
}

func (f *tmaFeed) kRing() tile.Ring {
	ring := f.ring(f.at.kRing, f.Stages, f.Ragged && f.Pass != Forward)
	ring.ReleasedByLane = ring.ReleasedByLane || f.Pass.Turned() // threads read the records, and have used them by then
	return ring
}

func (f *tmaFeed) tailLanded(producer int) tile.Barrier {
	return tile.Barrier{Address: f.shared(f.at.tailLanded + producer*tile.BarrierBytes)}
}

func (f *tmaFeed) eachTile(consume func(current func() *work)) {
	f.setUp()
	producer, consumer := f.registerShares()
	f.flow.IfElse(f.warp.Ge(f.consumerWarps()), func() {
		f.setRegisters("dec", producer)
		f.flow.If(f.warp.Eq(f.consumerWarps()), f.produceKeys)
		f.flow.If(f.warp.Eq(f.consumerWarps()+1), f.produceValues)
	}, func() {
		f.setRegisters("inc", consumer)
		f.q, f.nextKeys, f.nextValues = f.qRing().Start(), f.kRing().Start(), f.vRing().Start()
		f.startTurns()
		f.followTiles(consume)
	})
}

func (f *tmaFeed) setUp() {
	k := f.k
	k.Divergent().If(k.Thread().Eq(f.consumerThreads()), func() {
		for _, m := range []*tile.TensorMap{&f.a.QMap, &f.a.KMap, &f.a.VMap} {
			m.Prefetch(k)
		}
		for _, ring := range []tile.Ring{f.qRing(), f.kRing(), f.vRing()} {
			ring.Init(f.consumerWarps())
		}
		if f.Persistent {
			f.workRing().Init(f.consumerWarps() + 1)
		}
		f.tailLanded(0).Init(1)
		f.tailLanded(1).Init(1)
		tile.FenceBarrierInit(k)
	})
	f.initMerge()
	k.SyncBlock()
}

func (f *tmaFeed) setRegisters(direction string, count int) {
	if count > 0 {
		f.k.Emit("setmaxnreg."+direction+".sync.aligned.u32", count)
	}
}

// followTiles runs body for each tile that the block's first producer warp takes.
func (f *tmaFeed) followTiles(body func(current func() *work)) {
	if !f.Persistent {
		w := f.findOwnWork()
		body(func() *work { return w })
		return
	}
	f.awaitPreviousKernel()
	cursor := f.workRing().Start()
	current := func() *work {
		w := &work{Sequence: f.a.WholeSequence(f.k)}
		fields := f.fields(w)
		for i, value := range f.workAt(cursor).LoadVector(ptx.Shared, ptx.S32, len(fields)) {
			*fields[i] = value.FromLane(0)
		}
		return w
	}
	f.flow.While(func() ptx.Value {
		cursor.AwaitFull()
		return current().Steps.Ne(0)
	}, func() {
		body(current)
		cursor.Release()
	})
}

func (f *tmaFeed) workAt(cursor *tile.Cursor) ptx.Address {
	return cursor.Stage.MulAdd(workBytes, f.k.Shared()).At(f.at.works)
}

func (f *tmaFeed) await(cursor *tile.Cursor, offset int, layout tile.Layout) tile.Shared {
	cursor.AwaitFull()
	return f.matrix(offset, layout).Stage(cursor.Stage)
}

func (f *tmaFeed) queries() tile.Shared { return f.await(f.q, f.at.q, f.QLayout()) }
func (f *tmaFeed) keys() tile.Shared    { return f.await(f.nextKeys, f.at.k, f.KLayout()) }
func (f *tmaFeed) values() tile.Shared  { return f.await(f.nextValues, f.at.v, f.VLayout()) }

func (f *tmaFeed) partners() tile.Shared {
	return f.matrix(f.at.partners, f.PartnerLayout()).Stage(f.q.Stage)
}

func (f *tmaFeed) records() ptx.Address { return f.stagedRecords(f.nextKeys.Stage) }

func (f *tmaFeed) releaseQueries() { f.q.Release() }
func (f *tmaFeed) releaseKeys()    { f.nextKeys.Release() }
func (f *tmaFeed) releaseValues()  { f.nextValues.Release() }
