// Package tensorfile reads and writes safetensors files as CPU tensors.
package tensorfile

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/nlpodyssey/safetensors"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/outfile"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// File is a safetensors file mapped into memory. Its tensors are read-only.
type File struct {
	path     string
	memory   mmap.MMap
	contents safetensors.SafeTensors

	guard sync.Mutex
	lent  []*tensor.Buffer
}

// Open maps a file and checks that its header agrees with its length.
func Open(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, fmt.Errorf("%s is empty or not a regular file; a safetensors file is needed", path)
	}
	f := &File{path: path}
	if f.memory, err = mmap.Map(source, mmap.RDONLY, 0); err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	if f.contents, err = safetensors.Deserialize(f.memory); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is truncated, damaged, not in the safetensors format or of an unknown element type: %w", path, err), f.Close())
	}
	return f, nil
}

// Close closes the file's tensors, which no call may still be using, and unmaps it. Closing twice does nothing.
func (f *File) Close() error {
	f.guard.Lock()
	defer f.guard.Unlock()
	if f.memory == nil {
		return nil
	}
	for _, buffer := range f.lent {
		_ = buffer.Close() // it has no storage to release
	}
	return f.memory.Unmap()
}

// Names lists the tensors in alphabetical order.
func (f *File) Names() []string { return slices.Sorted(slices.Values(f.contents.Names())) }

// Tensor views a tensor without copying it.
func (f *File) Tensor(name string) (flashcore.Tensor, error) {
	f.guard.Lock()
	defer f.guard.Unlock()
	if f.memory == nil {
		return flashcore.Tensor{}, fault.New(fault.ErrClosed, "%s was closed; an open file is needed", f.path)
	}
	view, found := f.contents.Tensor(name)
	if !found {
		names := f.Names()
		if len(names) > 8 {
			names = append(names[:8], "…")
		}
		return flashcore.Tensor{}, fmt.Errorf("%s has no tensor named %q, only %q", f.path, name, names)
	}
	shape := make([]int, len(view.Shape()))
	for axis, length := range view.Shape() {
		shape[axis] = int(min(length, math.MaxInt))
	}
	for dtype, stored := range outfile.Types {
		if stored == view.DType() {
			t, err := f.lend(view.Data(), dtype, shape)
			if err != nil {
				err = fmt.Errorf("%s in %s: %w", name, f.path, err)
			}
			return t, err
		}
	}
	return flashcore.Tensor{}, fmt.Errorf("%s in %s is %v; F16, BF16, F32, F64, BOOL, I32 or I64 is needed", name, f.path, view.DType())
}

func (f *File) lend(data []byte, dtype flashcore.DType, shape []int) (flashcore.Tensor, error) {
	if t := flashcore.WrapBytes(data, dtype, shape...); t.Err() != nil {
		return t, t.Err()
	}
	view, err := tensor.Layout(dtype, shape...)
	view.Buffer = cpu.Device.Wrap(unsafe.Pointer(unsafe.SliceData(data)), len(data))
	view.Buffer.ReadOnly, f.lent = true, append(f.lent, view.Buffer)
	return backend.Public.Tensor(view, err).(flashcore.Tensor), err
}
