package flashcore

import (
	"errors"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Dropout zeroes each softmax weight with a probability, and divides the others by 1 − Probability. The pattern follows
// from the seed and the batch entry, head, query and key alone, so it is the same in both passes and on every device.
type Dropout struct {
	Probability float64
	// Seed should differ between the layers and the steps of a training run.
	Seed uint64
	// SeedTensor, if given, is one Int64 that is added to Seed when the kernel runs,
	// so that each replay of a graph can draw a new pattern.
	SeedTensor Tensor
}

// Gradients are the outputs of AttentionBackward. Each has the shape and type of its tensor, and is overwritten.
type Gradients struct {
	Q, K, V Tensor
	// Sinks and Mask are computed only if given. The mask's gradient is summed over the axes along which it broadcasts.
	Sinks, Mask Tensor
}

// BackwardOptions are the options of AttentionBackward.
type BackwardOptions struct {
	// AttentionOptions are those of the forward call, with the Saved that it wrote. LSE is ignored.
	AttentionOptions
	// DLSE, if given, is the gradient of the forward call's LSE.
	DLSE Tensor
	// Deterministic makes a GPU give the same bits on every run for the gradient of a mask that heads or batch entries
	// share, at some cost in speed. All other gradients, and the CPU's, always have the same bits.
	Deterministic bool
}

var backwardProblems recycler[problem.AttentionBackward]

// AttentionBackward computes the gradients of a call of Attention from dOut, the gradient of its output.
// It recomputes the scores from q, k and options.Saved, and takes every option but BlockTable.
func AttentionBackward(gradients Gradients, dOut, out, q, k, v Tensor, options BackwardOptions) error {
	p := backwardProblems.get()
	defer backwardProblems.put(p)
	device, err := options.describe(p, &gradients, &dOut, &out, &q, &k, &v)
	switch {
	case err != nil:
		return err
	case p.Empty():
		return clearGradients(p)
	}
	return device.AttentionBackward(p)
}

// DescribeAttentionBackward says which kernel AttentionBackward would run for the same arguments, without running it.
func DescribeAttentionBackward(gradients Gradients, dOut, out, q, k, v Tensor, options BackwardOptions) (KernelInfo, error) {
	var p problem.AttentionBackward
	device, err := options.describe(&p, &gradients, &dOut, &out, &q, &k, &v)
	if err != nil || p.Empty() {
		return KernelInfo{}, err
	}
	return device.DescribeAttentionBackward(&p)
}

func (o *BackwardOptions) describe(p *problem.AttentionBackward, g *Gradients, dOut, out, q, k, v *Tensor) (backend.Trainer, error) {
	var b binder
	o.bind(&b, &p.Attention, out, q, k, v)
	b.bind("d_out", &p.DOut, dOut)
	b.bind("d_lse", &p.DLSE, &o.DLSE)
	b.bind("dq", &p.DQ, &g.Q)
	b.bind("dk", &p.DK, &g.K)
	b.bind("dv", &p.DV, &g.V)
	b.bind("d_sinks", &p.DSinks, &g.Sinks)
	b.bind("d_mask", &p.DMask, &g.Mask)
	if b.err != nil {
		return nil, b.err
	}
	p.Deterministic = o.Deterministic
	if err := p.Check(); err != nil {
		return nil, err
	}
	if !p.Empty() {
		applyTuning(p, &p.Call, &p.Q)
	}
	return trainerOf(&p.Q)
}

func trainerOf(v *tensor.View) (backend.Trainer, error) {
	device, trains := backendOf(v).(backend.Trainer)
	if !trains {
		return nil, fault.New(fault.ErrUnsupported, "%s has no backward pass, dropout or saved statistics; the CPU or a CUDA device is needed", v.Buffer.Owner.Name())
	}
	return device, nil
}

// clearGradients is the backward pass of a call without queries.
func clearGradients(p *problem.AttentionBackward) error {
	device := backendOf(&p.Q)
	zero, err := device.Allocate(tensor.Float64.Size())
	if err != nil {
		return err
	}
	if p.CumulativeKV.Present() {
		p.DK.Shape[0], p.DV.Shape[0] = 1, 1
	}
	for _, gradient := range [...]tensor.View{p.DK, p.DV, p.DSinks, p.DMask} {
		if err == nil && gradient.Present() && gradient.Len() > 0 {
			err = device.Copy(p.Call, gradient, tensor.View{Buffer: zero, Shape: gradient.Shape, Rank: gradient.Rank, DType: gradient.DType})
		}
	}
	return errors.Join(err, zero.Close())
}
