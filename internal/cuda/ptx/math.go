package ptx

import "math"

// The functions here take F32 or F64, are accurate to a few units in the last place, and keep a NaN.

// Exp2 is 2^v. Results too small to be normal numbers are zero.
func (v Value) Exp2() Value {
	if v.Type == F32 {
		return v.apply("ex2.approx.ftz.f32")
	}
	// Adding 1.5·2^52 rounds to a whole number, which the low word then holds.
	const rounder = 0x1.8p52
	shifted := v.Add(rounder)
	whole, _ := shifted.Halves()
	power := v.Sub(shifted.Sub(rounder)).series(14, func(n int) float64 { return math.Pow(math.Ln2, float64(n)) / factorial(n) })
	scale := Join(F64, v.k.Var(U32, 0), whole.Add(1023).Shl(20))
	return v.Lt(-1022).Select(0, v.Gt(1023).Select(math.Inf(1), power.Mul(scale)))
}

// Log is the natural logarithm of zero or a normal positive number.
func (v Value) Log() Value {
	if v.Type == F32 {
		return v.apply("lg2.approx.f32").Mul(math.Ln2)
	}
	// v = m·2^exponent with m in [√½, √2), and log m = 2·atanh((m−1)/(m+1)).
	const rootHalfHigh = 0x3fe6a09e
	low, high := v.Halves()
	exponent := high.As(S32).Sub(rootHalfHigh).Shr(20)
	m := Join(F64, low, high.Sub(exponent.Shl(20)))
	z := m.Sub(1).Div(m.Add(1))
	log := z.Mul(z).series(11, func(n int) float64 { return 2 / float64(2*n+1) }).MulAdd(z, exponent.To(F64).Mul(math.Ln2))
	return v.Eq(0).Select(math.Inf(-1), v.Lt(math.Inf(1)).Select(log, v))
}

// Reciprocal is 1/v, for a normal v whose reciprocal is normal too.
func (v Value) Reciprocal() Value {
	if v.Type == F32 {
		return v.apply("rcp.approx.ftz.f32")
	}
	return v.apply("rcp.rn.f64")
}

// ReciprocalRoot is 1/√v, for any v.
func (v Value) ReciprocalRoot() Value {
	if v.Type == F32 {
		return v.apply("rsqrt.approx.f32")
	}
	return v.apply("sqrt.rn.f64").Reciprocal()
}

// Tanh is the hyperbolic tangent.
func (v Value) Tanh() Value {
	// Near zero 1 − 2/(e^2v + 1) cancels, so sinh/cosh is summed there instead.
	terms := map[Type]int{F32: 5, F64: 9}[v.Type]
	square := v.Mul(v)
	near := square.Lt(0.5)
	sinh := square.series(terms, func(n int) float64 { return 1 / factorial(2*n+1) }).Mul(v)
	cosh := square.series(terms, func(n int) float64 { return 1 / factorial(2*n) })
	inverse := near.Select(cosh, v.Mul(2*math.Log2E).Exp2().Add(1)).Reciprocal()
	return near.Select(sinh.Mul(inverse), inverse.MulAdd(-2, 1))
}

// RoughTanh is the hardware's F32 tangent: one instruction, with a relative error of up to 2^-11.
func (v Value) RoughTanh() Value { return v.apply("tanh.approx.f32") }

// series is Σ coefficient(n)·v^n for n below terms.
func (v Value) series(terms int, coefficient func(n int) float64) Value {
	sum := v.MulAdd(coefficient(terms-1), coefficient(terms-2))
	for n := terms - 3; n >= 0; n-- {
		sum = sum.MulAdd(v, coefficient(n))
	}
	return sum
}

func factorial(n int) float64 { return math.Gamma(float64(n + 1)) }
