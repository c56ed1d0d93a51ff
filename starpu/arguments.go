package starpu

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

// argument is a tensor of a call, with the name that errors give it.
type argument struct {
	name     string
	tensor   *Tensor
	mode     engine.Mode
	optional bool
}

func input(name string, t *Tensor) argument  { return argument{name, t, engine.Read, false} }
func output(name string, t *Tensor) argument { return argument{name, t, engine.Write, false} }

func optional(a argument) argument {
	a.optional = true
	return a
}

func checkArguments(arguments ...argument) error {
	for i, a := range arguments {
		switch {
		case a.tensor == nil && a.optional:
			continue
		case a.tensor == nil || a.tensor.cluster == nil:
			return fault.Invalid("%s is missing; a tensor from Cluster.New is needed", a.name)
		case a.tensor.closed:
			return fault.New(fault.ErrClosed, "%s was closed; an open tensor is needed", a.name)
		case a.mode&engine.Read != 0 && !a.tensor.written:
			return fault.Invalid("%s has not been written; Load, Fill or an operation must do so first", a.name)
		}
		for _, other := range arguments[:i] {
			if other.tensor == a.tensor && (a.mode|other.mode)&engine.Write != 0 {
				return fault.Invalid("%s is %s; an output needs a tensor of its own", a.name, other.name)
			}
		}
	}
	return nil
}

// tiledAs checks that the first so many axes of the tensors given are cut as those of another.
func tiledAs(model argument, axes int, others ...argument) error {
	for _, a := range others {
		if want := model.tensor.tile[:axes]; a.tensor != nil && !slices.Equal(a.tensor.tile[:axes], want) {
			return fault.Invalid("%s has tiles of %v; tiles that start with %v, as those of %s do, are needed", a.name, a.tensor.tile, want, model.name)
		}
	}
	return nil
}

// wholeRows checks that the last axis of the tensors given is not cut.
func wholeRows(arguments ...argument) error {
	for _, a := range arguments {
		if t := a.tensor; t != nil && t.counts[len(t.shape)-1] > 1 {
			return fault.Invalid("%s has shape %v and tiles of %v; tiles that hold the whole last axis are needed", a.name, t.shape, t.tile)
		}
	}
	return nil
}

// outline has the tensor's type and shape but no elements, so that the library's own checks can judge a whole problem.
func (t *Tensor) outline() (view tensor.View) {
	if t != nil {
		view, _ = tensor.Layout(t.dtype, t.shape...) // New has accepted them
		view.Buffer = cpu.Device.Wrap(unsafe.Pointer(t), 0)
	}
	return view
}

// hostViews gives the library's checks the small tensors that every rank has whole. It keeps its first error.
type hostViews struct{ err error }

func (h *hostViews) of(name string, t flashcore.Tensor) (view tensor.View) {
	switch {
	case h.err != nil || t.IsZero():
	case t.Err() != nil:
		h.err = t.Err()
	case t.Device() != flashcore.CPU:
		h.err = fault.Invalid("%s is on %v; a CPU tensor is needed", name, t.Device())
	default:
		if t, h.err = t.To(flashcore.CPU); h.err == nil {
			view, _ = tensor.Layout(t.DType(), t.Shape()...)
			view.Buffer, h.err = cpu.Device.Foreign(t.Address(), t.Len()*t.DType().Size())
			runtime.KeepAlive(t)
		}
	}
	return view
}
