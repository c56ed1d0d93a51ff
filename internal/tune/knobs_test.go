package tune

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore"
	_ "github.com/flashcore-go/flashcore/cuda"
	_ "github.com/flashcore-go/flashcore/internal/opencl/quick"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
	_ "github.com/flashcore-go/flashcore/opencl"
)

var compiledDraws = flag.Int("draws", 1, "how many sets of settings to try on a device that compiles a kernel for each")

func eachDevice[T interface{ Run(string, func(T)) bool }](t T, run func(T, flashcore.Device)) {
	devices, _ := flashcore.Devices()
	for _, device := range devices {
		if !strings.HasPrefix(device.String(), "cudnn") {
			t.Run(device.String(), func(t T) { run(t, device) })
		}
	}
}

// A stored value meets other shapes and values than it was checked with, and a file may hold any.
func TestAnySettingsAreRight(t *testing.T) {
	const f32, bf16 = flashcore.Float32, flashcore.BFloat16
	prefill := workload.Spec{DType: bf16, Shape: workload.Shape{B: 1, H: 6, Hkv: 2, Sq: 150, Sk: 611, D: 40}, LSE: true}
	prefill.Causal = true
	cached := workload.Spec{DType: f32, Shape: workload.Shape{B: 2, H: 4, Hkv: 1, Sq: 1, Sk: 1100, D: 64}, KVLengths: []int{1030, 70}}
	problems := []workload.Problem{
		prefill, cached,
		workload.MatMulSpec{DType: f32, M: 131, N: 270, K: 601, Beta: 1, Bias: f32},
		workload.MatMulSpec{DType: bf16, M: 72, N: 296, K: 1112, B: workload.Transposed},
		workload.MatMulSpec{DType: f32, BType: bf16, M: 3, N: 1300, K: 520, Packed: true},
		workload.RoPESpec{DType: bf16, B: 2, H: 5, Hk: 3, S: 37, D: 128},
		workload.BackwardSpec{Spec: prefill},
	}
	eachDevice(t, func(t *testing.T, device flashcore.Device) {
		draws, random := 40, rand.New(rand.NewPCG(0, 0))
		if device != flashcore.CPU {
			draws = *compiledDraws
		}
		for _, spec := range problems {
			if _, backward := spec.(workload.BackwardSpec); backward && strings.HasPrefix(device.String(), "opencl") {
				continue
			}
			subject := Place(t.Context(), device, spec)
			for range draws {
				settings := drawn(t, subject, func(k tuning.Knob, _ tuning.Settings) int { return k.Values[random.IntN(len(k.Values))] })
				if err := subject.Check(settings); err != nil || len(settings) == 0 {
					t.Errorf("%v with %v: %v", spec, settings, err)
				}
			}
			must(t, subject.Close())
		}
	})
}

// drawn gives each knob a value in turn.
func drawn(t testing.TB, subject Subject, value func(tuning.Knob, tuning.Settings) int) tuning.Settings {
	settings := tuning.Settings{}
	for i := 0; ; i++ {
		knobs, err := subject.Knobs(settings)
		if must(t, err); i >= len(knobs) {
			return settings
		}
		settings[knobs[i].Name] = value(knobs[i], settings)
	}
}

// BenchmarkRecovery searches from the slowest value of each knob, and from the defaults. It reports the times of the
// poor start, and of where it leads, over that of where the defaults lead.
func BenchmarkRecovery(b *testing.B) {
	eachDevice(b, func(b *testing.B, device flashcore.Device) {
		dtype := map[bool]flashcore.DType{true: flashcore.Float16, false: flashcore.Float32}[strings.HasPrefix(device.String(), "cuda")]
		for n, spec := range Typical(device, dtype) {
			b.Run(fmt.Sprint(n), func(b *testing.B) {
				subject := Place(b.Context(), device, spec)
				defer subject.Close()
				poor := drawn(b, subject, func(k tuning.Knob, settings tuning.Settings) int {
					seconds := make([]float64, len(k.Values))
					for i, value := range k.Values {
						settings[k.Name] = value
						seconds[i], _ = subject.Time(settings)
					}
					return k.Values[slices.Index(seconds, slices.Max(seconds))]
				})
				best, err := Search(b.Context(), subject, nil)
				must(b, err)
				recovered, err := Search(b.Context(), subject, poor)
				must(b, err)
				for unit, settings := range map[string]tuning.Settings{"default/best": nil, "poor/best": poor, "recovered/best": recovered.Settings} {
					outcome, err := Duel(b.Context(), subject, settings, best.Settings)
					must(b, err)
					b.ReportMetric(outcome.Gain(), unit)
				}
				b.Logf("%v: %.1f µs with %v; the poor start led to %v", spec, best.After*1e6, best.Settings, recovered.Settings)
			})
		}
	})
}
