// Package conformance is the one suite that every device and kernel family must pass. It uses the public API alone.
//
// Each case is a parallel subtest, named so that -run picks it alone. A case that needs more floating-point
// operations than the budget is left out, so that the suite also fits emulators and sanitizers.
package conformance

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// Budgets, in floating-point operations for each case, counted in whole tiles.
const (
	Small     = 2e7
	Medium    = 2e9
	Unlimited = math.MaxFloat64
)

const (
	f16, bf16, f32, f64 = flashcore.Float16, flashcore.BFloat16, flashcore.Float32, flashcore.Float64
)

var floatTypes = []flashcore.DType{f16, bf16, f32, f64}

type (
	spec  = workload.Spec
	shape = workload.Shape
)

// Suite is the suite for one device. Nothing else may use the device's own stream while it runs.
type Suite struct {
	Device flashcore.Device
	Budget float64
	// Rounds is how many more times to draw the random mixes of options, each from a new seed.
	Rounds int
	// Shards, if not 0, deals the cases among so many processes, of which this is number Shard.
	// A GPU driver compiles only one kernel at a time in each.
	Shard, Shards int
}

// Run runs everything: attention and products on each kernel family and baseline, then the other operations.
func (s Suite) Run(t *testing.T) {
	info := s.Device.Info()
	for _, kernel := range slices.Concat(info.Kernels, info.Baselines) {
		t.Run(kernel, func(t *testing.T) { s.Attention(t, kernel) })
		t.Run("matmul-"+kernel, func(t *testing.T) { s.MatMul(t, kernel) })
	}
	if s.Device != flashcore.CPU && len(info.Kernels) > 1 {
		t.Run("unforced", func(t *testing.T) { s.Attention(t, "") }) // a GPU picks the family for each problem
	}
	for _, kernel := range info.Kernels {
		t.Run("training-"+kernel, func(t *testing.T) { s.Training(t, kernel) })
	}
	t.Run("operations", s.Operations)
	families := []string{""}
	if s.Device == flashcore.CPU {
		families = info.Kernels
	}
	for _, kernel := range families {
		t.Run("rope"+kernel, func(t *testing.T) { s.RoPE(t, kernel) })
		t.Run("layers"+kernel, func(t *testing.T) { s.Layers(t, kernel) })
	}
}

// Attention tests one kernel family, or one baseline on what baselines cover.
func (s Suite) Attention(t *testing.T, kernel string) {
	r := &runner{Suite: s, kernel: kernel}
	if slices.Contains(s.Device.Info().Baselines, kernel) {
		r.group(t, "basic", basicCases())
		return
	}
	r.outOfRange(t)
	r.group(t, "heads", headSizeCases())
	for round := range s.Rounds + 1 {
		r.group(t, fmt.Sprint("mix", round), MixedCases(uint64(round)))
	}
	r.group(t, "basic", basicCases())
	r.group(t, "edges", edgeCases())
	r.group(t, "decode", decodeCases())
	r.group(t, "windows", windowCases())
	r.group(t, "layouts", layoutCases())
	r.group(t, "empty", emptyCases())
	r.group(t, "large", largeCases())
	r.knownFaults(t)
	r.nanRules(t)
	r.farOffsets(t)
	r.report(t)
}

// Operations tests append, merge and copy.
func (s Suite) Operations(t *testing.T) {
	r := &runner{Suite: s}
	r.appendOutOfRange(t)
	r.appends(t)
	r.merges(t)
	r.copies(t)
}

type runner struct {
	Suite

	kernel           string
	started, leftOut int
	// families holds the kernel family that each case ran on, by the case's name.
	families sync.Map
}

// report logs, once the cases have ended, how many there were.
func (r *runner) report(t *testing.T) {
	t.Cleanup(func() {
		counts := map[any]int{}
		for _, family := range r.families.Range {
			counts[family]++
		}
		t.Logf("%d cases run, %d over the budget; by kernel family: %v", r.started, r.leftOut, counts)
	})
}

// note records the kernel of a case.
func (r *runner) note(t *testing.T, call workload.Trial) flashcore.KernelInfo {
	kernel, _ := call.Describe()
	r.families.Store(t.Name(), cmp.Or(kernel.Family, "none"))
	return kernel
}

// parallel starts a subtest if its work is within the budget. Parallel subtests begin once their parent's function
// has returned, so serial ones have the device's stream, and its errors, to themselves.
func (r *runner) parallel(t *testing.T, name string, work float64, test func(t *testing.T)) {
	if work > r.Budget {
		r.leftOut++
		return
	}
	r.serial(t, name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// serial runs a subtest if it falls to this shard.
func (r *runner) serial(t *testing.T, name string, test func(t *testing.T)) {
	const neighbours = 6 // which often share a kernel
	if r.started++; r.Shards == 0 || r.started/neighbours%r.Shards == r.Shard {
		t.Run(name, test)
	}
}

// group checks each case against the oracle, and that a second call repeats its bits.
func (r *runner) group(t *testing.T, name string, cases []spec) {
	for n, s := range cases {
		s.Seed += uint64(n)
		r.parallel(t, fmt.Sprintf("%s-%03d", name, n), work(s), func(t *testing.T) {
			data := s.Build()
			first := r.judged(t, s, data)
			if n%4 == 0 && !first.SameBits(r.run(t, s, data)) {
				t.Errorf("%v: a second call gave other bits", s)
			}
		})
	}
}

func (r *runner) run(t *testing.T, s spec, data *workload.Attention) workload.Result {
	t.Helper()
	call := data.Place(r.Device, r.kernel)
	defer closeStage(t, &call.Stage)
	r.note(t, call)
	result, err := call.Run()
	if err != nil {
		t.Fatalf("%v: %v", s, err)
	}
	return result
}

func (r *runner) judged(t *testing.T, s spec, data *workload.Attention) workload.Result {
	t.Helper()
	result := r.run(t, s, data)
	if _, err := data.Judge(result); err != nil {
		call := data.Place(r.Device, r.kernel)
		defer closeStage(t, &call.Stage)
		kernel, _ := call.Describe()
		t.Fatalf("%v on %s (%s): %v", s, kernel.Family, kernel.Detail, err)
	}
	return result
}

func closeStage(t *testing.T, stage *workload.Stage) {
	t.Helper()
	if err := stage.Close(); err != nil {
		t.Error(err)
	}
}

// work estimates a problem's operations on a kernel that computes whole tiles.
func work(s spec) float64 {
	whole := func(n, tile int) float64 { return float64((n + tile - 1) / tile * tile) }
	rows := whole(s.Sq*s.H/max(s.Hkv, 1), 32)
	return 2 * float64(s.B*s.Hkv) * rows * whole(s.Sk, 64) * (whole(s.D, 32) + whole(cmp.Or(s.Dv, s.D), 32))
}
