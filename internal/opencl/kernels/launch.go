package kernels

import (
	"cmp"
	"errors"
	"runtime"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// op is one operation's turn on a queue. It keeps its first error, after which its methods do nothing.
type op struct {
	*Queue
	err error
	// used keeps the buffers from the collector until the driver holds them.
	used []*tensor.Buffer
}

func (q *Queue) do(enqueue func(*op) error) error {
	q.busy.Lock()
	defer q.busy.Unlock()
	if q.closed {
		return errClosed
	}
	o := op{Queue: q, used: make([]*tensor.Buffer, 0, 16)}
	defer runtime.KeepAlive(&o)
	err := enqueue(&o)
	return cmp.Or(o.err, err, q.handle.Flush())
}

// mem is the buffer behind a view, or 0 for an absent one.
func (o *op) mem(v *tensor.View) driver.Mem {
	if !v.Present() {
		return 0
	}
	if v.Buffer.Closed() {
		o.err = cmp.Or(o.err, fault.New(fault.ErrClosed, "a tensor was closed during the call; an open tensor is needed"))
		return 0
	}
	o.used = append(o.used, v.Buffer)
	return v.Buffer.Storage.(Storage).Mem()
}

func (o *op) mems(views ...*tensor.View) []driver.Mem {
	mems := make([]driver.Mem, len(views), len(views)+2)
	for i, v := range views {
		mems[i] = o.mem(v)
	}
	return mems
}

// workspace returns memory that lasts until the next operation, for the product of some factors in bytes.
func (o *op) workspace(factors ...int) driver.Mem {
	bytes := 1.0
	for _, factor := range factors {
		bytes *= float64(factor)
	}
	if o.err == nil && bytes > float64(o.device.LargestBuffer) {
		o.err = fault.New(fault.ErrOutOfMemory, "the call needs %.0f bytes of workspace, but a buffer on %s holds at most %d", bytes, o.device.Name, o.device.LargestBuffer)
	}
	if o.err != nil || int(bytes) <= o.scratchBytes {
		return o.scratch
	}
	if o.err = o.dropScratch(); o.err == nil {
		// A little to spare saves an allocation at each step of a growing cache.
		size := min(int(bytes*1.25), o.device.LargestBuffer)
		if o.scratch, o.err = o.context.NewBuffer(size); o.err == nil {
			o.scratchBytes = size
		}
	}
	return o.scratch
}

// faultWord is where a kernel reports. The next wait reads it only if one of the views could be at fault.
func (o *op) faultWord(checked ...*tensor.View) driver.Mem {
	for _, v := range checked {
		o.unread = o.unread || v.Present()
	}
	return o.faults
}

// event is the place for the next command's event, or nil if the queue keeps none.
func (o *op) event() *driver.Event {
	if !o.timed {
		return nil
	}
	o.events = append(o.events, 0)
	return &o.events[len(o.events)-1]
}

const (
	// launchItems keeps one launch within the 32 bits that some devices count in.
	launchItems = 1 << 30
	// usefulItems is the size past which a larger work group gains nothing, in a kernel whose items do not cooperate.
	usefulItems = 256
)

// launch runs work groups of so many items.
func launch[Params any](o *op, k *kernel, groups, items int, params *Params, mems []driver.Mem) {
	if o.err != nil {
		return
	}
	o.err = driver.SetArgument(k.handle, 0, params)
	for i := range mems {
		o.err = cmp.Or(o.err, driver.SetArgument(k.handle, 2+i, &mems[i]))
	}
	for first, most := int64(0), launchItems/items; o.err == nil && first < int64(groups); first += int64(most) {
		start := first
		if o.err = driver.SetArgument(k.handle, 1, &start); o.err == nil {
			o.err = o.handle.Launch(k.handle, min(groups-int(first), most), items, o.event())
		}
	}
	if o.err != nil {
		// A driver that allocates late may have found no room for it.
		o.err = errors.Join(o.err, o.dropScratch())
	}
}

// looseItems is the work group of a kernel that works in groups of any size.
func (k *kernel) looseItems() int { return min(k.items, usefulItems) }

// launchEach runs at least count items of such a kernel.
func launchEach[Params any](o *op, k *kernel, count int, params *Params, mems []driver.Mem) {
	launch(o, k, ceilDiv(count, k.looseItems()), k.looseItems(), params, mems)
}
