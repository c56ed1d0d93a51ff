package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/moby/sys/atomicwriter"
	"github.com/nlpodyssey/safetensors"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/outfile"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Output gathers tensors, and then replaces a file with them in one step.
type Output struct {
	path    string
	mode    fs.FileMode
	tensors map[string]stored
}

// NewOutput checks that path can be replaced and is none of the inputs. A file that exists keeps its permissions,
// and a new one is no more open than any input.
func NewOutput(path string, inputs ...string) (*Output, error) {
	path, mode, err := outfile.Check(path, inputs...)
	if err != nil {
		return nil, err
	}
	o := &Output{path: path, mode: mode, tensors: map[string]stored{}}
	// Closing a writer that has written nothing leaves the file alone.
	return o, o.write(func(io.Writer) error { return nil })
}

// Add returns a new CPU tensor of zeros, which Save will store under a name.
func (o *Output) Add(name string, dtype flashcore.DType, shape ...int) (flashcore.Tensor, error) {
	view, err := tensor.Layout(dtype, shape...)
	if err == nil {
		view.Buffer, err = cpu.Device.Allocate(view.Len() * dtype.Size())
	}
	if err != nil {
		return flashcore.Tensor{}, fmt.Errorf("%s: %w", name, err)
	}
	o.tensors[name] = stored{view}
	return flashcore.WrapBytes(view.HostBytes(), dtype, shape...), nil
}

// Save replaces the file. If it fails, an earlier file stays intact.
func (o *Output) Save() error {
	return o.write(func(w io.Writer) error { return safetensors.SerializeToWriter(o.tensors, nil, w) })
}

func (o *Output) write(fill func(io.Writer) error) error {
	w, err := atomicwriter.New(o.path, o.mode)
	if err == nil {
		err = errors.Join(fill(w), w.Close())
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", o.path, err)
	}
	return nil
}

// stored is a safetensors.View. The library's own refuses tensors with no axes.
type stored struct{ view tensor.View }

func (s stored) DType() safetensors.DType { return outfile.Types[s.view.DType] }
func (s stored) Data() []byte             { return s.view.HostBytes() }
func (s stored) DataLen() uint64          { return uint64(len(s.Data())) }

func (s stored) Shape() []uint64 {
	shape := make([]uint64, s.view.Rank)
	for axis := range shape {
		shape[axis] = uint64(s.view.Shape[axis])
	}
	return shape
}
