package flashcore

import (
	"context"

	"github.com/flashcore-go/flashcore/internal/problem"
)

// NormOptions are the options of LayerNorm and RMSNorm. The zero value only normalises.
type NormOptions struct {
	// Weight multiplies each normalised row, and Bias is then added. Both are [D], in Float32 or the type of x.
	Weight, Bias Tensor
	// Epsilon is added to the mean square. The default is 1e-5.
	Epsilon Optional[float64]
	// Residual has the shape and type of x, and is added to it first.
	Residual Tensor
	// Sum, if given, receives x + Residual. It may be either of them.
	Sum Tensor

	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a CPU call, which then returns its error and leaves out partly written.
	Context context.Context
	// Kernel forces one of the CPU's kernel families, for tests and benchmarks.
	Kernel string
}

var normProblems recycler[problem.Norm]

// LayerNorm computes out = (s − mean(s)) / √(variance(s) + Epsilon) · Weight + Bias along the last axis,
// where s = x + Residual. x and out are [..., D], in one floating type and with any strides.
// out may be x or Residual. D is at most 2¹⁸.
func LayerNorm(out, x Tensor, options NormOptions) error {
	return options.run("LayerNorm", true, &out, &x)
}

// RMSNorm is LayerNorm without the mean: out = s / √(mean(s²) + Epsilon) · Weight + Bias.
func RMSNorm(out, x Tensor, options NormOptions) error {
	return options.run("RMSNorm", false, &out, &x)
}

func (o *NormOptions) run(name string, centred bool, out, x *Tensor) error {
	p := normProblems.get()
	defer normProblems.put(p)
	var b binder
	b.bind("x", &p.X, x)
	b.bind("out", &p.Out, out)
	b.bind("weight", &p.Weight, &o.Weight)
	b.bind("bias", &p.Bias, &o.Bias)
	b.bind("residual", &p.Residual, &o.Residual)
	if b.bind("sum", &p.Sum, &o.Sum); b.err != nil {
		return b.err
	}
	p.Call = problem.Call{Stream: o.Stream, Context: o.Context, Kernel: o.Kernel}
	p.Epsilon, p.Centred = o.Epsilon.Or(1e-5), centred
	if err := p.Check(); err != nil {
		return err
	}
	device, err := layersOf(&p.Out, name)
	if err != nil || p.Out.Len() == 0 {
		return err
	}
	return device.Norm(p)
}
