// Package pool shares the processor's threads among all CPU operations.
package pool

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// share is the least work that repays handing it to another thread.
	share = 6 * time.Microsecond
	// batch is the least work that repays dealing it.
	batch = 2 * time.Microsecond
	// patience is how long a thread polls before it sleeps. It bridges the gap between
	// back-to-back calls, since waking a thread takes about as long.
	patience = 100 * time.Microsecond
	// turn is how long a caller keeps its seat while others wait.
	turn = 10 * time.Millisecond
)

// Work is a set of independent tasks.
type Work interface {
	Do(task int, scratch *Scratch)
}

// Job runs work. It can be used again, and then allocates nothing.
type Job struct {
	work    Work
	tasks   int
	batch   int // tasks dealt at once
	shares  shares
	cancel  <-chan struct{}
	signal  chan struct{} // the caller has a seat, or its last helper has left
	scratch Scratch
	// failure is a task's panic. It is raised again on the caller, who can recover, once the other threads have left.
	failure atomic.Pointer[string]

	_    [Line]byte   // keeps the counter's traffic off the fields above
	crew atomic.Int32 // helpers at work, plus the flags below
	_    [Line]byte
}

const (
	hiring = 1 << 30 // helpers may join
	asleep = 1 << 29 // the caller waits for a signal
)

// offered is the job that idle helpers join. When several callers run, they take turns to fill it.
var offered atomic.Pointer[Job]

// Small reports whether work of this cost runs on its caller alone.
func Small(cost time.Duration) bool { return cost < 2*share }

// Run does tasks 0 to tasks-1, of which a thread mostly does a run in order. Cost is a guess at their time on one thread.
// If ctx is cancelled, Run returns its error once the tasks under way have ended. ctx may be nil.
func (j *Job) Run(ctx context.Context, work Work, tasks int, cost time.Duration) error {
	j.work, j.tasks, j.cancel = work, tasks, nil
	if ctx != nil {
		j.cancel = ctx.Done()
	}
	if Small(cost) {
		j.do(0, tasks, &j.scratch)
	} else {
		j.batch = max(tasks/int(min(cost/batch, maxShared/2)), 1)
		batches := (tasks + j.batch - 1) / j.batch
		team, least := teamOf(ctx), share
		if team != nil {
			least = batch // all of its threads start anyway
		}
		j.shares.reset(batches, max(int(min(cost/least, time.Duration(min(batches, Threads())))), 1))
		if j.signal == nil {
			j.signal = make(chan struct{}, 1)
		}
		if team != nil {
			j.runOn(team, len(j.shares)-1)
		} else {
			j.lead(len(j.shares) - 1)
		}
		if j.failure.Load() != nil {
			panic(*j.failure.Swap(nil))
		}
	}
	if j.Cancelled() {
		return ctx.Err()
	}
	return nil
}

// Cancelled tells a long task to return early.
func (j *Job) Cancelled() bool {
	if j.cancel == nil {
		return false
	}
	select {
	case <-j.cancel:
		return true
	default:
		return false
	}
}

// lead works through the tasks on the caller, with up to the given number of helpers.
func (j *Job) lead(helpers int) {
	for finished := false; !finished && sit(j.signal, j.cancel); stand(1) {
		j.crew.Store(hiring)
		for seated := time.Now(); !finished && !(crowded() && time.Since(seated) > turn); {
			if helpers > 0 {
				if offered.Load() == nil {
					offered.CompareAndSwap(nil, j)
				}
				recruit(helpers)
			}
			finished = !j.step(0, &j.scratch)
		}
		j.dismiss()
	}
}

// step does one batch of tasks, or reports false if none is left.
func (j *Job) step(thread int, scratch *Scratch) bool {
	defer func() {
		if cause := recover(); cause != nil {
			j.failure.CompareAndSwap(nil, new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
		}
	}()
	number, ok := j.shares.take(thread)
	if !ok || j.Cancelled() || j.failure.Load() != nil {
		j.withdraw()
		return false
	}
	j.do(number*j.batch, min((number+1)*j.batch, j.tasks), scratch)
	return true
}

func (j *Job) do(task, end int, scratch *Scratch) {
	for ; task < end; task++ {
		scratch.Reset()
		j.work.Do(task, scratch)
	}
}

// withdraw looks first, since all threads come here at once, and a failed swap also takes the line from the others.
func (j *Job) withdraw() {
	if offered.Load() == j {
		offered.CompareAndSwap(j, nil)
	}
}

// dismiss waits for the helpers to end the tasks that they have begun.
func (j *Job) dismiss() {
	j.withdraw()
	j.crew.Add(-hiring)
	if !poll(func() bool { return j.crew.Load() == 0 }) && j.crew.Add(asleep) != asleep {
		<-j.signal
	}
}

// assist does tasks on a helper until there are none, or its seat is wanted.
func (j *Job) assist(thread int, scratch *Scratch) {
	for {
		crew := j.crew.Load()
		if crew&hiring == 0 {
			return
		}
		if j.crew.CompareAndSwap(crew, crew+1) {
			break
		}
	}
	for more := true; more; {
		more = j.crew.Load()&hiring != 0 && !crowded() && j.step(thread, scratch)
	}
	if j.crew.Add(-1) == asleep {
		j.signal <- struct{}{}
	}
}

func help(thread int) {
	var scratch Scratch
	wake := make(chan struct{}, 1)
	for {
		called := poll(func() bool { return offered.Load() != nil || crowded() })
		if !called || crowded() {
			park(wake, called)
		} else if job := offered.Load(); job != nil {
			job.assist(thread, &scratch)
		}
	}
}

// poll reports whether ready became true within a thread's patience.
func poll(ready func() bool) bool {
	if ready() {
		return true
	}
	for start := time.Now(); time.Since(start) < patience; {
		if ready() {
			return true
		}
	}
	return false
}
