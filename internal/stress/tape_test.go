package stress

import (
	"math"
	"math/rand/v2"

	"github.com/flashcore-go/flashcore"
)

// tape turns a fuzzer's bytes into choices. Past its end, every choice is the plainest.
type tape struct {
	bytes []byte
	// wild says that a value was drawn with which rounding errors have no bound.
	wild bool
}

func randomTape(seed uint64) []byte {
	bytes := make([]byte, 256)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(bytes)
	return bytes
}

func (t *tape) below(n int) int {
	if len(t.bytes) == 0 {
		return 0
	}
	next := int(t.bytes[0])
	t.bytes = t.bytes[1:]
	return next % n
}

func (t *tape) oneIn(n int) bool { return t.below(n) == n-1 }

func pick[T any](t *tape, choices ...T) T { return choices[t.below(len(choices))] }

// length is mostly short, and otherwise about the edge of a vector or a tile.
func (t *tape) length() int {
	if t.oneIn(2) {
		return max(pick(t, 8, 16, 32, 64, 128)+t.below(5)-2, 0)
	}
	return (1 + t.below(40)) % 40
}

func (t *tape) few() int { return pick(t, 1, 1, 2, 2, 3, 1, 2, 0) }

// integer is now and then far out.
func (t *tape) integer(usual int) int {
	if t.oneIn(32) {
		t.wild = true
		return pick(t, -1, math.MinInt, math.MaxInt, math.MinInt32, math.MaxInt32, 1<<29, 1<<29+1, -1<<29, 1<<32)
	}
	return usual
}

// number is now and then far out.
func (t *tape) number(usual float64) float64 {
	if t.oneIn(32) {
		t.wild = true
		return pick(t, 0, -1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, 1e-300, math.MaxFloat32, 1e-45)
	}
	return usual
}

func maybe[T any](t *tape, value T) (o flashcore.Optional[T]) {
	if t.oneIn(3) {
		return flashcore.Some(value)
	}
	return o
}

func (t *tape) floatType() flashcore.DType {
	return pick(t, flashcore.Float32, flashcore.BFloat16, flashcore.Float16, flashcore.Float64)
}
