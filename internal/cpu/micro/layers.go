package micro

import "unsafe"

// This file is the contract of the kernels for norms and activations. Their Columns is a multiple of Lanes.

// Layers is the part of a Set that serves them.
type Layers struct {
	// GELU[0] and SiLU[0] set Dst to that function of Src. GELU[1] and SiLU[1] multiply it by Gate too.
	GELU, SiLU [2]func(Elements)
	// Normalise sets Sum = X + Residual, and Out = d/√(Share·Σd² + Epsilon)·Weight + Bias, a row at a time.
	// d is Sum, less Share·ΣSum if Centred is 1.
	Normalise func(Norm)
}

// Elements is three matrices of T. Dst may be either of the others.
type Elements struct {
	Dst, Src, Gate                   unsafe.Pointer
	DstStride, SrcStride, GateStride int
	Rows, Columns                    int
}

// Norm is four matrices of T and two rows. Out may be any of the matrices, and Sum may be X or Residual.
type Norm struct {
	Out, X, Residual, Sum, Weight, Bias           unsafe.Pointer
	OutStride, XStride, ResidualStride, SumStride int
	// Kept is a vector that multiplies the last one of d: 1 within the row, and 0 in its padding, where X and Residual are 0.
	Kept                   unsafe.Pointer
	Rows, Columns, Centred int
	Share, Epsilon         float64
}
