package ptx

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/problem"
)

// Activate applies an activation, or none, to F32 or F64.
func (v Value) Activate(activation problem.Activation) Value {
	switch activation {
	case problem.GELU:
		return v.gelu()
	case problem.SiLU:
		return v.silu()
	}
	return v
}

// gelu follows package problem.
func (v Value) gelu() Value {
	coefficients, end := problem.SingleTail, problem.SingleTailEnd
	if v.Type == F64 {
		coefficients, end = problem.DoubleTail, problem.DoubleTailEnd
	}
	a := v.Abs()
	tail := a.series(len(coefficients), func(n int) float64 { return coefficients[n] }).Exp2().Mul(a)
	return v.Lt(0).Select(0, v).Sub(a.Lt(end).Select(tail, 0))
}

// silu takes e = exp(−|v|), which cannot overflow. The sigmoid is 1/(1 + e), or e/(1 + e) below zero.
func (v Value) silu() Value {
	e := v.Abs().Mul(-math.Log2E).Exp2()
	return v.Lt(0).Select(v.Mul(e), v).Mul(e.Add(1).Reciprocal())
}
