package cpu

import (
	"sync"
	"unsafe"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/edsrzf/mmap-go"

	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// largeBytes is the size from which asking the system costs little beside the allocation itself.
	largeBytes = 16 << 20
	// arenaBytes is what Go may map on top of an allocation, to round and align it.
	arenaBytes = 128 << 20
)

// memoryBytes is the memory of the container, or else of the machine, or 0 if that is unknown.
var memoryBytes = sync.OnceValue(func() int {
	bytes, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	return int(bytes)
})

// holds refuses an allocation that would end the program: Go cannot recover from a failed one.
func holds(bytes float64) error {
	if bytes < largeBytes {
		return nil
	}
	if all := memoryBytes(); all > 0 && bytes > float64(all) {
		return fault.New(fault.ErrOutOfMemory, "%.0f bytes are needed, but this machine has %d", bytes, all)
	}
	probe, err := mmap.MapRegion(nil, int(min(bytes, tensor.MaxElements))+arenaBytes, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return fault.New(fault.ErrOutOfMemory, "%.0f bytes are needed, which the system refuses: %v", bytes, err)
	}
	_ = probe.Unmap() // nothing was written
	return nil
}

// nothing stands for the memory of an empty buffer, since a nil Host means another device.
var nothing uint64

// Wrap describes Go's memory as a buffer.
func (d *device) Wrap(memory unsafe.Pointer, bytes int) *tensor.Buffer {
	if bytes == 0 {
		memory = unsafe.Pointer(&nothing)
	}
	return &tensor.Buffer{Owner: d, Host: memory, Address: uint64(uintptr(memory)), Bytes: bytes}
}

func (d *device) Foreign(address uintptr, bytes int) (*tensor.Buffer, error) {
	if address == 0 && bytes > 0 {
		return nil, fault.Invalid("address is null; memory of %d bytes is needed", bytes)
	}
	return d.Wrap(*(*unsafe.Pointer)(unsafe.Pointer(&address)), bytes), nil
}

func (d *device) Allocate(bytes int) (*tensor.Buffer, error) {
	if err := holds(float64(bytes)); err != nil {
		return nil, err
	}
	return d.Wrap(unsafe.Pointer(unsafe.SliceData(pool.Aligned(bytes))), bytes), nil
}
