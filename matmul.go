package flashcore

import (
	"context"
	"errors"

	"github.com/flashcore-go/flashcore/internal/problem"
)

// MatMulOptions are the options of MatMul. The zero value is the plain product.
type MatMulOptions struct {
	// Alpha is any finite factor for a·b. The default is 1.
	Alpha Optional[float64]
	// Beta is any finite factor for the old contents of out. With 0 they are not read, and may be NaN.
	Beta float64
	// Bias is [N], in Float32 or the type of a or b, and is added to every row.
	Bias Tensor
	// Activation, if not zero, is applied to the whole sum before it is rounded. OpenCL has none.
	Activation Activation

	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a CPU call, which then returns its error and leaves out partly written.
	Context context.Context
	// Kernel forces one of DeviceInfo's kernel families or baselines, for tests and benchmarks.
	Kernel string
}

var matMulProblems recycler[problem.MatMul]

// MatMul computes out = Alpha·a·b + Beta·out + Bias.
//
// a is [..., M, K], b is [..., K, N] and out is [..., M, N], with any strides, so a transposed operand is just a view.
// As in NumPy, the leading axes of a and b broadcast, and a vector stands for one row of a or one column of b,
// an axis that out then lacks. All have one floating type, except that Float32 may multiply a b of half precision.
// On a GPU the call is queued, and reading out waits for it.
func MatMul(out, a, b Tensor, options MatMulOptions) error {
	p := matMulProblems.get()
	defer matMulProblems.put(p)
	if err := options.describe(p, &out, &a, &b); err != nil || p.Empty() {
		return err
	}
	return multiply(p)
}

func multiply(p *problem.MatMul) error {
	applyTuning(p, &p.Call, &p.Out)
	return p.Each(backendOf(&p.Out).MatMul)
}

// MatMulShape is the shape that MatMul needs out to have.
func MatMulShape(a, b Tensor) ([]int, error) {
	var p problem.MatMul
	var bound binder
	bound.bind("a", &p.A, &a)
	if bound.bind("b", &p.B, &b); bound.err != nil {
		return nil, bound.err
	}
	return p.ResultShape()
}

// errDescribed ends a walk over the parts of a product, which are all alike.
var errDescribed = errors.New("described")

// DescribeMatMul says which kernel MatMul would run for the same arguments, without running it.
func DescribeMatMul(out, a, b Tensor, options MatMulOptions) (KernelInfo, error) {
	var p problem.MatMul
	if err := options.describe(&p, &out, &a, &b); err != nil {
		return KernelInfo{}, err
	}
	return describeProduct(&p)
}

func describeProduct(p *problem.MatMul) (kernel KernelInfo, err error) {
	if p.Empty() {
		return KernelInfo{}, nil
	}
	applyTuning(p, &p.Call, &p.Out)
	_ = p.Each(func(part *problem.MatMul) error {
		kernel, err = backendOf(&part.Out).DescribeMatMul(part)
		return errDescribed
	})
	return kernel, err
}

func (o *MatMulOptions) describe(p *problem.MatMul, out, left, right *Tensor) error {
	var b binder
	b.bind("a", &p.A, left)
	b.bind("b", &p.B, right)
	b.bind("out", &p.Out, out)
	b.bind("bias", &p.Bias, &o.Bias)
	if b.err != nil {
		return b.err
	}
	p.Call = problem.Call{Stream: o.Stream, Context: o.Context, Kernel: o.Kernel}
	p.Alpha, p.Beta, p.Activation = o.Alpha.Or(1), o.Beta, o.Activation
	err := p.Check()
	if err == nil && p.Activation != 0 {
		_, err = layersOf(&p.Out, p.Activation.String())
	}
	return err
}
