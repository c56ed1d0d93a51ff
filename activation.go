package flashcore

import (
	"context"

	"github.com/flashcore-go/flashcore/internal/problem"
)

// Activation is a function of one element, for Activate and MatMul.
type Activation = problem.Activation

const (
	// GELU is x·Φ(x), with the normal distribution itself and not its tanh approximation.
	GELU = problem.GELU
	// SiLU is x/(1 + e⁻ˣ).
	SiLU = problem.SiLU
)

// ActivateOptions are the options of Activate.
type ActivateOptions struct {
	// Gate has the shape and type of x, and multiplies the result, as in SwiGLU and GEGLU.
	Gate Tensor

	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a CPU call, which then returns its error and leaves out partly written.
	Context context.Context
	// Kernel forces one of the CPU's kernel families, for tests and benchmarks.
	Kernel string
}

var activateProblems recycler[problem.Activate]

// Activate computes out = activation(x)·Gate for each element. x and out have one shape and floating type,
// and any strides. out may be x or Gate.
func Activate(out, x Tensor, activation Activation, options ActivateOptions) error {
	p := activateProblems.get()
	defer activateProblems.put(p)
	var b binder
	b.bind("x", &p.X, &x)
	b.bind("out", &p.Out, &out)
	if b.bind("gate", &p.Gate, &options.Gate); b.err != nil {
		return b.err
	}
	p.Call, p.Activation = problem.Call{Stream: options.Stream, Context: options.Context, Kernel: options.Kernel}, activation
	if err := p.Check(); err != nil {
		return err
	}
	device, err := layersOf(&p.Out, activation.String())
	if err != nil || p.Out.Len() == 0 {
		return err
	}
	return device.Activate(p)
}
