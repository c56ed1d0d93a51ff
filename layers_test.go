package flashcore_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
)

func TestLayerArguments(t *testing.T) {
	x, out, wide := floats(2, 4), floats(2, 4), floats(2, 5)
	norm := func(out flashcore.Tensor, options flashcore.NormOptions) error {
		return flashcore.LayerNorm(out, x, options)
	}
	gather := func(out, table, indices flashcore.Tensor) error {
		return flashcore.Gather(out, table, indices, flashcore.GatherOptions{})
	}
	gated := func(out, gate flashcore.Tensor) error {
		return flashcore.Activate(out, x, flashcore.SiLU, flashcore.ActivateOptions{Gate: gate})
	}
	for text, err := range map[string]error{
		"out is missing":           norm(flashcore.Tensor{}, flashcore.NormOptions{}),
		"out has shape [2 5]":      norm(wide, flashcore.NormOptions{}),
		"weight has shape [5]":     norm(out, flashcore.NormOptions{Weight: floats(5)}),
		"residual has shape [4]":   norm(out, flashcore.NormOptions{Residual: floats(4)}),
		"epsilon is NaN":           norm(out, flashcore.NormOptions{Epsilon: flashcore.Some(math.NaN())}),
		"out overlaps sum":         norm(x, flashcore.NormOptions{Sum: x}),
		"out overlaps bias":        norm(out, flashcore.NormOptions{Bias: out.Select(0, 1)}),
		"x has shape []":           flashcore.RMSNorm(floats(), floats(), flashcore.NormOptions{}),
		"last axis of x is 262145": flashcore.RMSNorm(floats(1<<18+1), floats(1<<18+1), flashcore.NormOptions{}),
		"out overlaps gate":        gated(wide.Slice(1, 0, 4), wide.Slice(1, 1, 5)),
		"gate has shape [2 5]":     gated(out, wide),
		"activation is none":       flashcore.Activate(out, x, 0, flashcore.ActivateOptions{}),
		"is Activation(9)":         flashcore.MatMul(out, x, floats(4, 4), flashcore.MatMulOptions{Activation: 9}),
		"entry 1 of indices is 2":  gather(out, x, ints(0, 2)),
		"table has shape [8]":      gather(out, floats(8), ints(0, 1)),
		"indices, D] = [3 4]":      gather(out, x, ints(0, 1, 1)),
		"out overlaps table":       gather(x, x, ints(1, 0)),
		"axes of indices is 6":     gather(out, x, ints(0).Reshape(1, 1, 1, 1, 1, 1)),
	} {
		wantError(t, err, flashcore.ErrInvalid, text)
	}
	for text, err := range map[string]error{
		"weight is float64":  norm(out, flashcore.NormOptions{Weight: blank(flashcore.Float64, 4)}),
		"gate is float16":    gated(out, blank(flashcore.Float16, 2, 4)),
		"x is int32":         flashcore.Activate(ints(1), ints(1), flashcore.GELU, flashcore.ActivateOptions{}),
		"indices is float32": gather(out, x, floats(2)),
		"table is int32":     gather(out, blank(flashcore.Int32, 2, 4), ints(0, 1)),
	} {
		wantError(t, err, flashcore.ErrType, text)
	}
}

func TestActivateTakesAScalar(t *testing.T) {
	x := flashcore.Wrap([]float32{30})
	must(t, flashcore.Activate(x, x, flashcore.GELU, flashcore.ActivateOptions{Gate: x}))
	wantElements(t, x, []int{}, 900)
}

// layerCalls has each operation on rows that are large enough to share out, and that do not end with a vector.
func layerCalls(t *testing.T, dtype flashcore.DType) (out flashcore.Tensor, calls map[string]func() error) {
	const rows, columns = 300, 390
	random, values := rand.New(rand.NewPCG(0, 0)), make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	x, err := flashcore.Wrap(values, rows, columns).Convert(flashcore.CPU, dtype)
	must(t, err)
	out, indices, weights := blank(dtype, rows, columns), ints(7).Broadcast(rows), x.Slice(0, 0, 8)
	return out, map[string]func() error{
		"Gather": func() error { return flashcore.Gather(out, x, indices, flashcore.GatherOptions{}) },
		"LayerNorm": func() error {
			return flashcore.LayerNorm(out, x, flashcore.NormOptions{Residual: x, Weight: x.Select(0, 1)})
		},
		"Activate": func() error { return flashcore.Activate(out, x, flashcore.SiLU, flashcore.ActivateOptions{Gate: x}) },
		"MatMul": func() error {
			return flashcore.MatMul(out, x.Slice(1, 0, 8), weights, flashcore.MatMulOptions{Activation: flashcore.GELU})
		},
	}
}

func TestLayersDoNotDependOnThreads(t *testing.T) {
	defer flashcore.SetThreads(flashcore.SetThreads(0))
	out, calls := layerCalls(t, flashcore.Float32)
	for name, call := range calls {
		var results [2][]float32
		for i, threads := range []int{1, 0} {
			flashcore.SetThreads(threads)
			must(t, call())
			var err error
			results[i], err = flashcore.Read[float32](out)
			must(t, err)
		}
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("%s gave other values on one thread", name)
		}
	}
}
