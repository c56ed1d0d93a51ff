package opencl

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var wrappedQueues atomic.Int64

// WrapQueue returns a device that does all its work on someone else's queue.
func WrapQueue(queue driver.Queue) (*Device, error) {
	if queue == 0 {
		return nil, fault.Invalid("queue is 0; a cl_command_queue is needed")
	}
	context, found, err := queue.Adopt()
	if err != nil {
		return nil, err
	}
	d := newDevice(fmt.Sprint("opencl:queue", wrappedQueues.Add(1)), context, found)
	if d.own, err = d.streamOn(queue, false); err != nil {
		return nil, err
	}
	return d, nil
}

// Close waits for a wrapped queue, and frees all that the device holds except its tensors.
func (d *Device) Close() error {
	if d.closed.Swap(true) {
		return nil
	}
	var err error
	for range stages {
		s := <-d.staging
		err = errors.Join(err, s.read.Await(), d.own.handle.Free(s.memory))
	}
	return errors.Join(err, d.Wait(), d.library.Close(), d.own.close())
}

// borrowed is the kernels.Storage of a buffer that is never freed here.
type borrowed driver.Mem

func (b borrowed) Mem() driver.Mem { return driver.Mem(b) }
func (borrowed) Release() error    { return nil }

// WrapBuffer describes someone else's buffer, whole.
func (d *Device) WrapBuffer(mem driver.Mem) (*tensor.Buffer, error) {
	if mem == 0 {
		return nil, fault.Invalid("buffer is 0; a cl_mem is needed")
	}
	place, err := mem.Place()
	if err != nil {
		return nil, fault.Invalid("buffer is %#x (%v); a cl_mem is needed", mem, err)
	}
	if !place.IsBuffer {
		return nil, fault.Invalid("buffer is an image or a pipe; a cl_mem from clCreateBuffer or clCreateSubBuffer is needed")
	}
	if place.Context != d.context {
		return nil, fault.Invalid("buffer belongs to another context; one in the queue's context is needed")
	}
	address := d.foreign.addressOf(place.Whole, place.WholeBytes) + uint64(place.Offset)
	return &tensor.Buffer{Owner: d, Address: address, Bytes: place.Bytes, Storage: borrowed(mem)}, nil
}

// foreignRanges gives a buffer the same made-up addresses each time that it is wrapped.
type foreignRanges struct {
	sync.Mutex
	ranges map[driver.Mem]addressRange
}

type addressRange struct {
	first uint64
	bytes int
}

func (f *foreignRanges) addressOf(mem driver.Mem, bytes int) uint64 {
	f.Lock()
	defer f.Unlock()
	if f.ranges == nil {
		f.ranges = map[driver.Mem]addressRange{}
	}
	// A driver reuses the handles of freed buffers.
	if f.ranges[mem].bytes != bytes {
		f.ranges[mem] = addressRange{newAddress(bytes), bytes}
	}
	return f.ranges[mem].first
}
