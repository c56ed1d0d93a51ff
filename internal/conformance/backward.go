package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// Training tests dropout, the saved statistics and the backward pass of one kernel family.
func (s Suite) Training(t *testing.T, kernel string) {
	r := &runner{Suite: s, kernel: kernel}
	if r.refusesTraining(t) {
		return
	}
	r.group(t, "dropout", dropoutCases())
	r.backwardGroup(t, "basic", basicCases())
	for round := range s.Rounds + 1 {
		r.backwardGroup(t, fmt.Sprint("mix", round), backwardMixes(uint64(round)))
	}
	r.backwardGroup(t, "heads", everyNth(3, headSizeCases()))
	r.backwardGroup(t, "edges", everyNth(4, edgeCases()))
	r.backwardGroup(t, "windows", everyNth(3, windowCases()))
	r.backwardGroup(t, "layouts", withAllGradients(everyNth(2, layoutCases())))
	r.backwardGroup(t, "masks", maskGradientCases())
	r.backwardGroup(t, "empty", withAllGradients(emptyCases()))
	r.backwardGroup(t, "large", largeBackwardCases())
	r.gradientFaults(t)
	r.repeatableGradients(t)
	r.report(t)
}

// refusesTraining reports whether the device has no backward pass, which it must then say by name.
func (r *runner) refusesTraining(t *testing.T) bool {
	t.Helper()
	call := sized(f32, 1, 1, 1, 1, 1, 8).BuildBackward().Place(r.Device, r.kernel)
	defer closeStage(t, &call.Forward.Stage)
	_, err := call.Describe()
	return errors.Is(err, flashcore.ErrUnsupported) && strings.HasPrefix(err.Error(), r.Device.String()+" has no backward pass")
}

// backwardWork counts the two products of the forward pass and the five of the backward one.
func backwardWork(s spec) float64 { return 3.5 * work(s) }

// backwardGroup is group for both passes. Every third case is deterministic, and must repeat its bits.
func (r *runner) backwardGroup(t *testing.T, name string, cases []spec) {
	for n, s := range cases {
		if s.PageSize != 0 {
			continue
		}
		s.Seed, s.Deterministic = s.Seed+uint64(n), n%3 == 0
		r.parallel(t, fmt.Sprintf("backward-%s-%03d", name, n), backwardWork(s), func(t *testing.T) {
			data := s.BuildBackward()
			first := r.judgedBackward(t, s, data)
			if s.Deterministic && !first.SameBits(&r.runBackward(t, s, data).Gradients) {
				t.Errorf("%v: a second call gave other bits", s)
			}
		})
	}
}

func (r *runner) runBackward(t *testing.T, s spec, data *workload.Backward) *workload.BackwardResult {
	t.Helper()
	call := data.Place(r.Device, r.kernel)
	defer closeStage(t, &call.Forward.Stage)
	r.note(t, call)
	result, err := call.Run()
	if err != nil {
		t.Fatalf("%v: %v", s, err)
	}
	return &result
}

func (r *runner) judgedBackward(t *testing.T, s spec, data *workload.Backward) *workload.Gradients {
	t.Helper()
	result := r.runBackward(t, s, data)
	if _, err := data.Judge(result); err != nil {
		call := data.Place(r.Device, r.kernel)
		defer closeStage(t, &call.Forward.Stage)
		kernel, _ := call.Describe()
		t.Fatalf("%v on %s (%s): %v", s, kernel.Family, kernel.Detail, err)
	}
	return &result.Gradients
}

func everyNth(n int, cases []spec) (chosen []spec) {
	for run := range slices.Chunk(cases, n) {
		chosen = append(chosen, run[len(chosen)%len(run)])
	}
	return chosen
}

func withAllGradients(cases []spec) []spec {
	for i := range cases {
		s := &cases[i]
		s.DLSE, s.DSinks, s.DMask = true, s.Sinks != 0, s.Mask.IsFloat()
	}
	return cases
}

func dropping(s spec, probability float64) spec {
	s.Dropout, s.DropoutSeed = probability, 0xfedcba9876543210
	return s
}

// dropoutCases are forward passes alone, so they include pages and split keys.
func dropoutCases() (cases []spec) {
	for n, s := range slices.Concat(basicCases(), everyNth(9, decodeCases())) {
		s.SeedTensor = n%2 == 0
		cases = append(cases, dropping(s, []float64{0.1, 0.5, 0.9}[n%3]))
	}
	return append(cases, dropping(sized(f16, 1, 2, 1, 40, 70, 64), 1))
}

// backwardMixes are half of the forward mixes, with pages turned into lengths.
func backwardMixes(seed uint64) []spec {
	random := rand.New(rand.NewPCG(seed, 2))
	cases := everyNth(2, MixedCases(seed))
	for i := range cases {
		s := &cases[i]
		s.PageSize = 0
		s.DLSE, s.DSinks, s.DMask = random.IntN(2) == 0, s.Sinks != 0 && random.IntN(4) > 0, s.Mask.IsFloat() && random.IntN(3) > 0
		if random.IntN(3) == 0 {
			s.Dropout, s.DropoutSeed, s.SeedTensor = pick(random, 0.1, 0.5), random.Uint64(), random.IntN(2) == 0
		}
	}
	return cases
}

// maskGradientCases sum over every set of axes.
func maskGradientCases() (cases []spec) {
	for summed := range 16 {
		s := sized([]flashcore.DType{bf16, f32, f32}[summed%3], 2, 4, 2, 37, 140, 24)
		s.Mask, s.MaskShape, s.Causal = f32, []int{s.B, s.H, s.Sq, s.Sk}, summed%5 == 0
		for axis := range s.MaskShape {
			if summed>>axis&1 == 1 {
				s.MaskShape[axis] = 1
			}
		}
		cases = append(cases, s)
	}
	return withAllGradients(cases)
}

func largeBackwardCases() []spec {
	cases := slices.DeleteFunc(largeCases(), func(s spec) bool { return s.Sq == 1 })
	return append(cases, dropping(causal(sized(bf16, 2, 8, 4, 1024, 1024, 64)), 0.1), sized(f32, 1, 1, 1, 5000, 70, 32), sized(f32, 1, 4, 1, 2, 5000, 32))
}

// gradientFaults runs the known faults whose gradients mean something.
func (r *runner) gradientFaults(t *testing.T) {
	// Each of these is zero: the gradient, the axis and the positions along it.
	zeros := map[string][][4]int{
		"row-with-no-key": {{workload.DQ, 2, 5, 6}},
		"right-padding":   {{workload.DQ, 2, 5, 8}, {workload.DK, 2, 5, 8}, {workload.DV, 2, 5, 8}},
		"empty-sequences": {{workload.DK, 0, 0, 2538}, {workload.DV, 0, 0, 2538}, {workload.DK, 0, 5120, 8192}, {workload.DV, 0, 5120, 8192}},
	}
	zeros["empty-sequences-float32"] = zeros["empty-sequences"]
	others := []string{"more-queries-than-keys", "mask-rows-of-33", "packed-qkv", "lowest-mask", "lowest-mask-float16", "grid-limit-batch", "grid-limit-heads"}
	for _, f := range slices.Concat(typedFaults(), faultsInAnyType(f16), faultsInAnyType(bf16), faultsInAnyType(f32), faultsInAnyType(f64)) {
		if zeros[f.name] == nil && !slices.Contains(others, f.name) {
			continue
		}
		r.parallel(t, fmt.Sprintf("backward-%s-%v", f.name, f.spec.DType), backwardWork(f.spec), func(t *testing.T) {
			data := f.spec.BuildBackward()
			if f.prepare != nil {
				// The judge expects values of normal size.
				values := slices.Clone(workload.Memory(&data.V))
				if f.prepare(data.Attention); len(workload.Memory(&data.V)) == len(values) {
					copy(workload.Memory(&data.V), values)
				}
			}
			gradients := r.judgedBackward(t, f.spec, data)
			for _, zero := range zeros[f.name] {
				part := gradients[zero[0]]
				part.Narrow(zero[1], zero[2], zero[3])
				expectZeros(t, &part)
			}
		})
	}
}

func expectZeros(t *testing.T, v *tensor.View) {
	t.Helper()
	for index := range reference.Indices(v.Dims()) {
		if got := v.Float(index...); got != 0 {
			t.Fatalf("%v is %v; want 0", index, got)
		}
	}
}

func (r *runner) repeatableGradients(t *testing.T) {
	const runs = 30
	s := sized(bf16, 2, 16, 2, 2048, 2048, 128)
	s.Deterministic = true
	r.parallel(t, "backward-repeatable", runs*backwardWork(s), func(t *testing.T) {
		data := s.BuildBackward()
		first := r.judgedBackward(t, s, data)
		for run := 1; run < runs; run++ {
			if !first.SameBits(&r.runBackward(t, s, data).Gradients) {
				t.Fatalf("%v: run %d gave other bits", s, run)
			}
		}
	})
}
