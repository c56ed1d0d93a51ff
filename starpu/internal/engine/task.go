package engine

// #include "glue.h"
import "C"

import (
	"fmt"
	"runtime/cgo"
	"syscall"
	"unsafe"
)

// Where is a set of kinds of worker.
type Where uint32

// The kinds of worker.
const (
	CPU    Where = C.STARPU_CPU
	OpenCL Where = C.STARPU_OPENCL
)

// Codelet is a kind of task, with a performance model that is stored under its name.
type Codelet struct{ codelet *C.struct_starpu_codelet }

// NewCodelet makes a codelet that lasts as long as the process.
func NewCodelet(name string, where Where) Codelet {
	return Codelet{C.new_codelet(C.CString(name), C.uint32_t(where))}
}

// Access is a task's use of some data.
type Access struct {
	Data Data
	Mode Mode
}

// Work is a task's body. It gets the address of each access on a CPU worker, where queue is 0,
// and its cl_mem on an OpenCL worker. It must have ended its use of them when it returns.
type Work func(buffers []uintptr, queue uintptr)

type job struct {
	work    Work
	buffers int
}

// Insert queues a task on a rank, and the transfers that it needs. That rank must call it, and so must
// the owners of the data, whose work is nil.
func (c Codelet) Insert(rank int, accesses []Access, flops float64, work Work) error {
	data := make([]C.struct_starpu_data_descr, len(accesses))
	for i, access := range accesses {
		data[i].handle, data[i].mode = access.Data.handle, C.enum_starpu_data_access_mode(access.Mode)
	}
	var handle cgo.Handle
	if work != nil {
		handle = cgo.NewHandle(job{work, len(accesses)})
	}
	if code := C.insert_task(c.codelet, C.int(rank), &data[0], C.int(len(data)), C.uintptr_t(handle), C.double(flops)); code != 0 {
		return fmt.Errorf("submitting a task: %w", syscall.Errno(-code))
	}
	return nil
}

//export flashcore_run
func flashcore_run(work C.uintptr_t, interfaces *unsafe.Pointer, queue C.uintptr_t) {
	handle := cgo.Handle(work)
	defer handle.Delete()
	j := handle.Value().(job)
	buffers := make([]uintptr, j.buffers)
	for i, pointer := range unsafe.Slice(interfaces, j.buffers) {
		vector := (*C.struct_starpu_vector_interface)(pointer)
		if buffers[i] = uintptr(vector.ptr); queue != 0 {
			buffers[i] = uintptr(vector.dev_handle)
		}
	}
	j.work(buffers, uintptr(queue))
}
