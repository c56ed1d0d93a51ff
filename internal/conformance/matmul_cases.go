package conformance

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type product = workload.MatMulSpec

// productTypes lists the types of a and b that go together.
var productTypes = [][2]flashcore.DType{{f16, f16}, {bf16, bf16}, {f32, f32}, {f64, f64}, {f32, f16}, {f32, bf16}}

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

// tinyProducts has batches of results that fill no vector, with any layouts and options.
func tinyProducts() (cases []product) {
	sizes := [][3]int{{3, 3, 3}, {1, 1, 64}, {4, 1, 4}, {1, 5, 17}, {8, 8, 8}, {2, 9, 1}, {1, 1, 2100}}
	for n, s := range productMixes(300)[:28] {
		size := sizes[n%len(sizes)]
		s.M, s.N, s.K, s.ABatch, s.BBatch = size[0], size[1], size[2], []int{16 + 3*n}, []int{16 + 3*n}
		if n%3 == 0 {
			s.ABatch = []int{2, 1}
		}
		if s.B == workload.Repeated || n < len(sizes) {
			s.A, s.B, s.Out, s.Bias = workload.Dense, workload.Dense, workload.Dense, 0
		}
		cases = append(cases, s)
	}
	return append(cases, product{DType: f32, BType: f16, M: 1, N: 2, K: 259, ABatch: []int{70}, BBatch: []int{70}, Bias: f16, Beta: 1},
		product{DType: bf16, M: 3, N: 2, K: 0, ABatch: []int{20}, Bias: f32})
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
	cases = append(cases, product{DType: f16, M: 3, N: 5, K: 19, ABatch: []int{20}, Bias: f32})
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
