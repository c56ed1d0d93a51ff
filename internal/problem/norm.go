package problem

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// MaxNormSize bounds a row, whose sums would otherwise lose accuracy.
const MaxNormSize = 1 << 18

// Norm scales each row of Sum = X + Residual to a mean square of 1, then multiplies it by Weight and adds Bias.
// After Check the first four views are Rows, and each output is InPlace or apart from each of X and Residual.
type Norm struct {
	Call

	Out, X, Residual, Sum tensor.View // the last two may be absent
	Weight, Bias          tensor.View // [D], in Float32 or the type of X, or absent
	Epsilon               float64
	// Centred takes the row's mean off first.
	Centred bool

	D int
}

// Arguments lists the tensors.
func (p *Norm) Arguments() [6]Argument {
	return [...]Argument{
		{"out", &p.Out, Output}, {"sum", &p.Sum, Output | Optional}, {"x", &p.X, 0}, {"residual", &p.Residual, Optional},
		{"weight", &p.Weight, Optional}, {"bias", &p.Bias, Optional},
	}
}

// Check checks the arguments.
func (p *Norm) Check() error {
	arguments := p.Arguments()
	for out := range 2 {
		allowInPlace(&arguments[out], &arguments[2])
		allowInPlace(&arguments[out], &arguments[3])
	}
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	var c checker
	c.float("x", &p.X)
	if p.X.Rank == 0 {
		c.invalid("x has shape []; [..., D] is needed")
		return c.err
	}
	p.D = p.X.Shape[p.X.Rank-1]
	c.within("the length of the last axis of x", p.D, 0, MaxNormSize)
	c.like("out", &p.Out, "x", &p.X)
	c.like("residual", &p.Residual, "x", &p.X)
	c.like("sum", &p.Sum, "x", &p.X)
	for _, a := range arguments[4:] {
		c.dtype(a.Name, a.View, tensor.Float32, p.X.DType)
		c.shape(a.Name, a.View, "[D]", p.D)
	}
	if !(p.Epsilon >= 0 && p.Epsilon <= math.MaxFloat32) {
		c.invalid("epsilon is %v; a finite float32 value, at least 0, is needed", p.Epsilon)
	}
	if c.err == nil {
		asRows(&p.Out, &p.X, &p.Residual, &p.Sum)
	}
	return c.err
}
