package opencl_test

import (
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/dynlib"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/skip"
)

func TestImageIsRefused(t *testing.T) {
	const readWrite, rgba, float = 1, 0x10b5, 0x10de
	o := newOwner(t)
	find, err := dynlib.OpenDriver("libOpenCL.so.1")
	must(t, err)
	create, err := find("clCreateImage2D")
	must(t, err)
	image, _, _ := purego.SyscallN(create, uintptr(o.context), readWrite, uintptr(unsafe.Pointer(&[2]uint32{rgba, float})), 4, 4, 0, 0, 0)
	if image == 0 {
		skip.Hardware(t, "the device has no images")
	}
	wantError(t, o.Wrap(image, flashcore.Float32).Err(), flashcore.ErrInvalid, "an image")
	must(t, driver.Mem(image).Release())
}
