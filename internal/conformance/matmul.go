package conformance

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type product = workload.MatMulSpec

// productTypes lists the types of a and b that go together.
var productTypes = [][2]flashcore.DType{{f16, f16}, {bf16, bf16}, {f32, f32}, {f64, f64}, {f32, f16}, {f32, bf16}}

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

func typed(types [2]flashcore.DType, s product) product {
	s.DType, s.BType = types[0], types[1]
	return s
}

// productShapes has NumPy's rules: square, tall and wide matrices, vectors, empty axes and batches.
func productShapes() (cases []product) {
	for n, s := range []product{
		{M: 1, N: 1, K: 1}, {M: 10, N: 10, K: 10}, {M: 100, N: 150, K: 200}, {M: 300, N: 8, K: 24}, {M: 8, N: 300, K: 24},
		{M: 1, N: 40, K: 72, AVector: true}, {M: 40, N: 1, K: 72, BVector: true}, {M: 1, N: 1, K: 333, AVector: true, BVector: true},
		{M: 1, N: 24, K: 16, AVector: true, BBatch: []int{3}}, {M: 24, N: 1, K: 16, BVector: true, ABatch: []int{2, 3}},
		{M: 0, N: 8, K: 8}, {M: 8, N: 0, K: 8}, {M: 8, N: 8, K: 8, ABatch: []int{0}, BBatch: []int{1}},
		{M: 9, N: 16, K: 0}, {M: 40, N: 9, K: 0, Beta: 2, Bias: f32},
		{M: 24, N: 16, K: 40, ABatch: []int{3}}, {M: 24, N: 16, K: 40, BBatch: []int{3}},
		{M: 24, N: 16, K: 8, ABatch: []int{2, 3}, BBatch: []int{2, 3}, A: workload.Swapped},
		{M: 5, N: 8, K: 8, ABatch: []int{2, 1, 3, 1}, BBatch: []int{2, 1, 2}},
	} {
		cases = append(cases, typed(productTypes[2], s), typed(productTypes[n%2], s), typed(productTypes[3+n%3], s))
	}
	return cases
}

// productOrientations takes each type through each way to store its operands, with many rows and with few.
func productOrientations() (cases []product) {
	ways := []workload.Layout{workload.Dense, workload.Transposed}
	for n, types := range productTypes {
		for _, b := range ways {
			for _, a := range ways {
				cases = append(cases, typed(types, product{M: 72, N: 88, K: 136, A: a, B: b}))
			}
			for _, rows := range []int{1, 2 + n, 16} {
				cases = append(cases, typed(types, product{M: rows, N: 72, K: 1096, B: b, Bias: types[rows%2]}))
			}
		}
	}
	for _, types := range productTypes { // the bias runs across the stored rows of the result
		cases = append(cases, typed(types, product{M: 24, N: 40, K: 8, Out: workload.Transposed, Bias: f32}))
	}
	return cases
}

// productMixes draws sizes around the edges of tiles, with any layouts and options. Half are aligned.
func productMixes(seed uint64) (cases []product) {
	random := rand.New(rand.NewPCG(seed, 7))
	for n := range 72 {
		aligned := random.IntN(2) == 0
		side := func() int {
			if aligned {
				return 8 * pick(random, 1, 2, 3, 5, 8, 9, 16, 17, 33)
			}
			return pick(random, 2, 4, 8, 16, 32, 48, 64, 128, 256) + random.IntN(3) - 1
		}
		layout := func() workload.Layout {
			if aligned {
				return pick(random, workload.Dense, workload.Swapped, workload.Padded, workload.Transposed)
			}
			return workload.Layout(random.IntN(int(workload.LayoutCount)))
		}
		s := typed(productTypes[n%len(productTypes)], product{M: side(), N: side(), K: side(), A: layout(), B: layout(), Out: layout(), Rest: layout()})
		s.Seed, s.Bias, s.Beta = seed<<16, pick(random, 0, 0, f32, s.DType, s.BType), pick(random, 0, 0, 1, -0.5)
		s.Alpha = pick(random, flashcore.Optional[float64]{}, flashcore.Some(-0.25), flashcore.Some(3.0))
		s.ABatch, s.BBatch = pick(random, nil, nil, []int{2}, []int{2, 1}), pick(random, nil, nil, []int{2})
		if s.B == workload.Repeated {
			s.K = min(s.K, 2) // longer sums of one repeated row cancel, and have no relative accuracy
		}
		cases = append(cases, s)
	}
	return cases
}

// packedProducts has weights that were packed beforehand. A GPU runs its usual kernels on them.
func packedProducts() (cases []product) {
	for n, s := range slices.Concat(productMixes(100)[:36], productOrientations()[:30]) {
		s.Packed, s.BBatch = true, nil
		if n%3 == 0 {
			s.M = 1 + n%17
		}
		cases = append(cases, s)
	}
	for _, types := range productTypes {
		cases = append(cases, typed(types, product{M: 3, N: 9, K: 0, Packed: true, Bias: f32}),
			typed(types, product{M: 40, N: 1100, K: 531, B: workload.Transposed, Packed: true, Bias: f32, Beta: 1}))
	}
	return cases
}

// activatedProducts has each way to finish a sum, with an activation. Alpha keeps the sums where that curves.
func activatedProducts() (cases []product) {
	cases = productMixes(200)[:18]
	for n, types := range productTypes {
		cases = append(cases, typed(types, product{M: 1 + n, N: 72, K: 1096, B: workload.Layout(n%2) * workload.Transposed, Packed: n%3 == 0}),
			typed(types, product{M: 40, N: 37, K: 531, Beta: 1}), typed(types, product{M: 600, N: 1536, K: 384, B: workload.Transposed, Packed: true, Bias: f32}))
	}
	for n := range cases {
		s := &cases[n]
		s.Alpha, s.Activation = flashcore.Some(1/math.Sqrt(float64(s.K))), flashcore.GELU+flashcore.Activation((n+n/6)%2)
	}
	return cases
}

// largeProducts passes the sizes of caches, of a GPU's resident grid, and of sums that are split.
func largeProducts() (cases []product) {
	const turned = workload.Transposed
	for _, types := range productTypes {
		for _, s := range []product{
			{M: 1000, N: 800, K: 500}, {M: 264, N: 520, K: 1160, B: turned, Beta: 1}, {M: 40, N: 24, K: 20000, A: turned},
			{M: 3, N: 1544, K: 2056, Bias: f32}, {M: 9, N: 1544, K: 2056, B: turned, Beta: 1}, {M: 1544, N: 2, K: 1032},
			{M: 2184, N: 4104, K: 520, B: turned, Bias: f32}, {M: 3000, N: 2056, K: 264, A: turned, Beta: 0.5}, {M: 1001, N: 1003, K: 1005},
			{M: 8, N: 8, K: 8, ABatch: []int{66000}, BBatch: []int{66000}}, {M: 136, N: 264, K: 64, ABatch: []int{9, 8}, BBatch: []int{8}},
		} {
			cases = append(cases, typed(types, s))
		}
	}
	return cases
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
		for _, rows := range []int{3, 40} {
			check(fmt.Sprint("not-finite-", rows), product{M: rows, N: 24, K: 40}, func(m *workload.MatMul) {
				tensor.Store(m.A.DType, m.A.At(1, 39), math.NaN())
				tensor.Store(m.B.DType, m.B.At(0, 5), math.Inf(1))
			})
		}
	}
}
