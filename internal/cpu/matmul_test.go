package cpu_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// threadedProducts has every method, each with edges and more than one layer.
func threadedProducts(dtype flashcore.DType) []workload.MatMulSpec {
	const turned = workload.Transposed
	cases := []workload.MatMulSpec{
		{M: 101, N: 147, K: 531}, {M: 67, N: 131, K: 77, B: turned, Out: turned}, {M: 301, N: 21, K: 270}, {M: 50, N: 150, K: 531, Packed: true},
		{M: 3, N: 323, K: 1100}, {M: 11, N: 323, K: 1101, B: turned}, {M: 323, N: 2, K: 1100}, {M: 7, N: 323, K: 1100, Packed: true},
		{M: 37, N: 71, K: 3100}, {M: 100, N: 19, K: 2049, A: turned, Out: turned}, {M: 41, N: 150, K: 300, Packed: true},
		{M: 21, N: 1030, K: 1021}, {M: 30, N: 1030, K: 1021, B: turned},
		{M: 1201, N: 3, K: 3}, {M: 1201, N: 13, K: 11}, {M: 3, N: 3, K: 5001}, {M: 1, N: 3, K: 5001, B: turned},
		{M: 1, N: 1, K: 200001}, {M: 3, N: 3, K: 5, ABatch: []int{2001}, BBatch: []int{2001}},
	}
	for i := range cases {
		cases[i].DType, cases[i].Bias, cases[i].Beta, cases[i].Alpha = dtype, dtype, float64(i%2), flashcore.Some(0.3)
	}
	return cases
}

func TestProductsHaveTheSameBitsAtAnyThreadCount(t *testing.T) {
	useProcs(t, 16)
	defer flashcore.SetThreads(flashcore.SetThreads(0))
	eachKernel(t, func(t *testing.T, kernel string) {
		for _, s := range append(threadedProducts(flashcore.Float32), threadedProducts(flashcore.BFloat16)...) {
			data := s.Build()
			var first workload.Result
			for _, threads := range []int{1, 3, 16} {
				flashcore.SetThreads(threads)
				result, err := data.Place(flashcore.CPU, kernel).Run()
				must(t, err)
				if threads == 1 {
					first = result
					_, err = data.Judge(result)
					must(t, err)
				} else if !result.SameBits(first) {
					t.Errorf("%v: %d threads give other bits than one", s, threads)
				}
			}
		}
	})
}

// Each whole call would take minutes.
func TestLongProductsCancel(t *testing.T) {
	const depth, side = 1 << 30, 512
	one := flashcore.Wrap(make([]float32, side), 1, side)
	for _, rows := range []int{1, side} {
		out := flashcore.Wrap(make([]float32, rows*side), rows, side)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		err := flashcore.MatMul(out, one.Slice(1, 0, 1).Broadcast(rows, depth), one.Broadcast(depth, side), flashcore.MatMulOptions{Context: ctx})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%d rows: the call returned %v", rows, err)
		}
	}
}
