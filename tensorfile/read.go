// Package tensorfile reads and writes safetensors files as CPU tensors.
package tensorfile

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/edsrzf/mmap-go"
	"github.com/nlpodyssey/safetensors"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/outfile"
)

// File is a safetensors file mapped into memory. Its tensors are read-only, and valid until Close.
type File struct {
	path     string
	memory   mmap.MMap
	contents safetensors.SafeTensors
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

// Close unmaps the file.
func (f *File) Close() error { return f.memory.Unmap() }

// Names lists the tensors in alphabetical order.
func (f *File) Names() []string { return slices.Sorted(slices.Values(f.contents.Names())) }

// Tensor views a tensor without copying it.
func (f *File) Tensor(name string) (flashcore.Tensor, error) {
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
			t := flashcore.WrapBytes(view.Data(), dtype, shape...)
			if t.Err() != nil {
				return t, fmt.Errorf("%s in %s: %w", name, f.path, t.Err())
			}
			return t, nil
		}
	}
	return flashcore.Tensor{}, fmt.Errorf("%s in %s is %v; F16, BF16, F32, F64, BOOL, I32 or I64 is needed", name, f.path, view.DType())
}
