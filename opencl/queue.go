package opencl

import (
	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/fault"
	openclbackend "github.com/flashcore-go/flashcore/internal/opencl"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Queue is a command queue that another library made, with its context.
//
// It counts as a device of its own: operations on its tensors are put on the queue and flushed, in order with
// whatever its owner puts there. Many goroutines may share one.
type Queue struct{ inner *openclbackend.Device }

// WrapQueue uses an in-order cl_command_queue, and holds a reference to it until Close.
// Each Queue loads its own kernels, so wrap a queue once and keep it.
func WrapQueue(handle uintptr) (*Queue, error) {
	inner, err := openclbackend.WrapQueue(driver.Queue(handle))
	if err != nil {
		return nil, err
	}
	return &Queue{inner}, nil
}

// Device is where the queue's tensors are. It allocates, transfers and waits like any other device.
func (q *Queue) Device() flashcore.Device { return backend.Public.Device(q.inner).(flashcore.Device) }

// Wrap views a cl_mem of the queue's context as a vector, without copying it. Reshape and Strided give it other forms.
// The buffer is neither retained nor freed, and must stay valid during each call that is given the tensor.
// Its flags must allow kernels to read it, and to write it if it is an output.
func (q *Queue) Wrap(buffer uintptr, dtype flashcore.DType) flashcore.Tensor {
	return backend.Public.Tensor(q.wrap(buffer, dtype)).(flashcore.Tensor)
}

func (q *Queue) wrap(buffer uintptr, dtype flashcore.DType) (tensor.View, error) {
	if q == nil || q.inner == nil {
		return tensor.View{}, fault.Invalid("the queue is nil; one from WrapQueue is needed")
	}
	view, err := tensor.Layout(dtype, 0)
	if err == nil {
		view.Buffer, err = q.inner.WrapBuffer(driver.Mem(buffer))
	}
	if err == nil {
		view.Shape[0] = view.Buffer.Bytes / dtype.Size()
	}
	return view, err
}

// Close waits for the queue, frees the kernels and workspace, and gives up the reference. No other call on the queue
// may be running, and later ones fail. Tensors from Device().New still need their own Close.
func (q *Queue) Close() error {
	if q == nil || q.inner == nil {
		return nil
	}
	return q.inner.Close()
}
