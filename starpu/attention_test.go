package starpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/conformance"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/workload"
)

var floatTypes = []flashcore.DType{flashcore.Float16, flashcore.BFloat16, flashcore.Float32, flashcore.Float64}

// checkBothPasses runs a problem in tiles, and compares it with the oracle. Outputs start as NaN.
func checkBothPasses(t *testing.T, data *workload.Backward, qTile, kTile []int, owners *rand.Rand) {
	whole := data.Place(flashcore.CPU, "")
	f, o := whole.Forward, whole.Options
	cut := func(x flashcore.Tensor, tile []int) *Tensor {
		return scatter(t, x, append(slices.Clone(tile), usualTile)[:x.Rank()], owners)
	}
	options := BackwardOptions{DLSE: cut(o.DLSE, qTile), AttentionOptions: AttentionOptions{
		Scale: o.Scale, Causal: o.Causal, QOffset: o.QOffset, Window: o.Window, Softcap: o.Softcap, ALiBiSlopes: o.ALiBiSlopes, Sinks: o.Sinks,
		QLengths: o.QLengths, KVLengths: o.KVLengths, CumulativeQ: o.CumulativeQ, CumulativeKV: o.CumulativeKV,
		LSE: cut(o.LSE, qTile), Saved: cut(o.Saved, qTile),
	}}
	out, q, k, v := cut(f.Out, qTile), cut(f.Q, qTile), cut(f.K, kTile), cut(f.V, kTile)
	if !o.Mask.IsZero() {
		options.Mask = scatter(t, o.Mask, []int{q.tile[0], q.tile[1], 2 * q.tile[2], k.tile[2]}[4-o.Mask.Rank():], owners)
	}
	g := Gradients{cut(whole.Gradients.Q, qTile), cut(whole.Gradients.K, kTile), cut(whole.Gradients.V, kTile)}
	dOut := cut(whole.DOut, qTile)
	must(t, cluster.Attention(out, q, k, v, options.AttentionOptions))
	must(t, cluster.AttentionBackward(g, dOut, out, q, k, v, options))

	gather(t, f.Out, out)
	gather(t, o.LSE, options.LSE)
	gather(t, o.Saved, options.Saved)
	gather(t, whole.Gradients.Q, g.Q)
	gather(t, whole.Gradients.K, g.K)
	gather(t, whole.Gradients.V, g.V)
	judge(t, func() (err error) {
		var r workload.BackwardResult
		if r.Forward, err = f.Result(data.Out, data.LSE); err == nil {
			r.Saved, err = f.Fetch(data.Saved)
		}
		for i := 0; i <= workload.DV && err == nil; i++ {
			r.Gradients[i], err = f.Fetch(data.Gradients[i])
		}
		if err == nil {
			_, err = data.Judge(&r)
		}
		return err
	})
}

func TestMixesOfOptions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tile := func(packed bool, heads, length int) []int {
		tokens := length/(2+random.IntN(3)) + 1
		if packed {
			return []int{tokens, 1 + random.IntN(heads)}
		}
		return []int{1 + random.IntN(2), 1 + random.IntN(heads), tokens}
	}
	for n, s := range conformance.MixedCases(0) {
		// OpenCL compiles for each head size.
		if s.PageSize != 0 || s.Sq*s.Sk > 20000 || *device != "cpu" && s.D != 24 {
			continue
		}
		s.DLSE = n%2 == 0
		qTile, kTile := tile(s.PackedQ, s.H, s.Sq), tile(s.PackedKV, s.Hkv, s.Sk)
		t.Run(fmt.Sprint(s, qTile, kTile), func(t *testing.T) {
			checkBothPasses(t, s.BuildBackward(), qTile, kTile, []*rand.Rand{nil, random}[n%3/2])
		})
	}
}

func TestEdges(t *testing.T) {
	causal := reference.Settings{Causal: true}
	for _, dtype := range floatTypes {
		for _, s := range []workload.Spec{
			{Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 150, Sk: 67, D: 24}, Settings: causal},
			{Shape: workload.Shape{B: 2, H: 2, Hkv: 2, Sq: 5, Sk: 0, D: 24}, Sinks: flashcore.Float32},
			{Shape: workload.Shape{B: 2, H: 2, Hkv: 2, Sq: 0, Sk: 5, D: 24}},
			{Shape: workload.Shape{B: 0, H: 2, Hkv: 2, Sq: 5, Sk: 5, D: 24}},
			{Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 1, Sk: 3000, D: 24}},
		} {
			s.DType, s.LSE = dtype, true
			t.Run(s.String(), func(t *testing.T) { checkBothPasses(t, s.BuildBackward(), []int{1, 2, 32}, []int{1, 1, 20}, nil) })
		}
	}
}

// A float32 lse would give these tiles equal weights, whatever their numbers of keys.
func TestHugeMaskKeepsTheSum(t *testing.T) {
	s := workload.Spec{Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 4, Sk: 33, D: 24}, DType: flashcore.Float32, Mask: flashcore.Float32}
	s.Scale = flashcore.Some(0.0)
	data := s.BuildBackward()
	workload.Fill(&data.Mask, func([]int) float64 { return -math.MaxFloat32 })
	checkBothPasses(t, data, []int{1, 1, 4}, []int{1, 1, 32}, nil)
}

func causalPairing(t *testing.T, heads, length, left int) (*pairing, *grid) {
	g, err := newGrid([]int{1, heads, length, 64}, nil, 4)
	must(t, err)
	p := &problem.Attention{B: 1, H: heads, Hkv: heads, Sq: length, Sk: length, Left: left}
	return &pairing{p, side{grid: &g}, side{grid: &g}}, &g
}

func TestHiddenTilesHaveNoTask(t *testing.T) {
	for left, want := range map[int]int{problem.Open: 20 * 21 / 2, 0: 20, 1024: 39, 1025: 57} {
		p, _ := causalPairing(t, 1, 20*usualTile, left)
		count := 0
		for _, tasks := range p.groups() {
			count += len(tasks)
		}
		if count != want {
			t.Errorf("a causal window of %d has %d tasks; want %d", left, count, want)
		}
	}
}

func TestOwnersBalanceCausalWork(t *testing.T) {
	for _, c := range []struct{ heads, tiles, ranks int }{{1, 32, 4}, {1, 33, 3}, {8, 5, 4}, {12, 100, 16}} {
		p, g := causalPairing(t, c.heads, c.tiles*usualTile, problem.Open)
		scores := make([]int, c.ranks)
		for _, tasks := range p.groups() {
			for _, pieces := range tasks {
				scores[g.usualOwner(pieces[0].queryTile, c.ranks)] += pieces[0].scores
			}
		}
		if float64(slices.Max(scores)) > 1.03*float64(slices.Min(scores)) {
			t.Errorf("%+v: the ranks have %v scores; want them within 3%%", c, scores)
		}
	}
}

// BenchmarkAttention times tasks in turn with the direct call on as many threads, and reports the best of each.
func BenchmarkAttention(b *testing.B) {
	workers, _ := cluster.Workers()
	defer flashcore.SetThreads(flashcore.SetThreads(workers))
	for _, s := range []workload.Spec{
		{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 8, Hkv: 8, Sq: 8192, Sk: 8192, D: 64}},
		{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 8192, Sk: 8192, D: 64}, Settings: reference.Settings{Causal: true}},
		{DType: flashcore.BFloat16, Shape: workload.Shape{B: 1, H: 8, Hkv: 2, Sq: 8192, Sk: 8192, D: 128}, Settings: reference.Settings{Causal: true}},
		{DType: flashcore.BFloat16, Shape: workload.Shape{B: 1, H: 32, Hkv: 8, Sq: 1, Sk: 65536, D: 128}},
		{DType: flashcore.Float32, Shape: workload.Shape{B: 64, H: 12, Hkv: 12, Sq: 128, Sk: 128, D: 32}},
	} {
		b.Run(s.String(), func(b *testing.B) {
			call := s.Build().Place(flashcore.CPU, "")
			queries, keys := cluster.AttentionLayouts(call.Q.Shape(), call.K.Shape(), 0)
			out, q := scatter(b, call.Out, queries.Tile, nil), scatter(b, call.Q, queries.Tile, nil)
			k, v := scatter(b, call.K, keys.Tile, nil), scatter(b, call.V, keys.Tile, nil)
			direct, tiled := math.Inf(1), math.Inf(1)
			for b.Loop() {
				start := time.Now()
				must(b, call.Start())
				middle := time.Now()
				must(b, cluster.Attention(out, q, k, v, AttentionOptions{Causal: s.Causal}))
				must(b, cluster.Wait())
				direct, tiled = min(direct, middle.Sub(start).Seconds()), min(tiled, time.Since(middle).Seconds())
			}
			b.ReportMetric(1e3*direct, "direct-ms")
			b.ReportMetric(tiled/direct, "tiled/direct")
		})
	}
}
