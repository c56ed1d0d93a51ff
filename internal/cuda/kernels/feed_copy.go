package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// copyFeed has every thread copy its share of each step, some steps ahead, with one block barrier a step.
// A block takes one tile.
type copyFeed struct {
	*generator
	w            *work
	kHead, vHead ptx.Value
	// The next step to copy and the stage that it goes to, and the stage being read.
	next, filling, reading ptx.Value
	// head is the one that is being copied.
	head ptx.Value
}

func (f *copyFeed) eachTile(consume func(current func() *work)) {
	f.initMerge()
	if f.Cluster > 1 {
		f.k.SyncBlock()
	}
	w := f.findOwnWork()
	f.w, f.next, f.filling, f.reading = w, f.k.Var(ptx.S32, w.Key), f.k.Var(ptx.S32, 0), f.k.Var(ptx.S32, 0)
	batch := w.Batch
	if f.Paged {
		batch = f.k.Var(ptx.S32, 0)
	}
	f.head = f.kvHead(w)
	f.kHead, f.vHead = f.a.K.RowAt(batch, f.head, w.FirstKey), f.a.V.RowAt(batch, f.head, w.FirstKey)

	copyTile := func(to tile.Shared, from *Tensor, headSize *int32) {
		to.CopyRows(f.Threads(), f.width(headSize), func(row ptx.Value) (address, exists ptx.Value) {
			head, query := f.locate(w, row)
			return from.RowAt(w.Batch, head, w.FirstRow.Add(query)), row.Lt(f.liveRows(w)).And(query.Lt(w.Queries))
		})
	}
	copyTile(f.matrix(f.at.q, f.QLayout()), &f.a.Q, &f.a.D)
	if f.Pass.NeedsScoreGradients() {
		copyTile(f.partners(), &f.b.Partner, &f.a.Dv)
	}
	tile.CommitCopies(f.k)
	f.flow.For(f.k.Var(ptx.S32, 1), f.Stages, 1, func(ptx.Value) { f.copyStep() })
	consume(func() *work { return w })
}

func (f *copyFeed) width(headSize *int32) ptx.Value { return f.k.Param(headSize).Mul(f.DType.Size()) }

// copyStep starts the next step's copies, if there is one, and always closes a group so that groups count steps.
func (f *copyFeed) copyStep() {
	end := f.w.Steps.MulAdd(f.Keys(), f.w.Key)
	if f.Pass.Turned() {
		lastHead := f.kvHead(f.w).Add(f.k.Param(&f.b.Walks)).Sub(1)
		f.k.When(f.next.Eq(end).And(f.head.Lt(lastHead)), func() {
			f.next.Set(f.w.Key)
			f.head.Set(f.head.Add(1))
			f.kHead.Set(f.kHead.Add(f.k.Param(&f.a.K.Head)))
			f.vHead.Set(f.vHead.Add(f.k.Param(&f.a.V.Head)))
		})
	}
	f.flow.If(f.next.Lt(end), func() {
		rows := func(t *Tensor, head ptx.Value) func(ptx.Value) (address, exists ptx.Value) {
			return func(row ptx.Value) (address, exists ptx.Value) {
				key := f.next.Add(row)
				address, exists = head, key.Lt(f.w.Keys)
				if f.Paged {
					var page ptx.Value
					page, key = f.a.Pages.Locate(f.w.Batch, key, exists, &f.a.Fault)
					address, exists = advance(head, page, &t.Batch), page.Ge(0)
				}
				return key.MulWide(f.k.Param(&t.Row).To(ptx.S32)).Add(address), exists
			}
		}
		f.matrix(f.at.k, f.KLayout()).Stage(f.filling).CopyRows(f.Threads(), f.width(&f.a.D), rows(&f.a.K, f.kHead))
		f.matrix(f.at.v, f.VLayout()).Stage(f.filling).CopyRows(f.Threads(), f.width(&f.a.Dv), rows(&f.a.V, f.vHead))
		f.eachField(f.w, f.head, f.next, f.filling, func(to ptx.Address, from ptx.Value) { tile.CopyBytes(to, from, f.fieldBytes()) })
	})
	tile.CommitCopies(f.k)
	f.next.Set(f.next.Add(f.Keys()))
	f.advance(f.filling)
}

func (f *copyFeed) advance(stage ptx.Value) { stage.Set(stage.Eq(f.Stages-1).Select(0, stage.Add(1))) }

func (f *copyFeed) await(pending int) {
	tile.AwaitCopies(f.k, pending)
	if f.Warpgroup {
		tile.FenceForAsync(f.k)
	}
	f.k.SyncBlock()
}

func (f *copyFeed) queries() tile.Shared {
	if f.QInRegisters {
		f.await(f.Stages - 1)
	}
	return f.matrix(f.at.q, f.QLayout())
}

// keys waits for the whole step. Its barrier also shows that all have left the previous stage, which is refilled.
func (f *copyFeed) keys() tile.Shared {
	f.await(f.Stages - 2)
	f.copyStep()
	return f.matrix(f.at.k, f.KLayout()).Stage(f.reading)
}

func (f *copyFeed) values() tile.Shared { return f.matrix(f.at.v, f.VLayout()).Stage(f.reading) }

func (f *copyFeed) partners() tile.Shared { return f.matrix(f.at.partners, f.PartnerLayout()) }
func (f *copyFeed) records() ptx.Address  { return f.stagedRecords(f.reading) }

func (f *copyFeed) releaseQueries() {}
func (f *copyFeed) releaseKeys()    {}
func (f *copyFeed) releaseValues()  { f.advance(f.reading) }
