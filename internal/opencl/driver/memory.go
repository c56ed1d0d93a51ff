package driver

import (
	"cmp"
	"errors"
	"unsafe"
)

var (
	createBuffer          = declare("clCreateBuffer", 5)
	releaseMemObject      = declare("clReleaseMemObject", 1)
	enqueueFillBuffer     = declare("clEnqueueFillBuffer", 9)
	enqueueCopyBuffer     = declare("clEnqueueCopyBuffer", 9)
	enqueueReadBuffer     = declare("clEnqueueReadBuffer", 9)
	enqueueWriteBuffer    = declare("clEnqueueWriteBuffer", 9)
	enqueueMapBuffer      = declare("clEnqueueMapBuffer", 10)
	enqueueUnmapMemObject = declare("clEnqueueUnmapMemObject", 6)
	getMemObjectInfo      = declare("clGetMemObjectInfo", 5)
)

// Mem is a cl_mem.
type Mem uintptr

// NewBuffer allocates at least one byte. A driver may put off finding the memory until its first use.
func (c Context) NewBuffer(bytes int) (Mem, error) {
	mem, err := createBuffer.create(uintptr(c), clMemReadWrite, uintptr(bytes), 0)
	return Mem(mem), err
}

// NewConstant returns a buffer that holds a copy of data, for any queue to read at once.
func (c Context) NewConstant(data []byte) (Mem, error) {
	mem, err := createBuffer.create(uintptr(c), clMemReadOnly|clMemCopyHostPtr, uintptr(len(data)), uintptr(unsafe.Pointer(&data[0])))
	return Mem(mem), err
}

// Pinned is host memory that the device can reach directly.
type Pinned struct {
	Bytes []byte
	mem   Mem
}

// NewPinned allocates and maps the memory.
func (c Context) NewPinned(device Device, bytes int) (p Pinned, err error) {
	// On a queue of its own, the mapping waits for no other work.
	q, err := c.NewQueue(device, false)
	if err != nil {
		return p, err
	}
	defer func() { err = errors.Join(err, q.Release()) }()
	mem, err := createBuffer.create(uintptr(c), clMemReadWrite|clMemAllocHostPtr, uintptr(bytes), 0)
	if err != nil {
		return p, err
	}
	const blocking = 1
	address, err := enqueueMapBuffer.create(uintptr(q), mem, blocking, clMapRead|clMapWrite, 0, uintptr(bytes), 0, 0, 0)
	if err != nil {
		return p, errors.Join(err, Mem(mem).Release())
	}
	return Pinned{unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes), Mem(mem)}, nil
}

// Free frees pinned memory, if there is any, after the commands already queued.
func (q Queue) Free(p Pinned) error {
	if p.mem == 0 {
		return nil
	}
	return errors.Join(enqueueUnmapMemObject.call(uintptr(q), uintptr(p.mem), uintptr(unsafe.Pointer(&p.Bytes[0])), 0, 0, 0), p.mem.Release())
}

// Place says where a buffer lies. Whole is the buffer itself, unless it is a sub-buffer.
type Place struct {
	Context                   Context
	Whole                     Mem
	WholeBytes, Offset, Bytes int
	// IsBuffer is false for an image or a pipe.
	IsBuffer bool
}

// Place asks the buffer.
func (m Mem) Place() (p Place, first error) {
	number := func(of Mem, name uintptr) int {
		value, err := getMemObjectInfo.number(uintptr(of), name)
		first = cmp.Or(first, err)
		return value
	}
	p.Context, p.Whole = Context(number(m, clMemContext)), cmp.Or(Mem(number(m, clMemAssociatedMemobject)), m)
	p.WholeBytes, p.Offset, p.Bytes = number(p.Whole, clMemSize), number(m, clMemOffset), number(m, clMemSize)
	p.IsBuffer = number(m, clMemType) == clMemObjectBuffer
	return p, first
}

// Release frees the buffer once the commands that use it have ended.
func (m Mem) Release() error { return releaseMemObject.call(uintptr(m)) }

// Zero clears the start of a buffer.
func (q Queue) Zero(m Mem, bytes int) error {
	var pattern [16]byte
	width := min(bytes&-bytes, len(pattern))
	return enqueueFillBuffer.call(uintptr(q), uintptr(m), uintptr(unsafe.Pointer(&pattern)), uintptr(width), 0, uintptr(bytes), 0, 0, 0)
}

// Copy copies bytes between buffers.
func (q Queue) Copy(dst Mem, dstOffset int, src Mem, srcOffset, bytes int, event *Event) error {
	return enqueueCopyBuffer.call(uintptr(q), uintptr(src), uintptr(dst), uintptr(srcOffset), uintptr(dstOffset), uintptr(bytes),
		0, 0, uintptr(unsafe.Pointer(event)))
}

// Write copies src to a buffer. The caller keeps src alive and unchanged until the event.
func (q Queue) Write(dst Mem, offset int, src []byte, event *Event) error {
	return q.transfer(enqueueWriteBuffer, dst, offset, src, event)
}

// Read copies from a buffer to dst. The caller keeps dst alive until the event.
func (q Queue) Read(dst []byte, src Mem, offset int, event *Event) error {
	return q.transfer(enqueueReadBuffer, src, offset, dst, event)
}

func (q Queue) transfer(e *entry, m Mem, offset int, host []byte, event *Event) error {
	const blocking = 0
	return e.call(uintptr(q), uintptr(m), blocking, uintptr(offset), uintptr(len(host)), uintptr(unsafe.Pointer(&host[0])),
		0, 0, uintptr(unsafe.Pointer(event)))
}
