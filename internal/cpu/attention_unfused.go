package cpu

import (
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// unfused is the baseline that stores every score. It has the fused form's micro-kernels,
// so the difference between them is that of fusion and of skipping hidden tiles.
type unfused[T micro.Real] struct {
	*attention[T]
	pass   int
	scores []T // for each task, [Sk][panelRows]
	states []T
}

const (
	scoring = iota
	weighing
	summing
	passes
)

var errUnfusedTraining = fault.New(fault.ErrUnsupported, "the %s baseline takes no part in training; a kernel family is needed", backend.Unfused)

func checkUnfused(p *problem.Attention) error {
	if p.Trains() {
		return errUnfusedTraining
	}
	if p.Mask.Present() || p.QLengths.Present() || p.KVLengths.Present() || p.CumulativeQ.Present() || p.CumulativeKV.Present() || p.Sk == 0 {
		return fault.New(fault.ErrUnsupported, "the %s baseline takes no mask, lengths or empty keys", backend.Unfused)
	}
	return holds(2 * float64(p.B) * float64(p.H) * float64(p.Sq+micro.MaxVectors*micro.MaxLanes) * float64(p.Sk) * float64(p.Q.DType.Accumulator().Size()))
}

func runUnfused[T micro.Real](a *attention[T]) error {
	if err := checkUnfused(a.Attention); err != nil {
		return err
	}
	a.pairs, a.splits, a.blocks = nil, 1, a.panels(a.Sq)
	a.tasks = a.B * a.Hkv * a.blocks
	u := &unfused[T]{attention: a}
	u.scores, u.states = pool.Slice[T](&a.shared, a.tasks*a.Sk*a.panelRows), pool.Slice[T](&a.shared, a.tasks*int(quantities)*a.panelRows)

	for u.pass = range passes {
		if err := a.job.Run(a.Context, u, a.tasks, a.cost); err != nil {
			return err
		}
	}
	return nil
}

func (u *unfused[T]) Do(task int, scratch *pool.Scratch) {
	w := worker[T]{attention: u.attention, scratch: scratch, set: u.wide}
	u.assign(&w.assignment, task)
	w.sequence = u.Sequence(w.entry)
	var p panel[T]
	w.place(&p, u.Sq*u.group, w.block, w.blocks)
	staging := pool.Slice[T](scratch, p.lanes*roundUp(max(u.D, u.Dv), w.set.Lanes))
	state := u.states[task*int(quantities)*u.panelRows:]
	switch u.pass {
	case scoring:
		w.loadQueries(&p, staging)
		w.begin(&p)
		copy(state, p.state)
		p.state = state
	case weighing:
		p.state = state
	case summing:
		p.state = state
		fill(p.values(rescales), 1)
		w.clearOutputs(&p)
	}

	var b keyBlock[T]
	for b.end < u.Sk {
		b.first, b.end = b.end, min(b.end+blockKeys, u.Sk)
		w.scores = u.scores[(task*u.Sk+b.first)*u.panelRows:]
		t := w.wideTile(&p, 0, p.lanes/w.set.Lanes, b.first, b.end)
		switch u.pass {
		case scoring:
			w.loadKeys(&b, blockKeys, 1)
			w.score(&t, &b, w.set.Scores[t.Vectors-1], u.D)
		case weighing:
			w.set.Weigh(w.softmax(&t))
		case summing:
			w.loadKeys(&b, blockKeys, 1)
			w.addValues(&t, &b)
		}
	}
	if u.pass == summing {
		w.finishWide(&p, staging)
	}
}
