package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// naiveMatMul is the baseline: the triple loop, on one thread.
func naiveMatMul(p *problem.MatMul) error {
	if p.Activation != 0 {
		return fault.New(fault.ErrUnsupported, "kernel is %q, which has no %v; a kernel family is needed", backend.Unfused, p.Activation)
	}
	dot := convertingDot
	switch p.B.DType {
	case tensor.Float32:
		dot = plainDot[float32]
	case tensor.Float64:
		dot = plainDot[float64]
	}
	for row := range p.Batch() * p.M {
		if p.Context != nil && p.Context.Err() != nil {
			return p.Context.Err()
		}
		outer, inner, i := row/p.M/p.Out.Shape[1], row/p.M%p.Out.Shape[1], row%p.M
		a, b := matrixAt(&p.A, outer, inner, i), matrixAt(&p.B, outer, inner, 0)
		for j := range p.N {
			sum, out := p.Alpha*dot(a, b.from(0, j), p.K), p.Out.At(outer, inner, i, j)
			if p.Beta != 0 {
				sum += p.Beta * tensor.Load(p.Out.DType, out)
			}
			if p.Bias.Present() {
				sum += p.Bias.Float(j)
			}
			tensor.Store(p.Out.DType, out, sum)
		}
	}
	return nil
}

func plainDot[T micro.Real](row, column matrix, depth int) float64 {
	var sum T
	for k := range depth {
		sum += *(*T)(unsafe.Add(row.start, k*row.step)) * *(*T)(unsafe.Add(column.start, k*column.stride))
	}
	return float64(sum)
}

func convertingDot(row, column matrix, depth int) (sum float64) {
	for k := range depth {
		sum += tensor.Load(row.dtype, row.from(0, k).start) * tensor.Load(column.dtype, column.from(k, 0).start)
	}
	return sum
}
