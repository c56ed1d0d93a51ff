package flashcore

import (
	"context"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// AttentionOptions are the options of Attention. The zero value is plain attention, and options combine freely
// unless they say otherwise. Tensors must be on the device of q.
//
// Batch entry b has Lq queries and L keys. Query i stands at position p = QOffset + i, and its score for key j is
// Scale·q·k, then capped, then lowered by its ALiBi slope times |p−j|, then raised by a floating mask.
type AttentionOptions struct {
	// Scale is any finite factor for q·k. The default is 1/√D.
	Scale Optional[float64]
	// Causal hides the keys after a query's position.
	Causal bool
	// QOffset is the position of the first query. The default is L − Lq, which is what a KV cache needs.
	QOffset Optional[int]
	// Window hides the keys too far from a query's position.
	Window Window
	// Softcap, if not zero, replaces each score s by Softcap·tanh(s/Softcap).
	Softcap float64
	// Mask broadcasts to [B, H, Sq, Sk]. A Bool mask hides keys where it is false. One in Float32 or the type of q
	// is added to the scores, and hides keys only where it is −inf. Packed batches take no mask.
	Mask Tensor
	// ALiBiSlopes is [H], in Float32 or the type of q.
	ALiBiSlopes Tensor
	// Sinks is [H], in Float32 or the type of q: one more score in each softmax, with a value of zero.
	Sinks Tensor

	// QLengths and KVLengths are [B], Int32 or Int64, and give Lq and L for a batch padded on the right.
	// What lies past them has no effect, and queries past Lq give zeros.
	QLengths, KVLengths Tensor
	// CumulativeQ is [B+1], Int32 or Int64, from 0 up. With it q is [tokens, H, D], out [tokens, H, Dv] and
	// LSE [tokens, H], and entry b has tokens CumulativeQ[b] to CumulativeQ[b+1]−1. Tokens past the last give zeros.
	CumulativeQ Tensor
	// CumulativeKV does the same for k and v, which are then [tokens, Hkv, D or Dv].
	CumulativeKV Tensor
	// BlockTable is [B, pages], Int32 or Int64. With it k and v are [count, page size, Hkv, D or Dv], and key j of
	// entry b is in page BlockTable[b, j / page size]. Entries past KVLengths may hold anything.
	BlockTable Tensor

	// LSE, if given, receives the natural log of each softmax's denominator. It is [B, H, Sq], in Float32,
	// or Float64 for Float64 inputs.
	LSE Tensor
	// Saved, if given, receives what AttentionBackward needs of each softmax: two numbers whose sum is the LSE.
	// It is [B, H, Sq, 2], in the type of LSE.
	Saved Tensor
	// Dropout, if its Probability is not zero, drops softmax weights at random. LSE is that from before dropout.
	Dropout Dropout

	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a CPU call, which then returns its error and leaves out partly written.
	Context context.Context
	// Kernel forces one of DeviceInfo's kernel families or baselines, for tests and benchmarks.
	Kernel string
}

// Window lets a query at position p see only keys p−Left to p+Right. A side that is unset is open.
type Window struct{ Left, Right Optional[int] }

// KernelInfo describes the code that a problem runs on.
type KernelInfo = backend.Kernel

var attentionProblems recycler[problem.Attention]

// Attention computes out = softmax(q·kᵀ/√D)·v without storing the scores.
//
// q is [B, H, Sq, D], k is [B, Hkv, Sk, D], v is [B, Hkv, Sk, Dv] and out is [B, H, Sq, Dv], in one floating type
// and with any strides. Hkv divides H, and head h uses KV head h/(H/Hkv). D and Dv are at most 1024.
// A query that sees no key gives zeros. On a GPU the call is queued, and reading out waits for it.
func Attention(out, q, k, v Tensor, options AttentionOptions) error {
	p := attentionProblems.get()
	defer attentionProblems.put(p)
	if err := options.describe(p, &out, &q, &k, &v); err != nil || p.Empty() {
		return err
	}
	return backendOf(&p.Q).Attention(p)
}

// DescribeAttention says which kernel Attention would run for the same arguments, without running it.
func DescribeAttention(out, q, k, v Tensor, options AttentionOptions) (KernelInfo, error) {
	var p problem.Attention
	if err := options.describe(&p, &out, &q, &k, &v); err != nil || p.Empty() {
		return KernelInfo{}, err
	}
	return backendOf(&p.Q).DescribeAttention(&p)
}

func (o *AttentionOptions) describe(p *problem.Attention, out, q, k, v *Tensor) error {
	var b binder
	if o.bind(&b, p, out, q, k, v); b.err != nil {
		return b.err
	}
	err := p.Check()
	if err == nil && p.Trains() {
		_, err = trainerOf(&p.Q)
	}
	if err == nil && !p.Empty() {
		applyTuning(p, &p.Call, &p.Q)
	}
	return err
}

func (o *AttentionOptions) bind(b *binder, p *problem.Attention, out, q, k, v *Tensor) {
	b.bind("q", &p.Q, q)
	b.bind("k", &p.K, k)
	b.bind("v", &p.V, v)
	b.bind("out", &p.Out, out)
	b.bind("lse", &p.LSE, &o.LSE)
	b.bind("mask", &p.Mask, &o.Mask)
	b.bind("alibi_slopes", &p.Slopes, &o.ALiBiSlopes)
	b.bind("sinks", &p.Sinks, &o.Sinks)
	b.bind("q_lengths", &p.QLengths, &o.QLengths)
	b.bind("kv_lengths", &p.KVLengths, &o.KVLengths)
	b.bind("cumulative_q", &p.CumulativeQ, &o.CumulativeQ)
	b.bind("cumulative_kv", &p.CumulativeKV, &o.CumulativeKV)
	b.bind("block_table", &p.BlockTable, &o.BlockTable)
	b.bind("saved", &p.Saved, &o.Saved)
	b.bind("dropout_seed", &p.Dropout.SeedTensor, &o.Dropout.SeedTensor)
	p.Dropout.Probability, p.Dropout.Seed = o.Dropout.Probability, o.Dropout.Seed
	p.Call = problem.Call{Stream: o.Stream, Context: o.Context, Kernel: o.Kernel}
	p.Scale, p.HasScale = o.Scale.Get()
	p.QOffset, p.HasQOffset = o.QOffset.Get()
	p.Left, p.Right = o.Window.Left.Or(problem.Open), o.Window.Right.Or(problem.Open)
	p.Causal, p.Softcap, p.Resumes = o.Causal, o.Softcap, problem.Resuming(o.Context)
}
