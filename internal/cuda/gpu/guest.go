package gpu

import "github.com/flashcore-go/flashcore/internal/cuda/driver"

// These let another library queue its work as part of an operation.

// Stream is the operation's CUstream.
func (op *Op) Stream() uintptr { return uintptr(op.queue.handle) }

// Captured reports whether the operation is being recorded in a graph.
func (op *Op) Captured() (bool, error) {
	c, err := op.capturing()
	return c != nil, err
}

// Prepare runs work that may allocate and compile, even during a capture.
func (op *Op) Prepare(work func() error) error {
	return op.queue.device.context.Do(func(*driver.Thread) error { return work() })
}

// Drain waits for the stream's work. The operation must not be Captured.
func (op *Op) Drain() error { return op.thread.Synchronize(op.queue.handle) }

// Attachment is what Attach gave the stream, or nil.
func (op *Op) Attachment() any { return op.queue.attachment }

// Attach has the stream keep a value. detach runs once the stream is closed and its work has ended.
func (op *Op) Attach(value any, detach func()) { op.queue.attachment, op.queue.detach = value, detach }
