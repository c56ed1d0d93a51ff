package micro

import "math"

func portableLayers[T Real]() *Layers {
	return &Layers{
		GELU:      activations[T](func(x float64) float64 { return x * (math.Erfc(-x/math.Sqrt2) / 2) }),
		SiLU:      activations[T](func(x float64) float64 { return x / (1 + math.Exp(-x)) }),
		Normalise: normalise[T],
	}
}

func activations[T Real](f func(float64) float64) (kernels [2]func(Elements)) {
	for gated := range kernels {
		kernels[gated] = func(a Elements) {
			for i := range a.Rows {
				dst := elements[T](a.Dst, i*a.DstStride, a.Columns)
				for j, x := range elements[T](a.Src, i*a.SrcStride, a.Columns) {
					y := T(f(float64(x)))
					if gated == 1 {
						y *= *at[T](a.Gate, i*a.GateStride+j*sizeOf[T]())
					}
					dst[j] = y
				}
			}
		}
	}
	return kernels
}

func normalise[T Real](a Norm) {
	weight, bias, kept := elements[T](a.Weight, 0, a.Columns), elements[T](a.Bias, 0, a.Columns), at[[lanes]T](a.Kept, 0)
	for i := range a.Rows {
		sum, residual := elements[T](a.Sum, i*a.SumStride, a.Columns), elements[T](a.Residual, i*a.ResidualStride, a.Columns)
		var mean, squares float64
		for j, x := range elements[T](a.X, i*a.XStride, a.Columns) {
			if sum[j] = x + residual[j]; a.Centred == 1 {
				mean += float64(sum[j])
			}
		}
		mean *= a.Share
		for j, s := range sum {
			if last := j - (a.Columns - lanes); last < 0 || kept[last] == 1 {
				squares += (float64(s) - mean) * (float64(s) - mean)
			}
		}
		out, scale := elements[T](a.Out, i*a.OutStride, a.Columns), 1/math.Sqrt(squares*a.Share+a.Epsilon)
		for j, s := range sum {
			out[j] = T((float64(s)-mean)*scale)*weight[j] + bias[j]
		}
	}
}
