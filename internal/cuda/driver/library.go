// Package driver calls the CUDA driver API without cgo. Names, constants and layouts follow cuda.h.
package driver

import (
	"runtime"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/flashcore-go/flashcore/internal/dynlib"
	"github.com/flashcore-go/flashcore/internal/fault"
)

// Library is the driver's binary interface, which tests replace with a stand-in.
type Library interface {
	// Call calls an entry point with integer and pointer arguments.
	Call(entry Entry, arguments []uintptr) Status
	// Callback returns a C function pointer, valid for ever, that takes one pointer.
	Callback(f func(uintptr)) uintptr
}

// MinVersion is CUDA 12.0, the first whose driver compiles PTX 8.0.
const MinVersion = 12000

const needDriver = "an NVIDIA driver for CUDA 12.0 or newer (release 525 or later) is needed"

type system struct{ addresses [len(symbols)]uintptr }

// System loads the machine's driver, once.
var System = sync.OnceValues(func() (Library, error) {
	if runtime.GOOS == "darwin" {
		return nil, fault.New(fault.ErrUnavailable, "CUDA does not run on macOS; Linux or Windows with an NVIDIA GPU is needed")
	}
	name := "libcuda.so.1"
	if runtime.GOOS == "windows" {
		name = "nvcuda.dll"
	}
	find, err := dynlib.OpenDriver(name)
	if err != nil {
		return nil, fault.New(fault.ErrUnavailable, "the CUDA driver did not load (%v); %s", err, needDriver)
	}
	var s system
	for entry, symbol := range symbols {
		if s.addresses[entry], err = find(symbol); err != nil {
			return nil, fault.New(fault.ErrUnavailable, "the CUDA driver is too old to have %s; %s", symbol, needDriver)
		}
	}
	return &s, nil
})

func (s *system) Call(entry Entry, arguments []uintptr) Status {
	status, _, _ := purego.SyscallN(s.addresses[entry], arguments...)
	return Status(status)
}

func (s *system) Callback(f func(uintptr)) uintptr {
	return purego.NewCallback(func(argument uintptr) uintptr {
		f(argument)
		return 0
	})
}
