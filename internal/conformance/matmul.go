package conformance

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// MatMul tests products on one kernel family or baseline.
func (s Suite) MatMul(t *testing.T, kernel string) {
	probe := product{DType: f32, M: 1, N: 1, K: 1}.Build().Place(s.Device, kernel)
	defer closeStage(t, &probe.Stage)
	if _, err := probe.Describe(); errors.Is(err, flashcore.ErrUnsupported) {
		t.Skip(err)
	}
	r := &runner{Suite: s, kernel: kernel}
	r.products(t, "shapes", productShapes())
	if slices.Contains(s.Device.Info().Baselines, kernel) {
		return
	}
	r.products(t, "orientations", productOrientations())
	for round := range s.Rounds + 1 {
		r.products(t, fmt.Sprint("mix", round), productMixes(uint64(round)))
	}
	r.products(t, "tiny", tinyProducts())
	r.products(t, "packed", packedProducts())
	r.products(t, "large", largeProducts())
	if r.hasLayers() {
		r.products(t, "activated", activatedProducts())
	}
	r.specialProducts(t)
	r.report(t)
}

// products checks each case against the oracle, and that a second call repeats its bits.
func (r *runner) products(t *testing.T, name string, cases []product) {
	for n, s := range cases {
		s.Seed += uint64(n)
		r.parallel(t, fmt.Sprintf("%s-%03d", name, n), productWork(s), func(t *testing.T) {
			data := s.Build()
			first := r.judgedProduct(t, s, data)
			if n%4 == 0 && !first.SameBits(r.judgedProduct(t, s, data)) {
				t.Errorf("%v: a second call gave other bits", s)
			}
		})
	}
}

func (r *runner) judgedProduct(t *testing.T, s product, data *workload.MatMul) workload.Result {
	t.Helper()
	call := data.Place(r.Device, r.kernel)
	defer closeStage(t, &call.Stage)
	kernel := r.note(t, call)
	result, err := call.Run()
	if err == nil {
		_, err = data.Judge(result)
	}
	if err != nil {
		t.Fatalf("%v on %s (%s): %v", s, kernel.Family, kernel.Detail, err)
	}
	return result
}

// productWork estimates a product's operations on a kernel that computes whole tiles.
func productWork(s product) float64 {
	s.M, s.N, s.K = (s.M+15)&^15, (s.N+31)&^31, (s.K+32)&^31
	operations, _ := s.Cost()
	return operations
}

// specialProducts covers values that are not normally distributed.
func (r *runner) specialProducts(t *testing.T) {
	constant := func(v *tensor.View, x float64) { workload.Fill(v, func([]int) float64 { return x }) }
	for n, types := range productTypes {
		check := func(name string, s product, edit func(*workload.MatMul)) {
			s = typed(types, s)
			r.parallel(t, fmt.Sprint(name, "-", n), productWork(s), func(t *testing.T) {
				data := s.Build()
				edit(data)
				r.judgedProduct(t, s, data)
			})
		}
		// Out starts as NaN, and must end as 1.
		check("beta-zero", product{M: 1, N: 1, K: 1}, func(m *workload.MatMul) { constant(&m.A, 1); constant(&m.B, 1) })
		check("long-sum", product{M: 2, N: 8, K: 3000}, func(m *workload.MatMul) { constant(&m.A, 1); constant(&m.B, 1) })
		check("long-inner", product{M: 1, N: 1, K: 70001, Alpha: flashcore.Some(1.0 / 128), Bias: f32}, func(m *workload.MatMul) {
			workload.Fill(&m.A, func(i []int) float64 { return float64(i[1] % 7) })
			workload.Fill(&m.B, func(i []int) float64 { return float64(i[0]%7 - 2) })
		})
		for _, rows := range []int{3, 40} {
			check(fmt.Sprint("not-finite-", rows), product{M: rows, N: 24, K: 40}, func(m *workload.MatMul) {
				tensor.Store(m.A.DType, m.A.At(1, 39), math.NaN())
				tensor.Store(m.B.DType, m.B.At(0, 5), math.Inf(1))
			})
		}
	}
}
