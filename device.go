package flashcore

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Device is a processor with its memory. The zero Device is the CPU. Devices compare with ==.
type Device struct{ accelerator backend.Device }

// CPU is the processor that runs the program.
var CPU Device

// DeviceInfo describes a device's hardware and the kernel families that it runs.
type DeviceInfo = backend.Info

// Stream is a queue of work on a GPU, such as a *cuda.Stream. Operations that name none use the device's own.
type Stream = problem.Stream

// Open returns the device named "cpu", "cuda[:N]", "opencl[:N]" or "cudnn[:N]". For "auto" it returns a CUDA GPU,
// else an OpenCL GPU, else the CPU.
// Naming a device that is missing is an error that says what to install.
func Open(name string) (Device, error) {
	switch name {
	case "cpu":
		return CPU, nil
	case "auto":
		return Device{backend.Best()}, nil
	}
	accelerator, err := backend.Open(name)
	return Device{accelerator}, err
}

// Devices opens every device present, the CPU first. For each kind or device that it could not open,
// missing has an error that says why.
func Devices() (devices []Device, missing []error) {
	devices = []Device{CPU}
	for _, kind := range backend.Kinds {
		count, err := backend.Count(kind)
		if err != nil {
			missing = append(missing, err)
		}
		for index := range count {
			if device, err := Open(fmt.Sprintf("%s:%d", kind, index)); err != nil {
				missing = append(missing, err)
			} else {
				devices = append(devices, device)
			}
		}
	}
	return devices, missing
}

func (d Device) backend() backend.Device {
	if d.accelerator == nil {
		return cpu.Device
	}
	return d.accelerator
}

func backendOf(v *tensor.View) backend.Device { return v.Buffer.Owner.(backend.Device) }

func init() {
	backend.Public.Device = func(d backend.Device) any { return Device{d} }
	backend.Public.Tensor = func(view tensor.View, err error) any { return tensorOrError(view, err) }
}

// String is the device's name, which Open accepts.
func (d Device) String() string { return d.backend().Name() }

// Info describes the device.
func (d Device) Info() DeviceInfo { return d.backend().Info() }

// Wait blocks until the work on the device's own stream has ended, and returns the first error that it met.
func (d Device) Wait() error { return d.backend().Wait() }

// New allocates a contiguous tensor of zeros. Close frees it; on the CPU the collector does so too.
func (d Device) New(dtype DType, shape ...int) (Tensor, error) {
	view, err := tensor.Layout(dtype, shape...)
	if err == nil {
		view.Buffer, err = d.backend().Allocate(view.Len() * dtype.Size())
	}
	return tensorOrError(view, err), err
}

// Foreign views memory on the device that Go's collector does not manage and that someone else allocated.
// The address is that of the first element, and strides count elements; nil means contiguous.
// The memory is never freed here, and must outlive the work queued on it.
func (d Device) Foreign(address uintptr, dtype DType, shape, strides []int) (t Tensor) {
	view := &t.view // filled in place, since Python pays for this on every call
	err := view.Lay(dtype, shape, strides)
	if err == nil && d.accelerator != nil && address%uintptr(dtype.Size()) != 0 {
		err = misaligned(address, dtype)
	}
	if err == nil && address == 0 && view.Len() > 0 {
		err = fault.Invalid("address is 0; that of the first of %d elements is needed", view.Len())
	}
	if err == nil {
		low, high := view.Span()
		view.Offset = -low
		view.Buffer, err = d.backend().Foreign(address-uintptr(-low), high-low)
	}
	if err != nil {
		return Tensor{err: err}
	}
	return t
}

// SetThreads limits the threads that CPU operations use, all callers together, and returns the previous limit.
// Zero, the default, means GOMAXPROCS, which is never exceeded. Results do not depend on it.
func SetThreads(threads int) int { return cpu.SetThreads(max(threads, 0)) }
