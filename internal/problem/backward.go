package problem

import (
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// AttentionBackward is the backward pass of the embedded problem, whose Out and Saved are now inputs,
// and which has no LSE and no BlockTable. For query i and a key j that it sees, with s the score after every option
// and Z the dropout's Gain or 0:
//
//	P = exp((s − Saved[i][0]) − Saved[i][1])       δ = DOut[i]·Out[i] − DLSE[i]
//	dS = P·(Z·DOut[i]·V[j] − δ)                    dR = dS·Scale·(1 − tanh²), the last factor only under a softcap
//	DV[j] = Σ P·Z·DOut[i]    DK[j] = Σ dR·Q[i]    DQ[i] = Σ dR·K[j]    DMask = Σ dS    DSinks = −Σ P(sink)·δ
//
// Every element of every gradient is written, with zero where nothing adds to it: past the lengths, past the last packed
// sequence, and for hidden keys. Rows past a sequence's queries add nothing, whatever their Q, DOut and DLSE hold.
type AttentionBackward struct {
	Attention

	// After Check, DOut is laid out as Out is, DLSE as LSE would be, and DQ, DK and DV as Q, K and V are.
	DOut, DLSE tensor.View // DLSE may be absent
	DQ, DK, DV tensor.View

	// These may be absent. Each has the type of its tensor.
	DSinks tensor.View // [H]
	// DMask has four axes. Each is as long as in [B, H, Sq, Sk], or has length 1 and stride 0 and is summed over.
	DMask tensor.View

	// Deterministic asks for the same bits on every run.
	Deterministic bool
}

// Arguments lists the tensors.
func (p *AttentionBackward) Arguments() (all [attentionArguments + 7]Argument) {
	for i, a := range p.Attention.Arguments() {
		if a.View == &p.Out || a.View == &p.Saved {
			a.Role = 0
		}
		all[i] = a
	}
	copy(all[attentionArguments:], []Argument{
		{"d_out", &p.DOut, 0}, {"d_lse", &p.DLSE, Optional}, {"dq", &p.DQ, Output}, {"dk", &p.DK, Output}, {"dv", &p.DV, Output},
		{"d_sinks", &p.DSinks, Output | Optional}, {"d_mask", &p.DMask, Output | Optional},
	})
	return all
}

// Check is like Attention's.
func (p *AttentionBackward) Check() error {
	p.LSE = tensor.View{}
	arguments := p.Arguments()
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	var c checker
	if p.checkGradients(&c); c.err != nil {
		return c.err
	}
	if err := p.checkMeaning(false); err != nil {
		return err
	}
	if p.CumulativeQ.Present() {
		unpack(&p.DOut, p.B)
		unpack(&p.DLSE, p.B)
		unpack(&p.DQ, p.B)
	}
	if p.CumulativeKV.Present() {
		unpack(&p.DK, p.B)
		unpack(&p.DV, p.B)
	}
	if m := &p.DMask; m.Present() {
		for m.Rank < 4 {
			m.Repeat(0, 1)
		}
		m.Broadcast(m.Shape[0], m.Shape[1], m.Shape[2], m.Shape[3])
	}
	return nil
}

// checkGradients compares each gradient with its tensor as the caller gave it.
func (p *AttentionBackward) checkGradients(c *checker) {
	switch {
	case p.BlockTable.Present():
		c.invalid("block_table is given; the backward pass needs k and v that are not paged")
	case p.DSinks.Present() && !p.Sinks.Present():
		c.invalid("d_sinks is given without sinks; a gradient needs its tensor")
	case p.DMask.Present() && !p.Mask.DType.IsFloat():
		c.invalid("d_mask is given without a floating mask; a gradient needs its tensor")
	}
	c.like("d_out", &p.DOut, "out", &p.Out)
	c.likeResult("dq", &p.DQ, "q", &p.Q, p.Resumes)
	c.likeResult("dk", &p.DK, "k", &p.K, p.Resumes)
	c.likeResult("dv", &p.DV, "v", &p.V, p.Resumes)
	c.like("d_sinks", &p.DSinks, "sinks", &p.Sinks)
	c.like("d_mask", &p.DMask, "mask", &p.Mask)
	c.dtype("d_lse", &p.DLSE, p.Q.DType.Accumulator())
	c.shape("d_lse", &p.DLSE, "the shape of out less its last axis", p.Out.Shape[:max(p.Out.Rank-1, 0)]...)
}

func (c *checker) like(name string, v *tensor.View, otherName string, other *tensor.View) {
	c.likeResult(name, v, otherName, other, false)
}

func (c *checker) likeResult(name string, v *tensor.View, otherName string, other *tensor.View, summed bool) {
	c.resultType(name, v, otherName, other, summed)
	if v.Present() && (v.Rank != other.Rank || v.Shape != other.Shape) {
		c.invalid("%s has shape %v; the shape of %s, %v, is needed", name, v.Dims(), otherName, other.Dims())
	}
}
