package starpu

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

const f32 = flashcore.Float32

func TestMatMul(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, dtype := range floatTypes {
		for n, s := range []workload.MatMulSpec{
			{M: 37, N: 45, K: 700},
			{M: 37, N: 45, K: 9, Bias: dtype},
			{M: 20, N: 45, K: 50, ABatch: []int{3}, Alpha: flashcore.Some(0.5), Beta: -2, Bias: f32},
			{M: 20, N: 45, K: 50, ABatch: []int{3}, BBatch: []int{3}},
			{M: 20, N: 45, K: 0, Beta: 2, Bias: dtype},
			{M: 0, N: 45, K: 50},
		} {
			s.DType = dtype
			t.Run(s.String(), func(t *testing.T) {
				data, owners := s.Build(), []*rand.Rand{nil, random}[n%2]
				call := data.Place(flashcore.CPU, "")
				cut := func(x flashcore.Tensor, rows, columns int) *Tensor {
					return scatter(t, x, []int{2, rows, columns}[3-x.Rank():], owners)
				}
				out, a, b := cut(call.Out, 19, 24), cut(call.A, 19, 16), cut(call.B, 16, 24)
				must(t, cluster.MatMul(out, a, b, MatMulOptions{Alpha: s.Alpha, Beta: s.Beta, Bias: call.Options.Bias}))
				gather(t, call.Out, out)
				judge(t, func() error {
					result, err := call.Fetch()
					if err == nil {
						_, err = data.Judge(result)
					}
					return err
				})
			})
		}
	}
}

func TestRoPE(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	normal := func(dtype flashcore.DType, shape ...int) flashcore.Tensor {
		values := make([]float64, volume(shape))
		for i := range values {
			values[i] = random.NormFloat64()
		}
		x, err := flashcore.Wrap(values, shape...).Convert(flashcore.CPU, dtype)
		must(t, err)
		return x
	}
	positions := flashcore.Wrap([]int32{5, 0, 9, 9, 2, 7, 1}, 7)
	for _, dtype := range floatTypes {
		for n, options := range []flashcore.RoPEOptions{
			{Offset: 100}, {Positions: positions, Interleaved: true}, {Offset: 3, Cos: normal(dtype, 10, 4), Sin: normal(dtype, 10, 4), RotaryDim: 8},
		} {
			t.Run(fmt.Sprint(dtype, n), func(t *testing.T) {
				whole, got, tile := normal(dtype, 2, 3, 7, 16), normal(dtype, 2, 3, 7, 16), []int{1, 2, 3, 16}
				x, out := scatter(t, whole, tile, nil), scatter(t, got, tile, random)
				if n == 1 {
					out = x
				}
				must(t, cluster.RoPE(out, x, options))
				must(t, flashcore.RoPE(whole, whole, options))
				gather(t, got, out)
				judge(t, func() error {
					found, err := flashcore.Read[float64](got)
					want, _ := flashcore.Read[float64](whole)
					if err == nil && !slices.EqualFunc(found, want, func(a, b float64) bool { return workload.Near(a, b, 8*workload.Tolerance(dtype)) }) {
						err = fmt.Errorf("got %v; want %v", found, want)
					}
					return err
				})
			})
		}
	}
}

func TestTaskErrorReachesEveryRank(t *testing.T) {
	x := filled(t, f32, []int{1, 1, 4, 8}, 1, 1, 12, 8)
	table := flashcore.Wrap(make([]float32, 11*4), 11, 4) // too short for the last tile alone
	must(t, cluster.RoPE(x, x, flashcore.RoPEOptions{Cos: table, Sin: table}))
	wantError(t, cluster.Wait(), flashcore.ErrInvalid, "a task of rope")
	must(t, cluster.RoPE(x, x, flashcore.RoPEOptions{}))
	must(t, cluster.Wait())
}

func TestTaskErrorStopsSubmission(t *testing.T) {
	q, k := filled(t, f32, nil, 1, 1, 1, 64), filled(t, f32, []int{1, 1, 128, 64}, 1, 1, 1<<17, 64)
	out := filled(t, f32, nil, 1, 1, 1, 64)
	if err := cluster.Attention(out, q, k, k, AttentionOptions{Kernel: "none"}); err == nil || cluster.Wait() == nil {
		t.Errorf("got %v; want the tasks' error from the call and from the next wait", err)
	}
}

func TestBadArguments(t *testing.T) {
	tile := []int{1, 1, 4, 8}
	q, out := filled(t, f32, tile, 1, 2, 8, 8), filled(t, f32, tile, 1, 2, 8, 8)
	attend := func(out, k *Tensor, options AttentionOptions) error { return cluster.Attention(out, q, k, k, options) }
	unwritten, err := q.Like(f32, 8)
	must(t, err)
	wantError(t, attend(out, unwritten, AttentionOptions{}), flashcore.ErrInvalid, "k has not been written")
	must(t, errors.Join(unwritten.Close(), unwritten.Close()))
	wantError(t, attend(unwritten, q, AttentionOptions{}), flashcore.ErrClosed, "out was closed")
	wantError(t, attend(nil, q, AttentionOptions{}), flashcore.ErrInvalid, "out is missing")
	wantError(t, attend(q, q, AttentionOptions{}), flashcore.ErrInvalid, "out is q")
	wantError(t, attend(out, filled(t, flashcore.Float16, tile, 1, 2, 8, 8), AttentionOptions{}), flashcore.ErrType, "k is float16")
	wantError(t, attend(out, filled(t, f32, tile, 1, 3, 8, 8), AttentionOptions{}), flashcore.ErrInvalid, "k has 3 heads")
	wantError(t, attend(out, filled(t, f32, []int{1, 1, 4, 4}, 1, 2, 8, 8), AttentionOptions{}), flashcore.ErrInvalid, "whole last axis")
	wantError(t, attend(filled(t, f32, nil, 1, 2, 8, 8), q, AttentionOptions{}), flashcore.ErrInvalid, "out has tiles of")
	wantError(t, attend(out, q, AttentionOptions{Mask: filled(t, f32, []int{3, 4}, 8, 8)}), flashcore.ErrInvalid, "mask has tiles of")
	wantError(t, attend(out, q, AttentionOptions{KVLengths: flashcore.Wrap([]int32{9}, 1)}), flashcore.ErrInvalid, "kv_lengths[0] is 9")
	wantError(t, cluster.MatMul(out, q, filled(t, f32, []int{4, 8}, 8, 8), MatMulOptions{}), flashcore.ErrInvalid, "b has tiles of")
	wantError(t, cluster.RoPE(out, q, flashcore.RoPEOptions{RotaryDim: 3}), flashcore.ErrInvalid, "rotary_dim")
	wantError(t, q.Load(flashcore.Wrap([]float32{0}, 1)), flashcore.ErrInvalid, "the source has shape [1]")

	create := func(layout Layout, shape ...int) error {
		_, err := cluster.New(f32, shape, layout)
		return err
	}
	wantError(t, create(Layout{Tile: []int{0}}, 4), flashcore.ErrInvalid, "the tile is [0]")
	wantError(t, create(Layout{Tile: []int{1}}, 1<<30), flashcore.ErrInvalid, "at most 4194304 tiles")
	wantError(t, create(Layout{Tile: []int{1 << 28}}, 1<<44), flashcore.ErrOutOfMemory, "this rank's tiles")
	wantError(t, create(Layout{Owner: func([]int) int { return -1 }}, 4), flashcore.ErrInvalid, "the owner of the tile at [0] is -1")
	if cluster.Ranks() > 1 {
		wantError(t, create(Layout{}, 1+cluster.Rank()), flashcore.ErrInvalid, "the ranks differ")
		wantError(t, attend(out, q, AttentionOptions{Causal: cluster.Rank() == 0}), flashcore.ErrInvalid, "the ranks differ")
	}
	must(t, attend(out, q, AttentionOptions{}))
	must(t, cluster.Wait())
}
