package flashcore

import (
	"context"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// GatherOptions are the options of Gather.
type GatherOptions struct {
	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a CPU call, which then returns its error and leaves out partly written.
	Context context.Context
}

var gatherProblems recycler[problem.Gather]

// Gather looks up rows, as an embedding layer does: out[..., :] = table[indices[...], :].
//
// table is [count, D], indices is Int32 or Int64, and out has the shape of indices and then D. Like Copy, it converts
// between floating types. An index outside the table is an error, which on a GPU the next wait returns.
func Gather(out, table, indices Tensor, options GatherOptions) error {
	p := gatherProblems.get()
	defer gatherProblems.put(p)
	var b binder
	b.bind("table", &p.Table, &table)
	b.bind("indices", &p.Indices, &indices)
	if b.bind("out", &p.Out, &out); b.err != nil {
		return b.err
	}
	p.Call = problem.Call{Stream: options.Stream, Context: options.Context}
	if err := p.Check(); err != nil {
		return err
	}
	device, err := layersOf(&p.Out, "Gather")
	if err != nil || p.Out.Len() == 0 {
		return err
	}
	return device.Gather(p)
}

func layersOf(v *tensor.View, operation string) (backend.Layers, error) {
	device, has := backendOf(v).(backend.Layers)
	if !has {
		return nil, fault.New(fault.ErrUnsupported, "%s has no %s; the CPU or a cuda device is needed", v.Buffer.Owner.Name(), operation)
	}
	return device, nil
}
