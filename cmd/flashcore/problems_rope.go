package main

import (
	"fmt"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type ropeProblems struct {
	Shape []shapeFlag `default:"1,32,2048,128" sep:"none" help:"B,H,S,D. Repeat it for several."`

	rotationFlags `group:"Options of the problem"`
	KeyHeads      uint16 `group:"Options of the problem" help:"Also turn keys with so many heads." placeholder:"N"`
	Positions     bool   `group:"Options of the problem" help:"Give each token a random position among the S from the offset on."`
	InPlace       bool   `group:"Options of the problem" help:"Write over the input."`
	TokenMajor    bool   `group:"Options of the problem" help:"Store the tensors as [B, S, H, D]."`
}

func (b *ropeProblems) problems(dtype flashcore.DType) (problems []workload.Problem, err error) {
	for _, shape := range b.Shape {
		spec, err := b.spec(workload.Shape(shape), dtype)
		if err != nil {
			return nil, err
		}
		problems = append(problems, spec)
	}
	return problems, nil
}

func (b *ropeProblems) spec(shape workload.Shape, dtype flashcore.DType) (workload.RoPESpec, error) {
	s := workload.RoPESpec{
		DType: dtype, B: shape.B, H: shape.H, Hk: int(b.KeyHeads), S: shape.Sq, D: shape.D, Offset: b.Offset, Dim: b.RotaryDim.value,
		Base: b.Base.value, Scaling: b.Scaling.value, Interleaved: b.Interleaved, Inverse: b.Inverse, InPlace: b.InPlace,
	}
	switch {
	case shape.H != shape.Hkv || shape.Sq != shape.Sk:
		return s, fmt.Errorf("--shape is %v; B,H,S,D is needed, with --key-heads for keys", shape)
	case s.Dim > s.D:
		return s, fmt.Errorf("--rotary-dim is %d; an even number from 2 to the head size, %d, is needed", s.Dim, s.D)
	}
	if b.Positions {
		s.Positions, s.Span = flashcore.Int64, s.S
	}
	if b.TokenMajor {
		s.Layouts = workload.Layouts{Q: workload.Swapped, K: workload.Swapped, V: workload.Swapped, Out: workload.Swapped}
	}
	// The host holds the input twice and the output four times.
	return s, checkMemory(shape, 6*float64(s.B)*float64(s.H+s.Hk)*float64(s.S)*float64(s.D*dtype.Size()))
}
