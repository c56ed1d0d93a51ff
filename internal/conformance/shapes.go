package conformance

import (
	"math"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// A GPU compiles a kernel for each type, bucket of head sizes and set of options. The lists here vary
// what is a run-time argument freely, and the rest sparingly.

// edges are the lengths below, at and above every tile size in use.
var edges = func() (lengths []int) {
	for _, tile := range []int{2, 8, 16, 32, 48, 64, 96, 128, 192, 256} {
		lengths = append(lengths, tile-1, tile, tile+1)
	}
	return lengths
}()

func sized(dtype flashcore.DType, b, h, hkv, sq, sk, d int) spec {
	return spec{DType: dtype, Shape: shape{B: b, H: h, Hkv: hkv, Sq: sq, Sk: sk, D: d}, LSE: true}
}

func causal(s spec) spec {
	s.Causal = true
	return s
}

func windowed(s spec, left int) spec {
	s.Window.Left = flashcore.Some(left)
	return causal(s)
}

// basicCases use only what the baselines cover.
func basicCases() (cases []spec) {
	for _, dtype := range floatTypes {
		scaled := sized(dtype, 1, 3, 1, 70, 33, 64)
		scaled.Scale = flashcore.Some(0.2)
		cases = append(cases, sized(dtype, 2, 2, 2, 65, 130, 64), causal(sized(dtype, 2, 4, 2, 33, 77, 64)), causal(scaled),
			sized(dtype, 1, 4, 2, 1, 300, 128))
	}
	for i := range cases {
		cases[i].LSE = false
	}
	return cases
}

func edgeCases() (cases []spec) {
	for n, base := range []spec{
		sized(f16, 1, 1, 1, 0, 0, 64), causal(sized(f16, 1, 1, 1, 0, 0, 64)), causal(sized(bf16, 1, 1, 1, 0, 0, 128)),
		sized(f32, 1, 1, 1, 0, 0, 64), causal(sized(f32, 1, 2, 1, 0, 0, 24)), causal(sized(f64, 1, 1, 1, 0, 0, 16)),
	} {
		for i, length := range edges {
			square, oblong := base, base
			square.Sq, square.Sk = length, length
			oblong.Sq, oblong.Sk = length, edges[(7*i+5*n+4)%len(edges)]
			if cases = append(cases, oblong); base.Causal {
				cases = append(cases, square)
			}
		}
	}
	return cases
}

func headSizeCases() (cases []spec) {
	for i, d := range []int{1, 7, 8, 24, 32, 40, 64, 72, 80, 96, 128, 160, 192, 256, 264, 512, 1024, 50, 381} {
		half, wide := floatTypes[i%2], floatTypes[2+i%2]
		cases = append(cases, sized(half, 1, 1, 1, 33, 70, d), sized(half, 1, 2, 1, 131, 290, d), sized(half, 1, 4, 1, 1, 150, d),
			causal(sized(floatTypes[1-i%2], 1, 1, 1, 140, 140, d)),
			causal(sized(f32, 1, 1, 1, 35, 67, d)), sized(wide, 1, 2, 1, 1, 60, d), sized(f64, 1, 1, 1, 19, 40, d))
	}
	for i, sizes := range [][2]int{{192, 128}, {64, 128}, {128, 64}, {40, 8}, {8, 256}, {7, 33}, {576, 512}, {1, 1024}, {1024, 1}} {
		for _, s := range []spec{sized(floatTypes[i%2], 1, 1, 1, 70, 135, 0), sized(bf16, 1, 4, 1, 1, 100, 0), sized(f32, 1, 1, 1, 20, 50, 0)} {
			s.D, s.Dv = sizes[0], sizes[1]
			cases = append(cases, causal(s))
		}
	}
	// A GPU pads some sizes and slices others, under any options.
	for n, s := range everyNth(3, MixedCases(100)) {
		s.D, s.Dv = []int{21, 272}[n%2], []int{13, 264, 37}[n%3]
		cases = append(cases, s)
	}
	return cases
}

func decodeCases() (cases []spec) {
	for _, base := range []spec{sized(bf16, 1, 0, 0, 0, 0, 128), sized(f16, 2, 0, 0, 0, 0, 64), sized(f32, 1, 0, 0, 0, 0, 64)} {
		for g, group := range []int{1, 3, 4, 8, 16} {
			for queries := 1; queries <= 8; queries++ {
				s := causal(base)
				s.Hkv = 1 + (g+queries)%2
				s.H, s.Sq, s.Sk = s.Hkv*group, queries, edges[(11*g+7*queries)%len(edges)]
				cases = append(cases, s)
			}
			// Long caches are split, and short entries leave some of their splits without keys.
			long := causal(base)
			long.B, long.H, long.Hkv, long.Sq, long.Sk = 1, group, 1, 1+g%3, []int{1025, 600, 4096, 2049, 9001}[g]
			ragged := long
			ragged.B, ragged.KVLengths = 4, []int{long.Sk, 1, 0, long.Sk / 3}
			paged := ragged
			paged.PageSize = []int{16, 24, 64, 256, 16}[g]
			sunk := windowed(paged, long.Sk/2)
			sunk.Sinks = f32
			cases = append(cases, long, ragged, paged, sunk)
		}
	}
	return cases
}

// windowCases move both ends of the visible band across tile boundaries, and out of the keys altogether.
func windowCases() (cases []spec) {
	some := flashcore.Some[int]
	for _, base := range []spec{sized(bf16, 1, 1, 1, 130, 290, 64), sized(f32, 1, 1, 1, 130, 290, 16)} {
		for _, left := range []int{0, 1, 15, 63, 64, 65, 127, 128, 200, math.MaxInt} {
			both, ahead := base, base
			both.Window = flashcore.Window{Left: some(left), Right: some(left / 2)}
			ahead.Window.Right, ahead.QOffset = some(left), some(0)
			cases = append(cases, windowed(base, left), both, ahead)
		}
		for _, offset := range []int{-1 << 29, -130, -65, -1, 1, 64, 289, 330, 1 << 29} {
			s := causal(base)
			s.QOffset = some(offset)
			cases = append(cases, s, windowed(s, 70))
		}
	}
	return cases
}

// layoutCases give each tensor each layout alone, since one slow tensor can move a problem to another kernel.
func layoutCases() (cases []spec) {
	for l := workload.Swapped; l < workload.LayoutCount; l++ {
		for _, layouts := range []workload.Layouts{{Q: l}, {K: l}, {V: l}, {Out: l}, {Rest: l}, {Q: l, K: l, V: l, Out: l, Rest: l}} {
			for _, s := range []spec{sized(f16, 2, 4, 2, 35, 70, 64), sized(bf16, 2, 4, 2, 1, 70, 128), sized(f32, 2, 2, 2, 19, 37, 24)} {
				s.Layouts = layouts
				cases = append(cases, causal(s))
			}
		}
	}
	for _, dtype := range []flashcore.DType{f16, f32} {
		for _, maskShape := range [][]int{{}, {72}, {40, 1}, {40, 72}, {2, 40, 72}, {2, 1, 1, 72}, {2, 1, 40, 72}, {1, 2, 1, 72}, {2, 2, 1, 1}} {
			for _, mask := range []flashcore.DType{flashcore.Bool, dtype} {
				s := sized(dtype, 2, 2, 1, 40, 72, 64)
				s.Mask, s.MaskShape = mask, maskShape
				cases = append(cases, s)
			}
		}
	}
	return cases
}

func emptyCases() (cases []spec) {
	for _, dtype := range []flashcore.DType{f16, f32} {
		noKeys := sized(dtype, 2, 2, 1, 20, 0, 64)
		noPages, sunk, noLengths := noKeys, noKeys, sized(dtype, 2, 2, 1, 20, 30, 64)
		noPages.PageSize, sunk.Sinks, noLengths.QLengths, noLengths.KVLengths = 16, f32, []int{0, 20}, []int{30, 0}
		onlySpare := noLengths
		onlySpare.PackedQ, onlySpare.PackedKV, onlySpare.QLengths, onlySpare.Spare = true, true, []int{0, 0}, 3
		noTokens := onlySpare
		noTokens.QLengths, noTokens.KVLengths, noTokens.Spare = []int{3, 4}, []int{0, 0}, 0
		noBatch := onlySpare
		noBatch.B, noBatch.QLengths, noBatch.KVLengths = 0, []int{}, []int{}
		cases = append(cases, sized(dtype, 0, 2, 1, 5, 5, 64), sized(dtype, 1, 0, 0, 5, 5, 64), sized(dtype, 1, 2, 1, 0, 5, 64),
			noKeys, sized(dtype, 1, 2, 1, 1, 0, 64), noPages, sunk, noLengths, onlySpare, noTokens, noBatch)
	}
	return cases
}

// largeCases have more tiles than a GPU has multiprocessors, or many tiles in a row.
func largeCases() []spec {
	packed := causal(sized(bf16, 48, 6, 2, 300, 300, 64))
	packed.PackedQ, packed.PackedKV = true, true
	for b := range packed.B {
		packed.QLengths = append(packed.QLengths, b*b*37%301)
	}
	packed.KVLengths = packed.QLengths
	paged := sized(bf16, 48, 16, 4, 1, 300, 128)
	paged.PageSize, paged.KVLengths = 16, packed.QLengths
	capped := windowed(sized(bf16, 1, 8, 8, 4096, 4096, 128), 1023)
	capped.Softcap = 30
	return []spec{
		sized(f16, 1, 8, 8, 512, 512, 64), causal(sized(f32, 1, 8, 8, 512, 512, 64)), causal(sized(f16, 1, 1, 1, 1100, 1100, 64)),
		sized(f16, 25, 12, 12, 20, 20, 32), sized(f16, 32, 12, 12, 128, 128, 32), sized(f16, 16, 12, 12, 197, 197, 64),
		causal(sized(bf16, 1, 32, 8, 2048, 2048, 128)), sized(bf16, 2, 8, 8, 1500, 2100, 128), causal(sized(bf16, 2, 8, 8, 2048, 2048, 256)),
		causal(sized(f16, 3, 16, 16, 1000, 1000, 64)), sized(f32, 4, 16, 16, 300, 300, 64), causal(sized(f64, 4, 16, 4, 200, 200, 32)),
		sized(bf16, 1, 32, 8, 1, 32768, 128), sized(f32, 1, 2, 1, 1, 70000, 64), sized(f32, 1, 1, 1, 100, 20000, 64),
		packed, paged, capped,
	}
}
