package main

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/measure"
	"github.com/flashcore-go/flashcore/internal/workload"
)

func bench(t *testing.T, flags string) (r report) {
	t.Helper()
	must(t, json.Unmarshal([]byte(succeed(t, "bench attention --device cpu --time 1ms --json "+flags)), &r))
	return r
}

func TestBenchTable(t *testing.T) {
	wantText(t, succeed(t, "bench --device cpu --time 1ms --shape 1,2,32,16 --shape 1,4,2,1,64,16 --dtype bfloat16 --baselines"),
		"measured limits", "bfloat16 1,2,2,32,32,16", "bfloat16 1,4,2,1,64,16", "p99", "scalar: ", "unfused: ", "call and wait")
}

func TestBenchSetsDevicesSideBySide(t *testing.T) {
	wantText(t, succeed(t, "bench matmul --device cpu,cpu --time 1ms --shape 8,8,8"), "cpu, ", "× the speed of cpu")
}

func TestBenchCountsVisibleScores(t *testing.T) {
	for flags, c := range map[string]struct{ scores, rows float64 }{
		"--shape 1,1,64,8":                         {64 * 64, 128},
		"--shape 1,1,64,8 --causal":                {64 * 65 / 2, 128},
		"--shape 2,4,1,1,100,8 --window 9,0":       {2 * 4 * 10, 2 * (4 + 10)},
		"--shape 1,1,1,2,20,8 --paged 16 --packed": {2 * 20, 22},
	} {
		r := bench(t, flags)
		call := r.Results[0].Call
		if r.Hardware == "" || r.Go == "" || !(call.P50 <= call.P90 && call.P90 <= call.P99) {
			t.Errorf("%s: %+v with %+v", flags, r, call)
		}
		if math.Round(call.GFLOPS*call.P50*1e9) != 4*8*c.scores || math.Round(call.GBS*call.P50*1e9) != 2*8*4*c.rows {
			t.Errorf("%s: %+v does not count %+v", flags, call, c)
		}
	}
}

func TestBenchOptions(t *testing.T) {
	wantText(t, bench(t, "--shape 2,2,40,8 --softcap 5 --dv 16 --mask float --alibi --sinks --lse --shortest 4 --paged 16 --token-major").Results[0].Problem,
		"softcap=5", "Dv=16", "mask=float32[40 48]", "alibi", "sinks", "lse", "q_lengths", "kv_lengths", "page_size=16", "Q:swapped")
}

func TestBenchBackward(t *testing.T) {
	wantText(t, bench(t, "--shape 1,2,40,8 --backward --dropout 0.5").Results[0].Problem, "backward float32", "dropout=0.5")
}

// steadyTimer stands for a GPU on which replay n takes n milliseconds.
type steadyTimer struct{}

func (steadyTimer) TimeKernels(replays int, enqueue func(flashcore.Stream) error) (seconds []float64, err error) {
	for n := range replays {
		seconds = append(seconds, float64(replays-n)/1e3)
	}
	return seconds, enqueue(nil)
}

func TestKernelTimeIsPerLaunch(t *testing.T) {
	data := workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 1, Sk: 1, D: 1}}.Build()
	calls := []*workload.Call{data.Place(flashcore.CPU, ""), data.Place(flashcore.CPU, "")}
	rig := measure.Rig{Timer: steadyTimer{}, Copies: []workload.Trial{calls[0], calls[1]}}
	samples, err := rig.Kernels(391*time.Millisecond, 1, 1.0/1024)
	must(t, err)
	got := summarise(samples)
	if want := (timing{Samples: 100, P50: 0.05 / 4, P90: 0.09 / 4, P99: 0.099 / 4}); *got != want {
		t.Errorf("got %+v; want %+v", got, want)
	}
	for _, call := range calls {
		if out, err := flashcore.Read[float32](call.Out); err != nil || math.IsNaN(float64(out[0])) {
			t.Errorf("a copy of the problem was not run: %v, %v", out, err)
		}
	}
}
