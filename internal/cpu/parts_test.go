package cpu_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// tileModel is the contract of a family's Parts in plain Go, so that the loops around AMX are tested on any processor.
type tileModel struct{ *micro.Set }

type pair [2]uint16

func row[E any](start unsafe.Pointer, index, stride, n int) []E {
	return unsafe.Slice((*E)(unsafe.Add(start, index*stride)), n)
}

func (m tileModel) multiply(a micro.Product, width int, finish func(sum float32, c, lane *float32)) {
	part := func(k, n int) int { return (k/m.Lanes*2+n)*m.Lanes + k%m.Lanes }
	for i := range a.Rows {
		for j := range width {
			var sum float64
			for k := range a.Depth {
				for term := range 4 {
					x, y := row[pair](a.A, i, a.AStride, 2*a.Depth)[part(k, term/2)], row[pair](a.B, part(k, term%2), a.BStride, width)[j]
					for side := range x {
						sum += float64(tensor.BrainToFloat(x[side])) * float64(tensor.BrainToFloat(y[side]))
					}
				}
			}
			finish(float32(sum), &row[float32](a.C, i, a.CStride, width)[j], &row[float32](a.Lane, 0, 0, width)[j])
		}
	}
}

// put stores element k of a row or column, given where each of its pairs is.
func (m tileModel) put(x float32, k int, at func(index int) *pair) {
	index, high := k-k%(2*m.Lanes)+k%m.Lanes, tensor.FloatToBrain(x)
	at(index)[k/m.Lanes%2], at(index + m.Lanes)[k/m.Lanes%2] = high, tensor.FloatToBrain(x-tensor.BrainToFloat(high))
}

func (m tileModel) weigh(a micro.Softmax) {
	m.Weigh(a)
	width := a.Vectors * m.Lanes
	for i, weight := range slices.Clone(row[float32](a.Scores, 0, 0, a.Rows*width)) {
		m.put(weight, i/width, func(index int) *pair { return &row[pair](a.Scores, index, 4*width, width)[i%width] })
	}
}

func (m tileModel) split(a micro.Convert) {
	for i := range a.Rows {
		for k, half := range row[uint16](a.Src, i, a.SrcStride, a.Columns) {
			m.put(tensor.HalfToFloat(half), k, func(index int) *pair { return &row[pair](a.Dst, i, a.DstStride, a.Columns)[index] })
		}
	}
}

func pack(a micro.Convert) {
	for i := range 2 * a.Rows {
		for j, half := range row[uint16](a.Src, i, a.SrcStride, a.Columns) {
			row[pair](a.Dst, j, a.DstStride, a.Rows)[i/2][i%2] = half
		}
	}
}

func (m tileModel) kernels() *micro.Pairs {
	pairs := &micro.Pairs{Grain: m.Lanes, Weigh: m.weigh, Pack: pack, Split: m.split}
	for n := range m.Vectors {
		pairs.Scores[n] = func(a micro.Product) {
			m.multiply(a, (n+1)*m.Lanes, func(sum float32, c, peak *float32) { *c, *peak = sum, max(*peak, sum) })
		}
		pairs.Values[n] = func(a micro.Product) {
			m.multiply(a, (n+1)*m.Lanes, func(sum float32, c, rescale *float32) { *c = *c**rescale + sum })
		}
	}
	return pairs
}

// withTiles runs a test with the processor's own kernels, and then with the model's.
func withTiles(t *testing.T, test func(t *testing.T)) {
	t.Run("own", test)
	first := micro.Families[0]
	defer func() { micro.Families[0] = first }()
	modelled := *first
	modelled.Parts, micro.Families[0] = tileModel{first.Single}.kernels(), &modelled
	t.Run("model", test)
}

func checkFloat16(t *testing.T, s workload.Spec) {
	s.DType, s.LSE = flashcore.Float16, true
	if _, err := s.Build().Place(flashcore.CPU, "").Check(); err != nil {
		t.Errorf("%v: %v", s, err)
	}
}

func TestPartsInEveryLayout(t *testing.T) {
	withTiles(t, func(t *testing.T) {
		window := reference.Settings{Window: flashcore.Window{Left: flashcore.Some(120), Right: flashcore.Some(3)}}
		for layout := range workload.LayoutCount {
			s := []workload.Spec{
				{Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 40, Sk: 288, D: 64}},
				{Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 150, Sk: 333, D: 41}, Dv: 35, Settings: window},
				{Shape: workload.Shape{B: 4, H: 2, Hkv: 1, Sq: 40, Sk: 144, D: 32}, KVLengths: []int{1, 140, 0, 75}, PageSize: 16, Mask: flashcore.Bool},
			}[layout/3]
			s.Layouts = workload.Layouts{Q: layout, K: layout, V: layout}
			checkFloat16(t, s)
		}
	})
}

// On one thread, each task finds on the shelf what the last one left: from another call, entry, head or range of keys.
func TestShelfGivesOnlyTheSameKeys(t *testing.T) {
	defer flashcore.SetThreads(flashcore.SetThreads(1))
	withTiles(t, func(t *testing.T) {
		for seed, counts := range [][2]int{{1, 1}, {1, 1}, {2, 1}, {1, 2}} {
			shape := workload.Shape{B: counts[0], H: counts[1], Hkv: counts[1], Sq: 130, Sk: 130, D: 32}
			checkFloat16(t, workload.Spec{Shape: shape, Seed: uint64(seed)})
		}
		checkFloat16(t, workload.Spec{Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 250, Sk: 250, D: 32}, Settings: reference.Settings{Causal: true}})
	})
}

// Real models have channels of Q and K that are far larger than the rest, whose products must not lose their last bits.
func TestFloat16ScoresAreExact(t *testing.T) {
	eachKernel(t, func(t *testing.T, kernel string) {
		data := workload.Spec{DType: flashcore.Float16, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 128, Sk: 128, D: 64}}.Build()
		data.Settings.Scale = flashcore.Some(1.0)
		workload.Fill(&data.Q, func(index []int) float64 { return map[int]float64{0: 64 + 7.0/16, 1: -4}[index[3]] })
		workload.Fill(&data.K, func(index []int) float64 {
			return map[int]float64{0: 64 + float64(index[2]%8)/16, 1: float64(index[2] % 8)}[index[3]]
		})
		_, err := data.Place(flashcore.CPU, kernel).Check()
		must(t, err)
	})
}

// A key whose score is −inf counts for nothing, and an infinite value gives an infinity.
func TestFloat16Infinities(t *testing.T) {
	eachKernel(t, func(t *testing.T, kernel string) {
		data := workload.Spec{DType: flashcore.Float16, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 128, Sk: 128, D: 64}}.Build()
		for query := range 128 {
			tensor.Store(tensor.Float16, data.Q.At(0, 0, query, 5), 1+float64(query)/1024)
		}
		tensor.Store(tensor.Float16, data.K.At(0, 0, 9, 5), math.Inf(-1))
		tensor.Store(tensor.Float16, data.V.At(0, 0, 70, 3), math.Inf(1))
		result, err := data.Place(flashcore.CPU, kernel).Run()
		must(t, err)
		for index := range reference.Indices(result.Out.Dims()) {
			if x := result.Out.Float(index...); math.IsNaN(x) || math.IsInf(x, 1) != (index[3] == 3) {
				t.Fatalf("out%v is %v", index, x)
			}
		}
	})
}
