// Package micro holds the micro-kernels: the few short loops in which the CPU back end spends its time.
//
// A Set has them all for one instruction set and one precision, whose element type is called T here.
// This file is their contract. portable.go states each in plain Go, and gen describes each in vector operations.
// Strides are in bytes, counts are at least 1, nothing needs alignment, and a kernel touches only what it is given.
package micro

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Real is a precision in which kernels compute.
type Real interface{ float32 | float64 }

const (
	// MaxVectors bounds Set.Vectors.
	MaxVectors = 4
	// MaxLanes bounds Set.Lanes.
	MaxLanes = 16
	// MaxFew is the most rows that Dot and Mix take.
	MaxFew = 8
	// Overrun is how many entries past Count must be readable in Few.Ahead.
	Overrun = 8
	// MaxSteps bounds the steps of Angles, and HighBits is the bits of each High, so that their product is exact.
	MaxSteps = 64
	HighBits = 18

	types = tensor.Bool + 1
)

// Set is the micro-kernels of one instruction set in one precision.
type Set struct {
	// Lanes is the elements in a vector, and Vectors the most vectors in a row of a Product.
	Lanes, Vectors int
	// Narrower has fewer lanes, for rows that do not fill a vector. The last of the chain is plain Go.
	Narrower *Set
	*MatMul
	*Training
	*Layers

	// Scores[n-1] sets C[i] = Σₖ A[i][k]·B[k] on rows of n vectors, and raises Lane to the largest C[i].
	Scores [MaxVectors]func(Product)
	// Values[n-1] sets C[i] = C[i]·Lane + Σₖ A[k][i]·B[k] on rows of n vectors.
	Values [MaxVectors]func(Product)

	// Dot[t][n] multiplies 2ⁿ dense rows with table rows of type t: Weights[j][r] = Dense[r]·Table[j].
	// Count·2ⁿ is a multiple of Lanes.
	Dot [types][4]func(Few)
	// Mix[t][n] sets Dense[r] = Dense[r]·Rescale[r] + Σⱼ Weights[j][r]·Table[j] for 2ⁿ dense rows.
	Mix [types][4]func(Few)

	// Scale sets s = s·X.
	Scale func(Adjust)
	// Cap sets s = Y·tanh(s·X).
	Cap func(Adjust)
	// Slope lowers s in row i by Other[lane]·|X + i·Step − Lane[lane]|.
	Slope func(Adjust)
	// Bias adds Other, which is laid out like the tile. Where Other is −inf, so is the result.
	Bias func(Adjust)
	// Hide sets s in row i to −inf unless X ≤ i·Step − Lane[lane] ≤ Y.
	Hide func(Adjust)
	// Peak raises Lane to the largest s of each lane.
	Peak func(Adjust)
	// Weigh is one step of the online softmax.
	Weigh func(Softmax)

	// Widen[t] converts from type t to T. Bool becomes a bias: 0 for true and −inf for false.
	Widen [types]func(Convert)
	// Narrow[t] multiplies each row by its factor, and rounds it from T to type t.
	Narrow [types]func(Convert)
	// Transpose sets Dst[j][i] = Src[i][j], for Rows and Columns that are multiples of Lanes.
	// Where Rows is Lanes, the rows of Dst may overlap: they are written in order.
	Transpose func(Convert)

	// Rotate[t][0] turns pairs (i, i+Pairs) of type t, and Rotate[t][1] pairs (2i, 2i+1). Float64 sets have only that type.
	Rotate [types][2]func(Rotate)
	// SinCos fills rows of cosines and sines.
	SinCos func(Angles)

	// Burn does rounds of BurnVectors independent multiply-adds, to measure the processor's limit.
	Burn func(Rounds)
}

// Pairs is the kernels of an instruction set that multiplies bfloat16 without widening it. The elements of its
// products' A and B are pairs of neighbours along k, as wide as a float32. It goes with a float32 Set of equal lanes.
type Pairs struct {
	// Grain is the number of pairs of which Depth and Rows must be multiples.
	Grain int
	*PairedMatMul
	// Scores and Values are those of Set, except that both take A[i][k].
	Scores, Values [MaxVectors]func(Product)
	// Weigh is that of Set for an even number of rows. It leaves the weights of rows 2i and 2i+1 as pairs in row i.
	Weigh func(Softmax)
	// Pack sets Dst[j][i] to the pair of Src[2i][j] and Src[2i+1][j]. Rows counts i. Both counts are multiples of Lanes.
	Pack func(Convert)
	// Narrow and Rotate are those of Set, for bfloat16 alone. Subnormal results become zero.
	Narrow func(Convert)
	Rotate [types][2]func(Rotate)
	// Burn is that of Set, with 2·Grain² times the arithmetic.
	Burn func(Rounds)

	// Split is nil except in a Family's Parts. It turns each run of 2·Grain float16 into Grain pairs of high parts and
	// then Grain of low ones, where pair i has elements i and i+Grain. Two parts are bfloat16, and add up to their element.
	// There, A and B are such runs along k, Depth counts the high pairs, and Weigh leaves its weights so too.
	Split func(Convert)
}

// Product is a matrix product whose left elements are broadcast and whose right rows are vectors.
type Product struct {
	A, B, C, Lane             unsafe.Pointer
	AStride, BStride, CStride int
	// Rows counts i, and Depth counts k.
	Rows, Depth int
	Prefetch
}

// Prefetch asks a product to bring AheadRows rows near, Pace of them between one tile and the next.
// Ahead holds their addresses, which need not be valid. The zero Prefetch asks for nothing.
type Prefetch struct {
	Ahead                       unsafe.Pointer
	AheadRows, AheadBytes, Pace int
}

// Few is a product of a few dense rows with many rows that are read in place, once.
type Few struct {
	// Table holds the addresses of Count rows, and Ahead those of as many to prefetch, which need not be valid.
	Table, Ahead, Dense, Weights, Rescale unsafe.Pointer
	// Columns is the length of every row, and a multiple of Lanes.
	Count, Columns int
}

// Tile is scores s in Rows rows of Vectors vectors, without gaps. All that a lane holds belongs to one query.
type Tile struct {
	Scores        unsafe.Pointer
	Rows, Vectors int
}

// Adjust changes each score of a tile. Lane and Other hold a T for each lane, unless the kernel says otherwise.
type Adjust struct {
	Tile
	Lane, Other unsafe.Pointer
	X, Y, Step  float64
}

// Softmax turns a tile's scores into weights, and brings each lane's running maximum and sum up to date:
//
//	s = 2^((s − Peak)·Factor);  Rescale = 2^((Max − Peak)·Factor);  Sum = Sum·Rescale + Σ s;  Max = Peak
//
// Peak is no less than Max or any s. Weights near the smallest normal T may become zero.
type Softmax struct {
	Tile
	Peak, Max, Sum, Rescale unsafe.Pointer
	Factor                  float64
}

// Convert moves a matrix whose rows have no gaps. Columns is at least Lanes, except in plain Go.
type Convert struct {
	Dst, Src, Factors                  unsafe.Pointer
	DstStride, SrcStride, FactorStride int
	Rows, Columns                      int
}

// Rotate sets each pair (x, y) of a row to (x·Cos − y·Sin, y·Cos + x·Sin). Dst may be Src.
// Pairs is at least Lanes, except in plain Go.
type Rotate struct {
	Dst, Src, Cos, Sin                unsafe.Pointer
	DstStride, SrcStride, AngleStride int
	Rows, Pairs                       int
	// DstAhead and SrcAhead say how many bytes past each row is the one to prefetch, which need not be valid.
	DstAhead, SrcAhead int
	// Bypass, if 1, lets the stores pass the caches by. Pairs is then a multiple of Lanes, and Dst's rows start on cache lines.
	Bypass int
}

// Angles describes rows without gaps, whose angles are Start + steps·(High + Low) turns. Steps is First in the
// first row, and one more in each other. Pairs is a multiple of Lanes.
type Angles struct {
	Cos, Sin, Start, High, Low unsafe.Pointer
	Rows, Pairs                int
	First, CosGain, SinGain    float64
}

// Rounds is the length of a Burn.
type Rounds struct{ Count int }

// BurnVectors is enough independent sums to hide the latency of a multiply-add.
const BurnVectors = 12

// For returns the widest set of the chain whose vectors fit in a row of the given length.
func (s *Set) For(columns int) *Set {
	for s.Lanes > columns && s.Narrower != nil {
		s = s.Narrower
	}
	return s
}

// Narrowest returns the last set of the chain that is not plain Go, or else s.
func (s *Set) Narrowest() *Set {
	for s.Narrower != nil && s.Narrower.Narrower != nil {
		s = s.Narrower
	}
	return s
}
