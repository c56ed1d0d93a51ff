package kernels

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Field is one part of a query's record, which holds all that the backward pass needs of its softmax.
// Each field is an element of the accumulator type.
type Field int

// The fields. A score in natural units has the weight 2^((score − Reference)·log₂e + Offset).
// In half precision the Reference is 0 unless it is huge.
const (
	Offset Field = iota
	Reference
	// Delta is dOut·out − dLSE.
	Delta
	// DropoutKeys and the next field hold a DropoutRow, and exist only under dropout.
	DropoutKeys
)

func fields(dropout bool) int { return int(DropoutKeys) + 2*int(Flag(dropout)) }

// Records lie in the workspace, field by field. Every sequence starts at a multiple of recordsAligned.
type Records struct {
	Tensor // a column is a field
	// Every weight comes out 2^Boost times too large, and Unboost undoes that.
	Boost, Unboost Real
}

const (
	recordsAligned = 4
	// recordsSlack lets a kernel copy a whole step from any record on.
	recordsSlack = 256
)

// RecordsFor lays out a problem's records, and returns the bytes that they need.
func RecordsFor(p *problem.Attention) (r Records, bytes int) {
	size := p.Q.DType.Accumulator().Size()
	head := (p.Sq + recordsAligned - 1) &^ (recordsAligned - 1)
	batch, field := p.H*head, p.B*p.H*head
	if p.CumulativeQ.Present() {
		head += recordsAligned * (p.B + 1)
		batch, field = recordsAligned, p.H*head
	}
	r.Tensor = Tensor{Batch: int64(batch * size), Head: int64(head * size), Row: int64(size), Column: int64(field * size)}

	// Spread over many keys, a weight would be too small for a normal float16.
	const keysWithoutBoost, mostBoost = 4096, 10
	boost := 0.0
	if p.Q.DType == tensor.Float16 {
		boost = min(math.Ceil(math.Log2(max(float64(p.Sk)/keysWithoutBoost, 1))), mostBoost)
	}
	r.Boost, r.Unboost = RealOf(boost), RealOf(math.Exp2(-boost))
	return r, (fields(p.Dropout.Active())*field + recordsSlack) * size
}

// Record is where one query's record lies.
type Record struct {
	records *Records
	first   ptx.Value
}

// Of finds the record of a query of the sequence that starts at firstRow.
func (r *Records) Of(batch, head, firstRow, query ptx.Value) Record {
	return Record{r, r.RowAt(batch, head, firstRow.And(-recordsAligned).Add(query))}
}

// At is a field's address.
func (r Record) At(f Field) ptx.Value {
	return r.first.Kernel().Param(&r.records.Column).MulAdd(int(f), r.first)
}

// Load reads a field.
func (r Record) Load(f Field, t ptx.Type) ptx.Value { return r.At(f).At(0).Load(ptx.Global, t) }

// Store fills all but the DropoutKeys. top and logSum are the pair that the forward pass saved.
func (r Record) Store(top, logSum, delta ptx.Value, dtype tensor.DType) {
	blind := logSum.Eq(math.Inf(-1))
	reference, rest := top, logSum
	if dtype.Size() == 2 {
		huge := top.Abs().Gt(fusedLimit * math.Ln2)
		reference, rest = huge.Select(top, 0), huge.Select(logSum, top.Add(logSum))
	}
	offset := rest.MulAdd(-math.Log2E, r.records.Boost.Load(top.Kernel(), top.Type))
	r.At(Reference).At(0).Store(ptx.Global, blind.Select(0, reference))
	r.At(Offset).At(0).Store(ptx.Global, blind.Select(math.Inf(-1), offset))
	r.At(Delta).At(0).Store(ptx.Global, blind.Select(0, delta))
}

// StoreDropout fills the keys.
func (r Record) StoreDropout(row DropoutRow, t ptx.Type) {
	for i, key := range row {
		if t == ptx.F64 {
			key = ptx.Join(t, key, key)
		}
		r.At(DropoutKeys+Field(i)).At(0).Store(ptx.Global, key)
	}
}

// DropoutRowIn takes the keys out of a record.
func DropoutRowIn(field func(Field) ptx.Value) (row DropoutRow) {
	for i := range row {
		if row[i] = field(DropoutKeys + Field(i)); row[i].Type == ptx.F64 {
			row[i], _ = row[i].Halves()
		}
		row[i] = row[i].As(ptx.U32)
	}
	return row
}

// WeightIn is the weight that a record gives a score in natural units.
func WeightIn(field func(Field) ptx.Value, score ptx.Value) ptx.Value {
	return score.Sub(field(Reference)).MulAdd(math.Log2E, field(Offset)).Exp2()
}
