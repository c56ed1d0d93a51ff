// Package driver calls OpenCL 1.2 through the system's loader, without cgo. Names and constants follow CL/cl.h.
package driver

import (
	"cmp"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/flashcore-go/flashcore/internal/dynlib"
	"github.com/flashcore-go/flashcore/internal/fault"
)

const needDriver = "the OpenCL driver of the GPU's maker is needed, and on Linux the loader too (Debian's ocl-icd-libopencl1)"

// entry is one function of the library.
type entry struct {
	name       string
	parameters int
	address    uintptr
}

var entries []*entry

func declare(name string, parameters int) *entry {
	entries = append(entries, &entry{name: name, parameters: parameters})
	return entries[len(entries)-1]
}

var load = sync.OnceValue(func() error {
	find, err := dynlib.OpenDriver(cmp.Or(loaderNames[runtime.GOOS], "libOpenCL.so.1"))
	if err != nil {
		return fault.New(fault.ErrUnavailable, "OpenCL did not load (%v); %s", err, needDriver)
	}
	for _, e := range entries {
		if e.address, err = find(e.name); err != nil {
			return fault.New(fault.ErrUnavailable, "the OpenCL loader has no %s; one for OpenCL 1.2 or newer is needed", e.name)
		}
	}
	return nil
})

// invoke returns what the function does. Pointers must be converted in the call's own argument list,
// which moves them off the stack and keeps them alive.
//
//go:uintptrescapes
func (e *entry) invoke(arguments ...uintptr) uintptr {
	if len(arguments) != e.parameters {
		panic("opencl: wrong number of arguments to " + e.name)
	}
	result, _, _ := purego.SyscallN(e.address, arguments...)
	return result
}

// call calls a function that returns its status.
//
//go:uintptrescapes
func (e *entry) call(arguments ...uintptr) error { return e.check(Status(e.invoke(arguments...))) }

// create calls a function that returns an object, and whose last parameter receives its status.
//
//go:uintptrescapes
func (e *entry) create(arguments ...uintptr) (uintptr, error) {
	last := len(arguments)
	var status Status
	object := e.invokeWith(append(arguments[:last:last], 0), uintptr(unsafe.Pointer(&status)))
	return object, e.check(status)
}

//go:uintptrescapes
func (e *entry) invokeWith(arguments []uintptr, last uintptr) uintptr {
	arguments[len(arguments)-1] = last
	return e.invoke(arguments...)
}

// query reads a value of any size from a function of the clGet…Info kind.
func (e *entry) query(subject ...uintptr) ([]byte, error) {
	var size uintptr
	if err := e.check(Status(e.invokeWith(append(subject, 0, 0, 0), uintptr(unsafe.Pointer(&size))))); err != nil || size == 0 {
		return nil, err
	}
	value := make([]byte, size)
	return value, e.fill(subject, size, uintptr(unsafe.Pointer(&value[0])))
}

//go:uintptrescapes
func (e *entry) fill(subject []uintptr, size, value uintptr) error {
	return e.call(append(subject, size, value, 0)...)
}

// number is query for an unsigned integer, or for the first of a list of sizes.
func (e *entry) number(subject ...uintptr) (int, error) {
	value, err := e.query(subject...)
	var word uint64
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&word)), 8), value)
	return int(word), err
}

var loaderNames = map[string]string{
	"android": "libOpenCL.so", "darwin": "/System/Library/Frameworks/OpenCL.framework/OpenCL", "windows": "OpenCL.dll",
}
