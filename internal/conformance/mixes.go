package conformance

import (
	"math"
	"math/rand/v2"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// The factors that may select a compiled kernel. A variant gives each a level.
const (
	byType = iota
	byHeadSize
	byStorage
	byMask
	byScale
	byCausal
	byWindow
	bySoftcap
	bySlopes
	bySinks
	byIndex
	factors
)

const (
	full = iota
	padded
	packed
	paged
	packedQueriesPagedKeys
	packedQueriesPaddedKeys
)

type variant [factors]int

var levels = variant{
	byType: 4, byHeadSize: 4, byStorage: 6, byMask: 4, byScale: 4, byCausal: 2, byWindow: 3, bySoftcap: 2, bySlopes: 3, bySinks: 3, byIndex: 2,
}

// pairwise draws variants until every two levels that can meet have met.
func pairwise(random *rand.Rand) (chosen []variant) {
	var met [factors][factors][6][6]bool
	meet := func(v variant, record bool) (fresh int) {
		for a := range v {
			for b := range a {
				if pair := &met[a][b][v[a]][v[b]]; !*pair {
					*pair = record
					fresh++
				}
			}
		}
		return fresh
	}
	for {
		best, gain := variant{}, 0
		for range 1000 {
			v := randomVariant(random)
			if fresh := meet(v, false); fresh > gain {
				best, gain = v, fresh
			}
		}
		if gain == 0 {
			return chosen
		}
		meet(best, true)
		chosen = append(chosen, best)
	}
}

func randomVariant(random *rand.Rand) (v variant) {
	for factor := range v {
		v[factor] = random.IntN(levels[factor])
	}
	if v.packsQueries() {
		v[byMask] = 0
	}
	return v
}

func (v variant) packsQueries() bool {
	return v[byStorage] == packed || v[byStorage] >= packedQueriesPagedKeys
}

// MixedCases run each variant on prefill and decode shapes, in fast layouts and then in any.
func MixedCases(seed uint64) (cases []spec) {
	random := rand.New(rand.NewPCG(seed, 1))
	variants := pairwise(random)
	for draw := range 6 {
		for _, v := range variants {
			s := sized(floatTypes[v[byType]], 1+random.IntN(3), 0, 1+random.IntN(2), 0, 0, []int{24, 64, 80, 128}[v[byHeadSize]])
			switch draw % 3 {
			case 0:
				s.H, s.Sq, s.Sk = s.Hkv*pick(random, 1, 2), 9+random.IntN(40), 1+random.IntN(128)
			case 1:
				s.H, s.Sq, s.Sk = s.Hkv*pick(random, 1, 3, 4, 8), 1+random.IntN(4), 1+random.IntN(pick(random, 128, 1200))
			default:
				s.H, s.Sq, s.Sk = s.Hkv*pick(random, 1, 1, 3), pick(random, edges...), pick(random, edges[12:]...)
			}
			v.store(&s, random)
			v.setOptions(&s, random)
			s.Layouts = randomLayouts(random, draw == 3 || draw == 4)
			s.Seed, s.LSE = random.Uint64(), random.IntN(4) > 0
			cases = append(cases, s)
		}
	}
	return cases
}

func (v variant) store(s *spec, random *rand.Rand) {
	storage := v[byStorage]
	if storage != full {
		s.KVLengths = randomLengths(random, s.B, s.Sk)
	}
	if v.packsQueries() || storage != full && random.IntN(2) == 0 {
		s.QLengths = randomLengths(random, s.B, s.Sq)
	}
	if s.PackedQ, s.PackedKV = v.packsQueries(), storage == packed; s.PackedQ {
		s.Spare = pick(random, 0, 0, 1, 70)
	}
	if storage == paged || storage == packedQueriesPagedKeys {
		s.PageSize = pick(random, 16, 24, 64, 256)
		s.Sk = s.Capacity()
	}
	s.Int64 = v[byIndex] == 1
}

func (v variant) setOptions(s *spec, random *rand.Rand) {
	s.Causal = v[byCausal] == 1
	s.Mask = []flashcore.DType{0, flashcore.Bool, f32, s.DType}[v[byMask]]
	s.Slopes = []flashcore.DType{0, f32, s.DType}[v[bySlopes]]
	s.Sinks = []flashcore.DType{0, f32, s.DType}[v[bySinks]]
	if s.Mask != 0 {
		s.MaskShape = []int{pick(random, 1, s.B), pick(random, 1, s.H), pick(random, 1, s.Sq, s.Sq), s.Sk}
	}
	if v[byScale] > 0 {
		s.Scale = flashcore.Some([]float64{1: 1.3, 2: -0.9, 3: 0}[v[byScale]] / math.Sqrt(float64(s.D)))
	}
	if v[bySoftcap] == 1 {
		s.Softcap = pick(random, 0.7, 3, 50)
	}
	if v[byWindow] > 0 {
		s.Window.Left = flashcore.Some(random.IntN(s.Sk))
	}
	if v[byWindow] > 1 {
		s.Window.Right = flashcore.Some(random.IntN(s.Sq + 8))
	}
	if random.IntN(4) == 0 {
		s.QOffset = flashcore.Some(random.IntN(s.Sk+s.Sq/2) - s.Sq/2)
	}
}

func randomLengths(random *rand.Rand, batch, most int) []int {
	lengths := make([]int, batch)
	for b := range lengths {
		lengths[b] = pick(random, 0, most, random.IntN(most+1), random.IntN(most+1))
	}
	lengths[random.IntN(batch)] = most - random.IntN(most/4+1)
	return lengths
}

func randomLayouts(random *rand.Rand, slow bool) workload.Layouts {
	count := workload.Repeated + 1
	if slow {
		count = workload.LayoutCount
	}
	draw := func(count workload.Layout) workload.Layout { return workload.Layout(random.IntN(int(count))) }
	return workload.Layouts{Q: draw(count), K: draw(count), V: draw(count), Out: draw(count), Rest: draw(workload.LayoutCount)}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
