package flashcore

import (
	"context"
	"errors"

	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Weights is a copy of the right operand of MatMul, laid out as its device likes best.
// It is a small value, and is safe to use from many goroutines.
type Weights struct {
	b      Tensor // on the CPU only its shape, type and buffer have their usual meaning
	input  DType
	kernel string // the CPU kernel family whose layout it has
}

// PackOptions are the options of Pack.
type PackOptions struct {
	// Input is the type of the a that the weights will meet: that of b, which is the default, or Float32 for a b of half precision.
	Input DType

	// Context, if not nil, can cancel a CPU call.
	Context context.Context
	// Kernel forces one of DeviceInfo's kernel families on the products, for tests and benchmarks.
	Kernel string
}

// Pack copies b, which is [K, N], for use in many products. The copy keeps b's type and device, and b may then be closed.
// The [N, K] weight of a linear layer is passed as weight.Transpose(0, 1).
func Pack(b Tensor, options PackOptions) (w Weights, err error) {
	p := problem.Pack{Call: problem.Call{Context: options.Context, Kernel: options.Kernel}, Input: options.Input}
	var bound binder
	if bound.bind("b", &p.B, &b); bound.err != nil {
		return Weights{}, bound.err
	}
	if err := p.Check(); err != nil {
		return Weights{}, err
	}
	w.input, w.kernel = p.Input, p.Kernel
	switch {
	case b.Device() == CPU:
		if w.b.view, err = tensor.Layout(b.DType(), b.Shape()...); err == nil {
			w.b.view.Buffer, w.kernel, err = cpu.Device.Pack(&p)
		}
	case p.B.Strides[0] == 1:
		w.b, err = b.Transpose(0, 1).To(b.Device())
		w.b = w.b.Transpose(0, 1)
	default:
		w.b, err = b.To(b.Device())
	}
	if err != nil {
		return Weights{}, err
	}
	return w, nil
}

// MatMul is the function MatMul, with the weights as b.
func (w Weights) MatMul(out, a Tensor, options MatMulOptions) error {
	p := matMulProblems.get()
	defer matMulProblems.put(p)
	if err := w.describe(p, &out, &a, &options); err != nil || p.Empty() {
		return err
	}
	return multiply(p)
}

// Describe says which kernel the method MatMul would run for the same arguments, without running it.
func (w Weights) Describe(out, a Tensor, options MatMulOptions) (KernelInfo, error) {
	var p problem.MatMul
	if err := w.describe(&p, &out, &a, &options); err != nil {
		return KernelInfo{}, err
	}
	return describeProduct(&p)
}

func (w *Weights) describe(p *problem.MatMul, out, a *Tensor, options *MatMulOptions) error {
	var wrongType, wrongKernel error
	if w.b.view.Present() && a.view.Present() && a.DType() != w.input {
		wrongType = fault.New(fault.ErrType, "a is %v, but the weights were packed for %v; PackOptions.Input must be the type of a", a.DType(), w.input)
	}
	if options.Kernel != "" && options.Kernel != w.kernel {
		wrongKernel = fault.Invalid("kernel is %q; packed weights take their kernel from PackOptions", options.Kernel)
	}
	if err := errors.Join(wrongType, wrongKernel); err != nil {
		return err
	}
	options.Kernel = w.kernel
	err := options.describe(p, out, a, &w.b)
	p.Packed = w.b.Device() == CPU
	return err
}

// Shape is [K, N].
func (w Weights) Shape() []int { return w.b.Shape() }

// Close frees the weights once queued work has finished with them. Later use is an error.
func (w Weights) Close() error { return w.b.Close() }
