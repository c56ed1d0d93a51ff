package reference

import (
	"math"
	"slices"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// MatMul holds valid arguments of flashcore.MatMul, in CPU memory. Old is out before the call.
type MatMul struct {
	A, B, Old, Bias tensor.View
	Alpha, Beta     float64
	Activation      problem.Activation
}

// Row computes the row of out at index. Here a vector keeps its axis: a is [..., M, K] and b is [..., K, N].
func (m *MatMul) Row(index ...int) Row {
	batch := index[:len(index)-1]
	a := vector(nil, &m.A, append(broadcast(&m.A, batch), index[len(batch)])...)
	row := Row{Out: make([]float64, m.B.Shape[m.B.Rank-1])}
	var b []float64
	at := append(broadcast(&m.B, batch), 0)
	for k, weight := range a {
		at[len(at)-1] = k
		b = vector(b, &m.B, at...)
		row.add(m.Alpha*weight, b)
	}
	if m.Beta != 0 {
		row.add(m.Beta, vector(nil, &m.Old, index...))
	}
	if m.Bias.Present() {
		row.add(1, vector(nil, &m.Bias))
	}
	row.activate(m.Activation)
	if math.IsNaN(row.Spread) {
		row.Spread = 0
	}
	return row
}

// broadcast turns an index into the batch axes of out into one for an operand.
func broadcast(v *tensor.View, batch []int) []int {
	index := slices.Clone(batch[len(batch)-int(v.Rank-2):])
	for axis := range index {
		index[axis] %= v.Shape[axis]
	}
	return index
}
