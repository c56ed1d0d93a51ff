package gpu

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/fault"
)

// queue is a driver's stream with what is known of its work. Operations on it are numbered from 1.
type queue struct {
	device  *Device
	handle  driver.Stream
	wrapped bool // someone else owns the handle, and may capture or destroy it between calls
	faults  *faultWord

	// turn is held for one operation, and guards the fields in this group.
	turn       sync.Mutex
	op         Op
	scratch    scratch
	attachment any
	detach     func()
	// ownFollowed is how far this stream has been ordered after the device's own.
	ownFollowed followed

	// followedByOwn is the converse, and is guarded by the turn of the device's own stream.
	followedByOwn followed

	// queued is the last operation that is wholly in the stream, and settled the last known to have finished.
	queued, settled atomic.Uint64

	// waiters keeps the handle alive under those who block on it.
	waiters sync.RWMutex

	// state guards changes to the fields in this group.
	state sync.Mutex
	// fence stands for the queue's work when another stream must follow it. It is recorded on demand, unless the
	// queue is capturable: then the handle may be unusable later, so each operation records it as it ends.
	fence              driver.Event
	capturable, closed atomic.Bool
	// watched holds other fault words that this queue reports, each until an operation has settled.
	watched map[*faultWord]uint64
}

func (d *Device) newQueue(t *driver.Thread) (*queue, error) {
	q := &queue{device: d}
	var err error
	if q.faults, err = d.faults.take(t); err != nil {
		return nil, err
	}
	if q.fence, err = t.NewEvent(false); err != nil {
		return nil, err
	}
	if q.handle, err = t.NewStream(); err != nil {
		return nil, errors.Join(err, t.DestroyEvent(q.fence))
	}
	return q, nil
}

func errStreamClosed() error {
	return fault.New(fault.ErrClosed, "the stream was closed; an open stream is needed")
}

// precede makes later work on another stream wait for what is queued here.
func (q *queue) precede(t *driver.Thread, later driver.Stream) error {
	q.state.Lock()
	defer q.state.Unlock()
	if q.closed.Load() {
		return nil
	}
	if !q.capturable.Load() {
		if err := t.Record(q.fence, q.handle); err != nil {
			return err
		}
	}
	return t.WaitFor(later, q.fence)
}

// setCapturable is called, during an operation, before the stream can join a capture and after it has left.
func (q *queue) setCapturable(t *driver.Thread, capturable bool) error {
	if q.wrapped {
		return nil
	}
	q.state.Lock()
	defer q.state.Unlock()
	if q.capturable.Swap(capturable) || !capturable {
		return nil
	}
	return t.Record(q.fence, q.handle)
}

// refuseCapture guards a call that would ruin a capture.
func (q *queue) refuseCapture(t *driver.Thread, action string) error {
	if !q.capturable.Load() {
		return nil
	}
	_, active, err := t.Capturing(q.handle)
	if active {
		return errCapturing(action)
	}
	return err
}

func errCapturing(action string) error {
	return fault.Invalid("the stream is being captured; %s needs a stream that is not", action)
}

func (q *queue) wait() error {
	q.waiters.RLock()
	defer q.waiters.RUnlock()
	if q.closed.Load() {
		return errStreamClosed()
	}
	queued := q.queued.Load()
	err := q.device.context.Do(func(t *driver.Thread) error {
		if err := q.refuseCapture(t, "waiting"); err != nil {
			return err
		}
		return t.Synchronize(q.handle)
	})
	if err != nil {
		return err
	}
	return q.settle(queued)
}

// settle notes that an operation has finished, and returns any fault that has not yet been reported.
func (q *queue) settle(operation uint64) error {
	q.state.Lock()
	defer q.state.Unlock()
	if operation > q.settled.Load() {
		q.settled.Store(operation)
	}
	err := q.faults.take()
	if len(q.watched) == 0 {
		return err
	}
	for word, until := range q.watched {
		if err == nil {
			err = word.take()
		}
		if err == nil && until <= operation {
			delete(q.watched, word)
		}
	}
	return err
}

// watch makes the queue report another fault word until an operation has settled.
func (q *queue) watch(word *faultWord, until uint64) {
	q.state.Lock()
	defer q.state.Unlock()
	if q.watched == nil {
		q.watched = map[*faultWord]uint64{}
	}
	q.watched[word] = until
}

// close waits for the queue's work and frees what it holds. It never touches a wrapped handle.
func (q *queue) close() error {
	q.turn.Lock()
	defer q.turn.Unlock()
	q.waiters.Lock()
	defer q.waiters.Unlock()
	if q.closed.Load() {
		return nil
	}
	return q.device.context.Do(func(t *driver.Thread) error {
		var err error
		if q.wrapped {
			err = t.Await(q.fence)
		} else if err = q.refuseCapture(t, "closing"); err != nil {
			return err
		} else {
			err = errors.Join(t.Synchronize(q.handle), q.settle(q.queued.Load()))
		}
		q.state.Lock()
		q.closed.Store(true)
		q.state.Unlock()
		if q.detach != nil {
			q.detach()
		}
		if !q.wrapped {
			err = errors.Join(err, t.DestroyStream(q.handle))
		}
		return errors.Join(err, t.DestroyEvent(q.fence), q.scratch.release())
	})
}
