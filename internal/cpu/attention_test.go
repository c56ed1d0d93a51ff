package cpu_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
)

var floatTypes = []flashcore.DType{flashcore.Float16, flashcore.BFloat16, flashcore.Float32, flashcore.Float64}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachKernel(t *testing.T, test func(t *testing.T, kernel string)) {
	for _, kernel := range flashcore.CPU.Info().Kernels {
		t.Run(kernel, func(t *testing.T) { test(t, kernel) })
	}
}

func useProcs(t *testing.T, procs int) {
	old := runtime.GOMAXPROCS(procs)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

// threadedCases have tasks of many panels, split keys, and sequences of both few and many rows.
func threadedCases(dtype flashcore.DType) []workload.Spec {
	window := reference.Settings{Window: flashcore.Window{Left: flashcore.Some(70), Right: flashcore.Some(3)}}
	lengths := []int{1, 300, 0, 45}
	return []workload.Spec{
		{DType: dtype, LSE: true, Shape: workload.Shape{B: 2, H: 4, Hkv: 2, Sq: 700, Sk: 733, D: 16}, Settings: window},
		{DType: dtype, LSE: true, Shape: workload.Shape{B: 1, H: 8, Hkv: 2, Sq: 1, Sk: 3000, D: 32}},
		{DType: dtype, Shape: workload.Shape{B: 1, H: 2, Hkv: 2, Sq: 300, Sk: 300, D: 32}, Settings: reference.Settings{Causal: true}},
		{DType: dtype, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 40, Sk: 2600, D: 16}, Mask: flashcore.Bool},
		{
			DType: dtype, Shape: workload.Shape{B: 4, H: 6, Hkv: 6, Sq: 300, Sk: 300, D: 16}, Settings: reference.Settings{Causal: true},
			PackedQ: true, PackedKV: true, QLengths: lengths, KVLengths: lengths, Layouts: workload.Layouts{K: workload.Spaced, Out: workload.Spaced},
		},
	}
}

func TestNarrowPanelsKeepTheBits(t *testing.T) {
	useProcs(t, 16)
	eachKernel(t, func(t *testing.T, kernel string) {
		for _, shape := range []workload.Shape{{B: 2, H: 4, Hkv: 2, Sq: 77, Sk: 301, D: 24}, {B: 2, H: 1, Hkv: 1, Sq: 71, Sk: 100, D: 256}} {
			data := workload.Spec{DType: flashcore.Float32, Shape: shape, LSE: true, Slopes: flashcore.Float32, QLengths: []int{shape.Sq, 30}, KVLengths: []int{shape.Sk, 50}}.Build()
			var results [2]workload.Result
			for narrow := range results {
				call := data.Place(flashcore.CPU, kernel)
				call.Within(&tuning.Forcing{Context: t.Context(), Choice: &tuning.Choice{Settings: tuning.Settings{"narrow_panels": narrow}}})
				var err error
				results[narrow], err = call.Run()
				must(t, err)
			}
			_, err := data.Judge(results[1])
			if must(t, err); !results[1].SameBits(results[0]) {
				t.Errorf("%v: narrow panels give other bits", shape)
			}
		}
	})
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	useProcs(t, 16)
	defer flashcore.SetThreads(flashcore.SetThreads(0))
	eachKernel(t, func(t *testing.T, kernel string) {
		for _, s := range slices.Concat(threadedCases(flashcore.Float32), threadedCases(flashcore.BFloat16), threadedCases(flashcore.Float16)) {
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

// Collections interrupt the kernels with signals and move goroutines between threads, which AMX must survive.
func TestManyCallersBesideTheCollector(t *testing.T) {
	data := workload.Spec{DType: flashcore.BFloat16, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 100, Sk: 200, D: 32}}.Build()
	want, err := data.Place(flashcore.CPU, "").Run()
	must(t, err)
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			call := data.Place(flashcore.CPU, "")
			for round := range 4 {
				if got, err := call.Run(); err != nil || !got.SameBits(want) {
					t.Errorf("a call gave other bits, or the error %v", err)
				}
				if round == caller%16 {
					runtime.GC()
				}
			}
		})
	}
	callers.Wait()
}

// Whole tiles of these masks are hidden, visible or lowered alike, which takes other paths than a random mask.
func TestMasksWithUniformTiles(t *testing.T) {
	eachKernel(t, func(t *testing.T, kernel string) {
		for _, queries := range []int{2, 90} {
			for dtype, levels := range map[flashcore.DType][3]float64{flashcore.Bool: {0, 1, 0}, flashcore.Float32: {math.Inf(-1), 0, -1}} {
				for _, rows := range []int{1, queries} {
					s := workload.Spec{DType: flashcore.BFloat16, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: queries, Sk: 900, D: 16}, LSE: true}
					s.Mask, s.MaskShape = dtype, []int{rows, s.Sk}
					data := s.Build()
					workload.Fill(&data.Mask, func(index []int) float64 { return levels[(index[1]+index[0])/300%3] })
					if _, err := data.Place(flashcore.CPU, kernel).Check(); err != nil {
						t.Errorf("%v: %v", s, err)
					}
				}
			}
		}
	})
}

// Steep slopes make large scores of all keys when a query stands far from them, unless the common part is kept apart.
func TestALiBiFarFromTheKeys(t *testing.T) {
	eachKernel(t, func(t *testing.T, kernel string) {
		for _, queries := range []int{1, 20} {
			s := workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 2, Hkv: 2, Sq: queries, Sk: 50, D: 16}, LSE: true}
			s.Slopes, s.QOffset = tensor.Float32, flashcore.Some(1<<20)
			data := s.Build()
			workload.Fill(&data.Slopes, func([]int) float64 { return 0.3 })
			if _, err := data.Place(flashcore.CPU, kernel).Check(); err != nil {
				t.Errorf("%v: %v", s, err)
			}
		}
	})
}

// The whole call would take hours, and its scores 16 TB.
func TestLongCallIsSmallAndCancels(t *testing.T) {
	const length = 1 << 21
	x := flashcore.Wrap(make([]float32, 64), 1, 1, 1, 64).Broadcast(1, 1, length, 64)
	out := flashcore.Wrap(make([]float32, length), 1, 1, length, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := flashcore.Attention(out, x, x, x.Slice(3, 0, 1), flashcore.AttentionOptions{Context: ctx})
	runtime.ReadMemStats(&after)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the call returned %v", err)
	}
	if used := int(after.TotalAlloc - before.TotalAlloc); used > flashcore.CPU.Info().Units<<21 {
		t.Errorf("the call allocated %d bytes", used)
	}
}
