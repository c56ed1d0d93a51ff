package micro

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/skip"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// The conformance suite covers the kernels as attention uses them. These tests look closer than its tolerances do.

func eachSet(t *testing.T, single, double func(*testing.T, *Set)) {
	for _, family := range Families {
		if family.Pairs == nil {
			t.Run(family.Name+"/single", func(t *testing.T) { single(t, family.Single) })
			t.Run(family.Name+"/double", func(t *testing.T) { double(t, family.Double) })
		}
	}
}

func start[T any](s []T) unsafe.Pointer { return unsafe.Pointer(&s[0]) }

func epsilon[T Real]() float64 { return map[int]float64{4: 0x1p-23, 8: 0x1p-52}[sizeOf[T]()] }

func same(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

// smallIntegers keep every product and sum exact, in bfloat16 too.
func smallIntegers[T Real](random *rand.Rand, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(random.IntN(15) - 7)
	}
	return s
}

// productCase is a Product with gaps between the rows of C, which must stay as they are.
type productCase[T Real] struct {
	rows, depth, width int
	a, b, c, lane      []T
}

func newProductCase[T Real](rows, depth, width int) productCase[T] {
	random := rand.New(rand.NewPCG(uint64(rows), uint64(depth)))
	return productCase[T]{
		rows, depth, width, smallIntegers[T](random, rows*depth), smallIntegers[T](random, depth*width),
		smallIntegers[T](random, (rows+1)*(width+1)), smallIntegers[T](random, width),
	}
}

// check takes the arguments with A and B in the kernel's own layout.
func (p productCase[T]) check(t *testing.T, kernel func(Product), arguments Product, adds bool) {
	t.Helper()
	c, lane := slices.Clone(p.c), slices.Clone(p.lane)
	arguments.C, arguments.Lane, arguments.Rows = start(c), start(lane), p.rows
	arguments.BStride, arguments.CStride = p.width*sizeOf[T](), (p.width+1)*sizeOf[T]()
	arguments.Prefetch = Prefetch{Ahead: start([]uintptr{0, 1, math.MaxInt32}), AheadRows: 3, AheadBytes: 100, Pace: 2}
	kernel(arguments)

	wantC, wantLane := slices.Clone(p.c), slices.Clone(p.lane)
	for i := range p.rows {
		for j := range p.width {
			var sum T
			for k := range p.depth {
				sum += p.a[i*p.depth+k] * p.b[k*p.width+j]
			}
			if cell := &wantC[i*(p.width+1)+j]; adds {
				*cell = *cell*p.lane[j] + sum
			} else {
				*cell, wantLane[j] = sum, max(wantLane[j], sum)
			}
		}
	}
	if !slices.Equal(c, wantC) || !slices.Equal(lane, wantLane) {
		t.Fatalf("wrong at %d rows, depth %d, width %d, adding %v", p.rows, p.depth, p.width, adds)
	}
}

func testProducts[T Real](t *testing.T, s *Set) {
	for n := range s.Vectors {
		for rows := 1; rows <= 20; rows++ {
			for _, depth := range []int{1, 2, 3, 4, 5, 11} {
				p := newProductCase[T](rows, depth, (n+1)*s.Lanes)
				p.check(t, s.Scores[n], Product{A: start(p.a), B: start(p.b), AStride: depth * sizeOf[T](), Depth: depth}, false)
				turned := make([]T, len(p.a))
				for i, x := range p.a {
					turned[i%depth*rows+i/depth] = x
				}
				p.check(t, s.Values[n], Product{A: start(turned), B: start(p.b), AStride: rows * sizeOf[T](), Depth: depth}, true)
			}
		}
	}
}

func TestProducts(t *testing.T) { eachSet(t, testProducts[float32], testProducts[float64]) }

func TestPairedProducts(t *testing.T) {
	for _, family := range Families {
		for n := 0; family.Pairs != nil && n < family.Single.Vectors; n++ {
			pairs, width := family.Pairs, (n+1)*family.Single.Lanes
			for size := range 9 * 3 {
				p := newProductCase[float32]((size/3+1)*pairs.Grain, 2*(size%3+1)*pairs.Grain, width)
				a, b := make([]uint16, len(p.a)), make([]uint16, len(p.b))
				for i, x := range p.a {
					a[i] = tensor.FloatToBrain(x)
				}
				for i, x := range p.b {
					k, j := i/width, i%width
					b[(k/2*width+j)*2+k%2] = tensor.FloatToBrain(x)
				}
				arguments := Product{A: start(a), B: start(b), AStride: 2 * p.depth, Depth: p.depth / 2}
				p.check(t, pairs.Scores[n], arguments, false)
				p.check(t, pairs.Values[n], arguments, true)
			}
		}
	}
}

// sweep is a tile of the special values, and then of values from low to high.
func sweep[T Real](s *Set, low, high float64, special ...float64) (Tile, []T, []T) {
	const rows = 1003
	x := make([]T, rows*s.Lanes)
	for i := range x {
		x[i] = T(low + (high-low)*float64(i)/float64(len(x)))
		if i < len(special) {
			x[i] = T(special[i])
		}
	}
	y := slices.Clone(x)
	return Tile{Scores: start(y), Rows: rows, Vectors: 1}, x, y
}

func testExponential[T Real](t *testing.T, s *Set) {
	tile, x, y := sweep[T](s, -100, 0, 0, math.Inf(-1), math.NaN(), -1e30, -2000)
	state := make([]T, 4*s.Lanes)
	s.Weigh(Softmax{Tile: tile, Factor: 1, Peak: start(state), Max: start(state[s.Lanes:]), Sum: start(state[2*s.Lanes:]), Rescale: start(state[3*s.Lanes:])})
	for i := range x {
		got, want := float64(y[i]), math.Exp2(float64(x[i]))
		if !same(got, want) && !(x[i] < 0 && math.Abs(got-want) <= 4*epsilon[T]()*want) {
			t.Fatalf("2^%v is %v, not %v", x[i], got, want)
		}
	}
}

func TestExponential(t *testing.T) { eachSet(t, testExponential[float32], testExponential[float64]) }

func testTanh[T Real](t *testing.T, s *Set) {
	for _, reach := range []float64{1e-20, 0.5, 30} {
		tile, x, y := sweep[T](s, -reach, reach, 0, math.Inf(-1), math.Inf(1), math.NaN(), 3e38)
		s.Cap(Adjust{Tile: tile, X: 1, Y: 1})
		for i := range x {
			got, want := float64(y[i]), math.Tanh(float64(x[i]))
			if !same(got, want) && !(math.Abs(got-want) <= 4*epsilon[T]()*math.Abs(want)) {
				t.Fatalf("tanh(%v) is %v, not %v", x[i], got, want)
			}
		}
	}
}

func TestTanh(t *testing.T) { eachSet(t, testTanh[float32], testTanh[float64]) }

// testConversions widens and narrows every pattern of 16 high bits, with low bits on and around the ties.
func testConversions[T Real](t *testing.T, s *Set) {
	const count = 1<<16 + 3 // so that the row ends inside a vector
	one := T(1)
	for stored := tensor.Float16; stored <= tensor.Float64; stored++ {
		if s.Widen[stored] == nil {
			continue
		}
		wide, size := make([]T, count), stored.Size()
		memory, want := make([]uint16, count*size/2), make([]uint64, 1)
		for i := range memory {
			memory[i] = uint16(i / (size / 2))
		}
		s.Widen[stored](Convert{Dst: start(wide), Src: start(memory), Rows: 1, Columns: count})
		for i, x := range wide {
			if exact := tensor.Load(stored, start(memory[i*size/2:])); !same(float64(x), exact) {
				t.Fatalf("%v %v widens to %v", stored, exact, x)
			}
		}
		for _, low := range []uint32{0, 0x0fff, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff} {
			for i := range wide {
				wide[i] = T(math.Float32frombits(uint32(i)<<16 | low))
			}
			s.Narrow[stored](Convert{Dst: start(memory), Src: start(wide), Factors: unsafe.Pointer(&one), Rows: 1, Columns: count})
			for i, x := range wide {
				tensor.Store(stored, start(want), float64(x))
				if got := tensor.Load(stored, start(memory[i*size/2:])); !same(got, tensor.Load(stored, start(want))) {
					t.Fatalf("%v narrows to %v %v", x, stored, got)
				}
			}
		}
	}

	bools, biases := make([]uint8, 257), make([]T, 257)
	for i := range bools {
		bools[i] = uint8(i)
	}
	s.Widen[tensor.Bool](Convert{Dst: start(biases), Src: start(bools), Rows: 1, Columns: len(bools)})
	for i, bias := range biases {
		if want := map[bool]string{true: "0", false: "-Inf"}[bools[i] != 0]; fmt.Sprint(bias) != want {
			t.Fatalf("the byte %d gives a bias of %v", bools[i], bias)
		}
	}
}

func TestConversions(t *testing.T) { eachSet(t, testConversions[float32], testConversions[float64]) }

func TestPartsAddUp(t *testing.T) {
	parts := Families[0].Parts
	if parts == nil {
		skip.Hardware(t, "splitting float16, which needs AMX")
		return
	}
	halves, pairs := make([]uint16, 1<<16), make([][2]uint16, 1<<16)
	for i := range halves {
		halves[i] = uint16(i)
	}
	parts.Split(Convert{Dst: start(pairs), Src: start(halves), Rows: 1, Columns: len(halves)})
	for i := range halves {
		first, side := i-i%(2*parts.Grain)+i%parts.Grain, i/parts.Grain%2
		high, low := tensor.Load(tensor.BFloat16, start(pairs[first][side:])), tensor.Load(tensor.BFloat16, start(pairs[first+parts.Grain][side:]))
		if x := tensor.Load(tensor.Float16, start(halves[i:])); !same(high+low, x) || x != 0 && high*low <= 0 {
			t.Fatalf("%v is split into %v and %v", x, high, low)
		}
	}
}
