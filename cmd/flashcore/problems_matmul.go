package main

import (
	"fmt"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type matMulProblems struct {
	Shape []productShapeFlag `default:"1024,1024,1024" sep:"none" help:"M,N,K or B,M,N,K. Repeat it for several."`

	BType      dtypeFlag `group:"Options of the problem" name:"b-dtype" help:"f16 or bf16, for a b that float32 multiplies." placeholder:"TYPE"`
	TransposeA bool      `group:"Options of the problem" name:"transpose-a" help:"Store a as [K, M]."`
	TransposeB bool      `group:"Options of the problem" name:"transpose-b" help:"Store b as [N, K]."`
	Bias       bool      `group:"Options of the problem" help:"Add a bias."`
	Packed     bool      `group:"Options of the problem" help:"Pack b once, outside the time."`
}

func (b *matMulProblems) problems(dtype flashcore.DType) (problems []workload.Problem, err error) {
	for _, shape := range b.Shape {
		spec := b.spec(shape, dtype)
		// The host holds the operands twice and the result four times.
		_, bytes := spec.Cost()
		if err := checkMemory(shape, 4*bytes); err != nil {
			return nil, err
		}
		problems = append(problems, spec)
	}
	return problems, nil
}

func (b *matMulProblems) spec(shape productShapeFlag, dtype flashcore.DType) workload.MatMulSpec {
	batch, sides := shape[:len(shape)-3], shape[len(shape)-3:]
	s := workload.MatMulSpec{DType: dtype, BType: flashcore.DType(b.BType), M: sides[0], N: sides[1], K: sides[2], Packed: b.Packed}
	if len(batch) > 0 {
		s.ABatch, s.BBatch = batch, batch
	}
	if b.TransposeA {
		s.A = workload.Transposed
	}
	if b.TransposeB {
		s.B = workload.Transposed
	}
	if b.Bias {
		s.Bias = dtype
	}
	return s
}

type productShapeFlag []int

func (s *productShapeFlag) UnmarshalText(text []byte) (err error) {
	if *s, err = parseLengths(text); err == nil && len(*s) != 3 && len(*s) != 4 {
		return fmt.Errorf("got %q; M,N,K or B,M,N,K is needed", text)
	}
	return err
}
