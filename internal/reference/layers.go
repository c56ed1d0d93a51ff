package reference

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Norm holds valid arguments of flashcore.LayerNorm, or unless Centred of RMSNorm, in CPU memory.
type Norm struct {
	X, Residual, Weight, Bias tensor.View
	Epsilon                   float64
	Centred                   bool
}

// Sum computes a row of x + residual.
func (n *Norm) Sum(index ...int) Row {
	row := Row{Out: vector(nil, &n.X, index...)}
	if n.Residual.Present() {
		row.add(1, vector(nil, &n.Residual, index...))
	}
	return row
}

// Row computes a row of out.
func (n *Norm) Row(index ...int) Row {
	s := n.Sum(index...).Out
	var mean, variance float64
	if n.Centred {
		for _, x := range s {
			mean += x
		}
		mean /= float64(len(s))
	}
	for _, x := range s {
		variance += (x - mean) * (x - mean) / float64(len(s))
	}
	for d := range s {
		s[d] = (s[d] - mean) / math.Sqrt(variance+n.Epsilon)
		if n.Weight.Present() {
			s[d] *= n.Weight.Float(d)
		}
		if n.Bias.Present() {
			s[d] += n.Bias.Float(d)
		}
	}
	return Row{Out: s, Spread: 1}
}

// Activate computes a row of flashcore.Activate. The gate may be absent.
func Activate(activation problem.Activation, x, gate *tensor.View, index ...int) Row {
	row := Row{Out: vector(nil, x, index...), Spread: 0.5}
	row.activate(activation)
	if gate.Present() {
		for d, factor := range vector(nil, gate, index...) {
			row.Out[d] *= factor
		}
	}
	return row
}

func (r *Row) activate(activation problem.Activation) {
	for d, x := range r.Out {
		switch activation {
		case problem.GELU:
			r.Out[d] = x * (math.Erfc(-x/math.Sqrt2) / 2)
		case problem.SiLU:
			r.Out[d] = x / (1 + math.Exp(-x))
		}
	}
}
