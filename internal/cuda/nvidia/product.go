package nvidia

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// mostWorkspace is what cuBLAS's documentation recommends for Hopper and later.
	mostWorkspace = 32 << 20
	// deepestFloat32 is as far as one running sum keeps float32's accuracy.
	deepestFloat32 = 16 << 10
)

// matrix is stored column by column, as cuBLAS has it.
type matrix struct {
	rows, columns, leading, batchStride int
	alignment                           uint32
}

// productShape is all that a plan depends on. cuBLAS computes outᵀ = bᵀ·aᵀ, whose columns are the rows of out.
type productShape struct {
	dtype      tensor.DType
	matrices   [3]matrix // b, a and out
	transposed [3]bool
	batch      int
	bias       bool
}

// productShapeOf reports false for a problem that cuBLAS would round more often, or cannot lay out.
func productShapeOf(p *problem.MatMul) (s productShape, covered bool) {
	s.dtype, s.batch, s.bias = p.A.DType, p.Out.Shape[1], p.Bias.Present()
	// With an alpha of 0, cuBLAS reads neither factor, and would lose their NaN.
	covered = p.B.DType == s.dtype && p.Activation == 0 && !p.Packed && p.Out.Shape[0] == 1 && p.K > 0 && float32(p.Alpha) != 0 && (s.dtype != tensor.Float32 || p.K <= deepestFloat32) &&
		(!s.bias || p.Bias.DType == s.dtype && p.Bias.Contiguous() && p.Bias.Address()%alignment == 0)
	for i, v := range [...]*tensor.View{&p.B, &p.A, &p.Out} {
		inner, outer := 3, 2
		if s.transposed[i] = v.Strides[inner] != 1 && v.Shape[inner] > 1; s.transposed[i] {
			inner, outer = outer, inner
		}
		m := matrix{v.Shape[inner], v.Shape[outer], v.Strides[outer], v.Strides[1], 0}
		if m.columns == 1 {
			m.leading = m.rows
		}
		offsets := uint32(v.Address()) | uint32((m.leading|m.batchStride)*s.dtype.Size()) | 256
		m.alignment = offsets & -offsets
		covered = covered && (v.Strides[inner] == 1 || m.rows == 1) && m.leading >= m.rows && m.leading <= math.MaxInt32 && m.batchStride >= 0
		s.matrices[i] = m
	}
	return s, covered && !s.transposed[2]
}

// productPlan is cuBLAS's algorithm for a shape.
type productPlan struct {
	*libraries
	operation uintptr
	layouts   [3]uintptr
	// found is a cublasLtMatmulHeuristicResult_t.
	found struct {
		algorithm [8]uint64
		workspace uint64
		_         [6]int32
	}
}

func set[T any](s *sequence, setter *function, object, name uintptr, value T) {
	s.call(setter, object, name, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value))
}

func (shape productShape) plan(h *Handles) plan {
	pl, s := &productPlan{libraries: h.libraries}, &sequence{libraries: h.libraries}
	// Nothing in the environment can turn the pedantic type into TF32.
	types := map[tensor.DType][3]uintptr{
		tensor.Float16: {cudaR16F, cublasCompute32F, cudaR32F}, tensor.BFloat16: {cudaR16BF, cublasCompute32F, cudaR32F},
		tensor.Float32: {cudaR32F, cublasCompute32FPedantic, cudaR32F}, tensor.Float64: {cudaR64F, cublasCompute64F, cudaR64F},
	}[shape.dtype]
	s.call(&s.descCreate, uintptr(unsafe.Pointer(&pl.operation)), types[1], types[2])
	for i, name := range [...]uintptr{cublasLtMatmulDescTransA, cublasLtMatmulDescTransB} {
		set(s, &s.descSet, pl.operation, name, map[bool]int32{true: 1}[shape.transposed[i]])
	}
	if shape.bias {
		set(s, &s.descSet, pl.operation, cublasLtMatmulDescEpilogue, uint32(cublasLtEpilogueBias))
		set(s, &s.descSet, pl.operation, cublasLtMatmulDescBiasPointer, uintptr(alignment)) // only its alignment counts here
	}
	for i, m := range shape.matrices {
		s.call(&s.layoutCreate, uintptr(unsafe.Pointer(&pl.layouts[i])), types[0], uintptr(m.rows), uintptr(m.columns), uintptr(m.leading))
		set(s, &s.layoutSet, pl.layouts[i], cublasLtMatrixLayoutBatchCount, int32(shape.batch))
		set(s, &s.layoutSet, pl.layouts[i], cublasLtMatrixLayoutStridedBatchOffset, int64(m.batchStride))
	}

	var preference uintptr
	if s.call(&s.preferenceCreate, uintptr(unsafe.Pointer(&preference))); s.err == nil {
		defer s.preferenceDestroy.value(preference)
	}
	set(s, &s.preferenceSet, preference, cublasLtMatmulPrefMaxWorkspaceBytes, uint64(mostWorkspace))
	set(s, &s.preferenceSet, preference, cublasLtMatmulPrefReductionSchemeMask, uint32(cublasLtReductionSchemeComputeType))
	for i := range uintptr(cublasLtMatmulPrefMinAlignmentDBytes - cublasLtMatmulPrefMinAlignmentABytes + 1) {
		set(s, &s.preferenceSet, preference, cublasLtMatmulPrefMinAlignmentABytes+i, shape.matrices[min(i, 2)].alignment)
	}
	var count int32
	s.call(&s.getHeuristic, h.CuBLAS, pl.operation, pl.layouts[0], pl.layouts[1], pl.layouts[2], pl.layouts[2], preference,
		1, uintptr(unsafe.Pointer(&pl.found)), uintptr(unsafe.Pointer(&count)))
	if s.err != nil || count == 0 {
		pl.destroy()
		return nil
	}
	return pl
}

func (pl *productPlan) destroy() {
	for i, object := range append(pl.layouts[:], pl.operation) {
		if destroy := &pl.layoutDestroy; object != 0 {
			if i == len(pl.layouts) {
				destroy = &pl.descDestroy
			}
			destroy.value(object)
		}
	}
}

func (pl *productPlan) kernel() backend.Kernel {
	return backend.Kernel{Family: "cublas", Detail: fmt.Sprintf("cuBLAS %s", release(pl.cublasVersion))}
}

func (pl *productPlan) run(op *gpu.Op, h *Handles, p *problem.MatMul) error {
	workspace, err := op.Workspace(int(pl.found.workspace))
	s := &sequence{pl.libraries, err}
	if p.Bias.Present() {
		set(s, &s.descSet, pl.operation, cublasLtMatmulDescBiasPointer, p.Bias.Address())
	}
	factors := [...]uint64{math.Float64bits(p.Alpha), math.Float64bits(p.Beta)}
	if p.A.DType != tensor.Float64 {
		factors = [...]uint64{uint64(math.Float32bits(float32(p.Alpha))), uint64(math.Float32bits(float32(p.Beta)))}
	}
	out := uintptr(p.Out.Address())
	s.call(&s.matmul, h.CuBLAS, pl.operation, uintptr(unsafe.Pointer(&factors[0])), uintptr(p.B.Address()), pl.layouts[0], uintptr(p.A.Address()), pl.layouts[1],
		uintptr(unsafe.Pointer(&factors[1])), out, pl.layouts[2], out, pl.layouts[2],
		uintptr(unsafe.Pointer(&pl.found.algorithm)), uintptr(workspace), uintptr(pl.found.workspace), op.Stream())
	return s.err
}
