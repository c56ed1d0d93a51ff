//go:build !race

package flashcore_test

import (
	"runtime"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// The race detector makes sync.Pool drop its items, so these tests cannot run under it.

func TestWarmCallsAllocateNothing(t *testing.T) {
	prefill, decode := workload.Shape{B: 2, H: 4, Hkv: 2, Sq: 128, Sk: 128, D: 64}, workload.Shape{B: 2, H: 8, Hkv: 2, Sq: 1, Sk: 4096, D: 64}
	for _, s := range []workload.Spec{
		{DType: flashcore.Float32, Shape: workload.Shape{B: 2, H: 2, Hkv: 2, Sq: 8, Sk: 8, D: 8}},
		{DType: flashcore.Float32, Shape: prefill, LSE: true, Mask: flashcore.Bool, Sinks: flashcore.Float32},
		{DType: flashcore.Float16, Shape: prefill, PackedQ: true, PackedKV: true, QLengths: []int{9, 128}, KVLengths: []int{128, 70}},
		{DType: flashcore.BFloat16, Shape: decode, PageSize: 16, KVLengths: []int{4096, 100}},
	} {
		call := s.Build().Place(flashcore.CPU, "")
		if n := testing.AllocsPerRun(10, func() { must(t, call.Start()) }); n != 0 {
			t.Errorf("%v: %v allocations", s, n)
		}
	}

	kCache, vCache, token, lengths := floats(1, 2, 16, 8), floats(1, 2, 16, 8), floats(1, 1, 2, 8), ints(3)
	if n := testing.AllocsPerRun(10, func() {
		k := token.Transpose(1, 2).Slice(2, 0, 1).Reshape(2, 1, 8).Broadcast(1, 2, 1, 8)
		must(t, flashcore.AppendKV(kCache, vCache, k, k, lengths, flashcore.AppendOptions{}))
	}); n != 0 {
		t.Errorf("views and AppendKV: %v allocations", n)
	}
}

// The scores of this problem would take 16 GB. The window only keeps the test quick.
func TestWorkingMemoryIsSmall(t *testing.T) {
	x, out := floats(1, 1, 65536, 64), floats(1, 1, 65536, 64)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, flashcore.Attention(out, x, x, x, flashcore.AttentionOptions{Causal: true, Window: flashcore.Window{Left: flashcore.Some(16)}}))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used >= 64e6 {
		t.Errorf("the call allocated %d bytes", used)
	}
}

func TestWarmLayersAllocateNothing(t *testing.T) {
	for _, dtype := range []flashcore.DType{flashcore.BFloat16, flashcore.Float32, flashcore.Float64} {
		_, calls := layerCalls(t, dtype)
		for name, call := range calls {
			if n := testing.AllocsPerRun(10, func() { must(t, call()) }); n != 0 {
				t.Errorf("%s in %v: %v allocations", name, dtype, n)
			}
		}
	}
}
