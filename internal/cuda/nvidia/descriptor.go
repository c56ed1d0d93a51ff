package nvidia

import (
	"slices"
	"unsafe"
)

// descriptor is a cudnnBackendDescriptor_t.
type descriptor uintptr

// attribute is one or more values of a cuDNN type.
type attribute struct {
	name, kind, count uintptr
	values            unsafe.Pointer
}

func attributeOf[T any](name, kind uintptr, values ...T) attribute {
	return attribute{name, kind, uintptr(len(values)), unsafe.Pointer(unsafe.SliceData(values))}
}

func links(name uintptr, to ...descriptor) attribute {
	return attributeOf(name, cudnnTypeBackendDescriptor, to...)
}

func integers(name uintptr, values ...int64) attribute {
	return attributeOf(name, cudnnTypeInt64, values...)
}

func dataType(name uintptr, value int32) attribute {
	return attributeOf(name, cudnnTypeDataType, value)
}

// descriptors makes descriptors, and destroys them together.
type descriptors struct {
	sequence
	made []descriptor
}

func (d *descriptors) create(kind uintptr) (made descriptor) {
	if d.call(&d.createDescriptor, kind, uintptr(unsafe.Pointer(&made))); d.err == nil {
		d.made = append(d.made, made)
	}
	return made
}

// finished makes a descriptor with its attributes.
func (d *descriptors) finished(kind uintptr, attributes ...attribute) descriptor {
	made := d.create(kind)
	for _, a := range attributes {
		d.call(&d.setAttribute, uintptr(made), a.name, a.kind, a.count, uintptr(a.values))
	}
	d.call(&d.finalize, uintptr(made))
	return made
}

// read fills an attribute's values, and returns how many there are.
func (d *descriptors) read(from descriptor, a attribute) int {
	var count int64
	d.call(&d.getAttribute, uintptr(from), a.name, a.kind, a.count, uintptr(unsafe.Pointer(&count)), uintptr(a.values))
	return min(int(count), int(a.count))
}

func (d *descriptors) destroy() {
	for _, made := range slices.Backward(d.made) {
		d.destroyDescriptor.value(uintptr(made))
	}
	d.made = nil
}
