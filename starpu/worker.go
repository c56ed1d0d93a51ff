package starpu

import (
	"context"
	"errors"
	"fmt"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/opencl"
)

var (
	// alone keeps a kernel on its worker's thread.
	alone = pool.WithTeam(context.Background(), soloist{})
	// resuming also makes attention build on what its outputs hold.
	resuming = problem.Resume(alone)
)

type soloist struct{}

func (soloist) Size() int                          { return 1 }
func (soloist) Run(_ int, member func(thread int)) { member(0) }

// execute runs a task on a worker. After an error, tasks only pass their tiles on, so that no rank waits forever.
func (c *Cluster) execute(t *task, buffers []uintptr, handle uintptr) {
	defer c.backlog.done()
	if c.taskError() != nil {
		return
	}
	queue, err := c.queue(handle)
	if err == nil {
		err = t.run(t.views(buffers, queue))
	}
	if queue != nil {
		err = errors.Join(err, queue.Device().Wait())
	}
	if err != nil {
		c.fail(fmt.Errorf("a task of %s: %w", t.name, err))
	}
}

// views wraps StarPU's buffers, without copying them.
func (t *task) views(buffers []uintptr, queue *opencl.Queue) []flashcore.Tensor {
	views := make([]flashcore.Tensor, len(t.uses))
	for i, u := range t.uses {
		if u.of == nil {
			continue
		}
		if shape := u.shape(); queue == nil {
			views[i] = flashcore.CPU.Foreign(buffers[0], u.of.dtype, shape, nil)
		} else {
			views[i] = queue.Wrap(buffers[0], u.of.dtype).Slice(0, 0, volume(shape)).Reshape(shape...)
		}
		buffers = buffers[1:]
	}
	return views
}

// queue wraps the queue of an OpenCL worker, or returns nil for the handle 0.
func (c *Cluster) queue(handle uintptr) (*opencl.Queue, error) {
	if known, found := c.queues.Load(handle); found {
		return known.(*opencl.Queue), nil
	}
	if handle == 0 {
		return nil, nil
	}
	queue, err := opencl.WrapQueue(handle)
	if err == nil {
		c.queues.Store(handle, queue)
	}
	return queue, err
}

func (c *Cluster) closeQueues() (err error) {
	for _, queue := range c.queues.Range {
		err = errors.Join(err, queue.(*opencl.Queue).Close())
	}
	return err
}

// fail keeps the first error of this rank's tasks.
func (c *Cluster) fail(err error) {
	if err != nil {
		c.failure.CompareAndSwap(nil, &err)
	}
}

func (c *Cluster) taskError() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}
