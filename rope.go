package flashcore

import (
	"context"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/rotary"
)

// RoPEScaling is a Hugging Face rope_scaling dictionary, with its meaning. Decode it from a model's JSON, or fill
// in Type (linear, dynamic, llama3, yarn or longrope), Factor and the other fields that docs/rope.md lists.
// The lengths that some types need are never guessed.
type RoPEScaling = rotary.Scaling

// RoPEOptions are the options of RoPE. The zero value is Llama's embedding, from position 0.
//
// Pair i of the first RotaryDim elements of a token turns by its position times Base^(−2i/RotaryDim).
// The angles have float64 accuracy in every type, and there is no last position.
type RoPEOptions struct {
	// Offset is the position of the first token.
	Offset int
	// Positions broadcasts to [B, S], is Int32 or Int64, and gives each token's position instead.
	Positions Tensor
	// Base is 10000 by default.
	Base float64
	// Interleaved pairs elements 2i and 2i+1, rather than i and i + RotaryDim/2.
	Interleaved bool
	// RotaryDim is even, and D by default. The elements after it pass through.
	RotaryDim int
	// Scaling, if not nil, changes the frequencies for a longer context.
	Scaling *RoPEScaling
	// Cos and Sin are [positions, RotaryDim/2], in Float32 or the type of x, and replace Base and Scaling.
	// A position outside them is an error, which on a GPU the next wait may return.
	Cos, Sin Tensor
	// Inverse applies the transposed map, which is the backward pass.
	Inverse bool

	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a CPU call, which then returns its error and leaves out partly written.
	Context context.Context
	// Kernel forces one of the CPU's kernel families, for tests and benchmarks.
	Kernel string
}

var ropeProblems recycler[problem.RoPE]

// RoPE applies rotary position embedding. x and out are [B, H, S, D], in one floating type and with any strides,
// and out may be x. D is at most 1024.
func RoPE(out, x Tensor, options RoPEOptions) error {
	p := ropeProblems.get()
	defer ropeProblems.put(p)
	var b binder
	b.bind("x", &p.X, &x)
	b.bind("out", &p.Out, &out)
	return options.run(p, &b)
}

// RoPEQK is RoPE for queries [B, H, S, D] and keys [B, Hk, S, D] at once, which share the work on the angles.
func RoPEQK(qOut, kOut, q, k Tensor, options RoPEOptions) error {
	p := ropeProblems.get()
	defer ropeProblems.put(p)
	var b binder
	b.bind("q", &p.X, &q)
	b.bind("k", &p.K, &k)
	b.bind("q_out", &p.Out, &qOut)
	b.bind("k_out", &p.KOut, &kOut)
	p.Paired = true
	return options.run(p, &b)
}

func (o *RoPEOptions) run(p *problem.RoPE, b *binder) error {
	if o.describe(&p.Call, &p.Rotation, b); b.err != nil {
		return b.err
	}
	if err := p.Check(); err != nil || p.Empty() {
		return err
	}
	applyTuning(p, &p.Call, &p.X)
	return backendOf(&p.X).RoPE(p)
}

func (o *RoPEOptions) describe(call *problem.Call, r *problem.Rotation, b *binder) {
	*call = problem.Call{Stream: o.Stream, Context: o.Context, Kernel: o.Kernel}
	b.bind("positions", &r.Positions, &o.Positions)
	b.bind("cos", &r.Cos, &o.Cos)
	b.bind("sin", &r.Sin, &o.Sin)
	r.Offset, r.Base, r.Dim, r.Interleaved, r.Inverse = o.Offset, o.Base, o.RotaryDim, o.Interleaved, o.Inverse
	if r.Scaled = o.Scaling != nil; r.Scaled {
		r.Scaling = *o.Scaling
	}
}
