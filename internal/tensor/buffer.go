package tensor

import (
	"sync/atomic"
	"unsafe"
)

// Owner is the device that a buffer lives on.
type Owner interface{ Name() string }

// Home is the device whose memory and streams an owner uses, which for most is the owner itself.
func Home(o Owner) Owner {
	if guest, shares := o.(interface{ Home() Owner }); shares {
		return guest.Home()
	}
	return o
}

// Storage is a back end's record of memory that it allocated.
type Storage interface {
	// Release frees the memory once the work queued on it has ended.
	Release() error
}

// Buffer is a run of bytes on one device, shared by all its views.
type Buffer struct {
	Owner Owner
	// Host is the first byte of CPU memory, and keeps it from the collector. It is nil on other devices.
	Host unsafe.Pointer
	// Address is the first byte in the owner's address space. Buffers that wrap the same memory agree on it.
	Address uint64
	Bytes   int
	// Storage is nil for Go's memory and for foreign memory, which are never freed here.
	Storage Storage
	// ReadOnly marks memory where a write would end the process.
	ReadOnly bool

	closed atomic.Bool
}

// SharesMemory reports whether one kernel can reach both buffers.
func (b *Buffer) SharesMemory(other *Buffer) bool {
	return b.Owner == other.Owner || Home(b.Owner) == Home(other.Owner)
}

// Closed reports whether Close was called.
func (b *Buffer) Closed() bool { return b.closed.Load() }

// Close releases the storage. Later calls do nothing.
func (b *Buffer) Close() error {
	if b.closed.Swap(true) || b.Storage == nil {
		return nil
	}
	return b.Storage.Release()
}
