//go:build linux || darwin

package stress

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

var operationNames = slices.Sorted(maps.Keys(operations))

// checkCall makes a call on fenced and strided tensors, and again in plain Go on contiguous ones.
// The two must refuse it alike, or agree. It reports whether they took it.
func checkCall(t *testing.T, name, kernel string, bytes []byte) bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	fast := &arena{tape: tape{bytes: bytes}, t: t, kernel: kernel, random: rand.New(rand.NewPCG(1, 2))}
	plain := &arena{tape: tape{bytes: bytes}, t: t, kernel: "go", random: rand.New(rand.NewPCG(1, 2)), plain: true}
	fastErr, plainErr := operations[name](fast), operations[name](plain)
	if fmt.Sprint(fastErr) != fmt.Sprint(plainErr) {
		t.Fatalf("%s gave %v on %s, and %v in plain Go", name, fastErr, kernel, plainErr)
	}
	if fastErr != nil {
		if !errors.Is(fastErr, flashcore.ErrInvalid) && !errors.Is(fastErr, flashcore.ErrType) {
			t.Fatalf("%s gave %v, which is of no kind", name, fastErr)
		}
		return false
	}
	// Every output shares the errors of the coarsest. Both sides round, and gradients are allowed twice the error.
	tolerance := 0.0
	for _, out := range fast.outputs {
		if out.DType().IsFloat() {
			tolerance = max(tolerance, 4*workload.Tolerance(out.DType()))
		}
	}
	for n, out := range fast.outputs {
		if !fast.wild && out.DType().IsFloat() {
			if difference := distance(t, out, plain.outputs[n]); !(difference <= tolerance) {
				t.Fatalf("output %d of %s, %v with strides %v, is %.2g from plain Go's on %s", n, name, out, out.Strides(), difference, kernel)
			}
		}
	}
	return true
}

// distance is relative to the norm of want, or to that of as many ones, since a gradient may cancel to nothing.
func distance(t *testing.T, got, want flashcore.Tensor) float64 {
	x, xErr := flashcore.Read[float64](got)
	y, yErr := flashcore.Read[float64](want)
	must(t, xErr, yErr)
	differences, squares := 0.0, 16.0
	for i := range x {
		if squares++; !math.IsInf(y[i], 0) || x[i] != y[i] {
			differences, squares = differences+(x[i]-y[i])*(x[i]-y[i]), squares+y[i]*y[i]
		}
	}
	return math.Sqrt(differences / squares)
}

func FuzzOperations(f *testing.F) {
	for operation := range operationNames {
		for seed := range uint64(4) {
			f.Add(uint8(operation), uint8(seed), randomTape(seed))
		}
	}
	kernels := flashcore.CPU.Info().Kernels
	f.Fuzz(func(t *testing.T, operation, kernel uint8, bytes []byte) {
		checkCall(t, operationNames[int(operation)%len(operationNames)], kernels[int(kernel)%len(kernels)], bytes)
	})
}

func TestNothingIsTouchedOutsideTensors(t *testing.T) {
	const calls = 120
	for _, kernel := range flashcore.CPU.Info().Kernels {
		for _, name := range operationNames {
			t.Run(kernel+"/"+name, func(t *testing.T) {
				taken := 0
				for seed := range uint64(calls) {
					t.Run(fmt.Sprint(seed), func(t *testing.T) {
						if checkCall(t, name, kernel, randomTape(seed)) {
							taken++
						}
					})
				}
				if taken < calls/4 {
					t.Errorf("%d of %d calls were valid", taken, calls)
				}
			})
		}
	}
}
