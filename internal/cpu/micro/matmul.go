package micro

import "unsafe"

// This file is the contract of the kernels that only the matrix product uses.

// Height is the most rows in a Band.
const Height = 6

// MatMul is the part of a Set that serves the matrix product.
type MatMul struct {
	// Multiply[h-1][n-1] does a Band of h rows, with panels of n vectors of T. The large ones prefetch once in four k.
	Multiply [Height][MaxVectors]func(Band)
	// Stream[t][h-1] does a Band of h rows, with full panels of type t. It prefetches once for each line of B.
	// Plain Go has none.
	Stream [types][Height]func(Band)
	// Turn[t] is Transpose from type t to T. Float32 to Float64 may be missing, since only a bias needs it.
	Turn [types]func(Convert)
	// Blend sets Dst = X·Dst + Y·Src.
	Blend func(Blend)
	// Lanewise does a product in each lane.
	Lanewise func(Lanewise)
}

// PairedMatMul is the part of Pairs that serves the matrix product.
type PairedMatMul struct {
	// Start[n-1] sets C[i] = Σₖ A[i][k]·B[k] on rows of n vectors, and Continue[n-1] adds that to C[i]. Lane is not used.
	Start, Continue [MaxVectors]func(Product)
	// Interleave sets Dst[i][j] to the pair of Src[2i][j] and Src[2i+1][j]. Rows counts i. Columns is a multiple of Lanes.
	Interleave func(Convert)
}

// Band is a few rows of a product, C[i] = Alpha·Σₖ A[i][k]·B[k] + Beta·C[i] + Bias, taken one panel of columns at a time.
// The panels of C and Bias are side by side, and those of B are PanelStride apart.
type Band struct {
	A, B, C, Bias                          unsafe.Pointer
	AStride, BStride, CStride, PanelStride int
	Depth, Panels                          int
	// Reads is 0 if C is not to be read, and otherwise 1.
	Reads       int
	Alpha, Beta float64
	// Panel p prefetches from Ahead + p·AheadStride on, in steps of AheadStep. The addresses need not be valid.
	Ahead                  uintptr
	AheadStride, AheadStep int
}

// LineVectors is the vectors of T in a line of Lanewise.
const LineVectors = 4

// Lanewise is C[j] = Σₖ A[k]·B[k][j], where each element is a line, and lines multiply lane by lane.
// All three are contiguous. Columns counts j, and it and Depth are at least 1.
type Lanewise struct {
	A, B, C        unsafe.Pointer
	Columns, Depth int
}

// Blend is a weighted sum of two matrices of T, whose Columns is a multiple of Lanes.
type Blend struct {
	Dst, Src             unsafe.Pointer
	DstStride, SrcStride int
	Rows, Columns        int
	X, Y                 float64
}
