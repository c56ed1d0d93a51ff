//go:build linux || darwin

package stress

import (
	"math"
	"slices"

	"github.com/flashcore-go/flashcore"
)

// operations each draw a call, mostly a valid one, and make it.
var operations = map[string]func(*arena) error{
	"attention": attention, "append": appendKV, "merge": merge, "rope": rope, "matmul": matMul,
	"norm": norm, "activate": activate, "gather": gather, "copy": convert,
}

// cumulative starts at 0, never falls, and ends within the tokens.
func (a *arena) cumulative(entries, tokens int) flashcore.Tensor {
	sum := 0
	return a.integers(func(i int) int {
		sum = min(sum+min(i, 1)*a.random.IntN(tokens+1), tokens)
		return sum
	}, entries+1)
}

// table gives each page to one entry.
func (a *arena) table(entries, pages int) flashcore.Tensor {
	next := entries * pages
	return a.integers(func(int) int { next--; return max(next, 0) }, entries, pages)
}

func attention(a *arena) error {
	dtype, b, hkv, sq, sk, d := a.floatType(), a.few(), a.few(), a.length(), a.length(), a.length()
	h, dv := hkv*pick(&a.tape, 1, 2, 3), pick(&a.tape, d, d, a.length())
	o := flashcore.AttentionOptions{
		Kernel: a.kernel, Causal: a.oneIn(2), Scale: maybe(&a.tape, a.number(0.1)), QOffset: maybe(&a.tape, a.integer(a.below(80)-20)),
		Window:  flashcore.Window{Left: maybe(&a.tape, a.integer(a.length())), Right: maybe(&a.tape, a.integer(a.length()))},
		Softcap: a.number(pick(&a.tape, 0.0, 0, 5)), Dropout: flashcore.Dropout{Probability: a.number(pick(&a.tape, 0.0, 0, 0, 0.25))},
		Sinks: a.optional(a.input, flashcore.Float32, h),
	}
	if a.oneIn(3) {
		o.ALiBiSlopes = a.filled(flashcore.Float32, func([]int) float64 { return a.random.Float64() / 16 }, h)
	}
	rows, keys := []int{b, h, sq}, []int{b, hkv, sk}
	switch a.below(4) {
	case 2:
		o.QLengths = a.upTo(sq, b)
	case 3:
		rows, o.CumulativeQ = []int{sq, h}, a.cumulative(b, sq)
	}
	switch size := 1 + a.below(20); a.below(5) {
	case 2:
		o.KVLengths = a.upTo(sk, b)
	case 3:
		keys, o.CumulativeKV = []int{sk, hkv}, a.cumulative(b, sk)
	case 4:
		keys, o.BlockTable, o.KVLengths = []int{b * (sk / size), size, hkv}, a.table(b, sk/size), a.upTo(sk/size*size, b)
	}
	maskShape := []int{pick(&a.tape, b, 1), pick(&a.tape, h, 1), pick(&a.tape, sq, 1), sk}[a.below(3):]
	if len(rows)+len(keys) == 6 {
		o.Mask = a.optional(a.input, pick(&a.tape, flashcore.Bool, dtype, flashcore.Float32), maskShape...)
	}
	with := func(shape []int, last int) []int { return append(slices.Clip(shape), last) }
	q, k, v := a.input(dtype, with(rows, d)...), a.input(dtype, with(keys, d)...), a.input(dtype, with(keys, dv)...)
	out := a.output(dtype, with(rows, dv)...)
	o.LSE = a.optional(a.output, dtype.Accumulator(), rows...)
	if !o.BlockTable.IsZero() || !a.oneIn(2) {
		return flashcore.Attention(out, q, k, v, o)
	}

	o.Saved = a.output(dtype.Accumulator(), with(rows, 2)...)
	a.outputs = a.outputs[:len(a.outputs)-1] // kernels may split lse differently between its two halves
	if err := flashcore.Attention(out, q, k, v, o); err != nil {
		return err
	}
	g := flashcore.Gradients{Q: a.output(dtype, with(rows, d)...), K: a.output(dtype, with(keys, d)...), V: a.output(dtype, with(keys, dv)...)}
	if !o.Sinks.IsZero() {
		g.Sinks = a.optional(a.output, flashcore.Float32, h)
	}
	if o.Mask.DType().IsFloat() {
		g.Mask = a.optional(a.output, o.Mask.DType(), maskShape...)
	}
	backward := flashcore.BackwardOptions{AttentionOptions: o, DLSE: a.optional(a.input, dtype.Accumulator(), rows...)}
	return flashcore.AttentionBackward(g, a.input(dtype, with(rows, dv)...), out, q, k, v, backward)
}

func (a *arena) rotation(dtype flashcore.DType, d int) flashcore.RoPEOptions {
	o := flashcore.RoPEOptions{Interleaved: a.oneIn(2), Inverse: a.oneIn(4), RotaryDim: a.integer(2 * a.below(d/2+1))}
	if a.oneIn(3) {
		pairs := pick(&a.tape, d, o.RotaryDim&0xff) / 2
		o.RotaryDim, o.Cos, o.Sin = 2*pairs, a.input(dtype, 200, pairs), a.input(dtype, 200, pairs)
	} else {
		o.Base = a.number(500)
	}
	return o
}

func rope(a *arena) error {
	dtype, b, h, s, d := a.floatType(), a.few(), a.few(), a.length(), a.length()&^1
	o := a.rotation(dtype, d)
	if o.Kernel = a.kernel; a.oneIn(2) {
		o.Positions = a.upTo(199, pick(&a.tape, b, 1), s)
	} else {
		o.Offset = a.integer(a.below(60))
	}
	out := a.output(dtype, b, h, s, d)
	x := pick(&a.tape, a.input(dtype, b, h, s, d), out)
	if hk := a.few(); a.oneIn(2) {
		return flashcore.RoPEQK(out, a.output(dtype, b, hk, s, d), x, a.input(dtype, b, hk, s, d), o)
	}
	return flashcore.RoPE(out, x, o)
}

func appendKV(a *arena) error {
	dtype, b, h, s, d, dv := a.floatType(), a.few(), a.few(), a.below(20), a.length()&^1, a.length()
	size, o := 1+a.below(20), flashcore.AppendOptions{}
	pages := (s+size-1)/size + a.below(3)
	cache := []int{b, h, pages * size}
	if a.oneIn(2) {
		cache, o.BlockTable = []int{b * pages, size, h}, a.table(b, pages)
		a.wild = a.wild || slices.Contains(o.BlockTable.Strides(), 0) // entries that share a page race for it
	}
	if a.oneIn(3) {
		o.NewLengths = a.upTo(s, b)
	}
	if a.oneIn(2) {
		o.RoPE, o.Q, o.QOut = new(a.rotation(dtype, d)), a.input(dtype, b, 2*h, s, d), a.output(dtype, b, 2*h, s, d)
	}
	return flashcore.AppendKV(a.output(dtype, append(cache[:3:3], d)...), a.output(dtype, append(cache[:3:3], dv)...),
		a.input(dtype, b, h, s, d), a.input(dtype, b, h, s, dv), a.upTo(pages*size-s, b), o)
}

func merge(a *arena) error {
	dtype, shape := a.floatType(), []int{a.few(), a.few(), a.length(), a.length()}[a.below(2):]
	rows := shape[:len(shape)-1]
	var outs, lses []flashcore.Tensor
	for range a.below(5) {
		outs, lses = append(outs, a.input(dtype, shape...)), append(lses, a.input(dtype.Accumulator(), rows...))
	}
	return flashcore.MergeAttention(a.output(dtype, shape...), outs, lses, flashcore.MergeOptions{LSE: a.optional(a.output, dtype.Accumulator(), rows...)})
}

func matMul(a *arena) error {
	dtype, m, n, k := a.floatType(), a.length(), a.length()*pick(&a.tape, 1, 1, 5), a.length()*pick(&a.tape, 1, 1, 1, 1, 9, 33)
	weights, batch := dtype, []int{a.few(), a.few()}[2-a.below(3):]
	if dtype == flashcore.Float32 {
		weights = pick(&a.tape, dtype, dtype, flashcore.BFloat16, flashcore.Float16)
	}
	o := flashcore.MatMulOptions{
		Kernel: a.kernel, Alpha: flashcore.Some(a.number(1 / math.Sqrt(float64(k+1)))), Beta: a.number(pick(&a.tape, 0.0, 1, 0.5)),
		Bias: a.optional(a.input, dtype, n), Activation: pick(&a.tape, 0, 0, 0, flashcore.GELU, flashcore.SiLU, 0, 0, 99),
	}
	out, left := a.output(dtype, append(slices.Clip(batch), m, n)...), a.input(dtype, append(slices.Clip(batch), m, k)...)
	if !a.oneIn(3) {
		return flashcore.MatMul(out, left, a.input(weights, append(slices.Clip(batch), k, n)[a.below(len(batch)+1):]...), o)
	}
	packed, err := flashcore.Pack(a.input(weights, k, n), flashcore.PackOptions{Input: dtype, Kernel: a.kernel})
	if err != nil {
		return err
	}
	return packed.MatMul(out, left, o)
}

func (a *arena) rows() []int {
	return []int{a.few(), a.below(20), a.length() * pick(&a.tape, 1, 7)}[a.below(3):]
}

func norm(a *arena) error {
	dtype, shape := a.floatType(), a.rows()
	d := shape[len(shape)-1]
	o := flashcore.NormOptions{
		Kernel: a.kernel, Epsilon: flashcore.Some(a.number(0.01)),
		Weight: a.optional(a.input, dtype, d), Bias: a.optional(a.input, dtype, d), Residual: a.optional(a.input, dtype, shape...),
	}
	if !o.Residual.IsZero() {
		o.Sum = a.optional(a.output, dtype, shape...)
	}
	out := a.output(dtype, shape...)
	return pick(&a.tape, flashcore.LayerNorm, flashcore.RMSNorm)(out, pick(&a.tape, a.input(dtype, shape...), out), o)
}

func activate(a *arena) error {
	dtype, shape := a.floatType(), a.rows()
	out, o := a.output(dtype, shape...), flashcore.ActivateOptions{Kernel: a.kernel, Gate: a.optional(a.input, dtype, shape...)}
	return flashcore.Activate(out, pick(&a.tape, a.input(dtype, shape...), out), pick(&a.tape, flashcore.GELU, flashcore.SiLU), o)
}

func gather(a *arena) error {
	shape, count := a.rows(), a.length()
	last := len(shape) - 1
	return flashcore.Gather(a.output(a.floatType(), shape...), a.input(a.floatType(), count, shape[last]), a.upTo(count-1, shape[:last]...), flashcore.GatherOptions{})
}

func convert(a *arena) error {
	shape := a.rows()
	return flashcore.Copy(a.output(a.floatType(), shape...), a.input(a.floatType(), shape[a.below(len(shape)):]...), flashcore.CopyOptions{})
}
