package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type attentionProblems struct {
	Shape    []shapeFlag `default:"1,8,512,64" sep:"none" help:"B,H,S,D or B,H,Hkv,Sq,Sk,D. Repeat it for several."`
	Backward bool        `help:"Take the backward pass instead."`

	cli.SettingFlags `group:"Options of the problem"`
	Dv               uint16  `group:"Options of the problem" help:"The head size of v. The default is D." placeholder:"N"`
	Mask             string  `group:"Options of the problem" enum:"none,bool,float" default:"none" help:"Add a random [Sq, Sk] mask: none, bool or float."`
	ALiBi            bool    `group:"Options of the problem" name:"alibi" help:"Add ALiBi slopes."`
	Sinks            bool    `group:"Options of the problem" help:"Add sinks."`
	Dropout          float64 `group:"Options of the problem" help:"Drop weights with this probability." placeholder:"P"`
	LSE              bool    `group:"Options of the problem" help:"Write lse too."`
	Shortest         uint32  `group:"Options of the problem" help:"Draw each entry's keys from N to Sk, and its queries too if Sq is Sk." placeholder:"N"`
	Packed           bool    `group:"Options of the problem" help:"Pack the batch with cumulative lengths."`
	Paged            uint16  `group:"Options of the problem" help:"Keep keys and values in shuffled pages of N tokens." placeholder:"N"`
	TokenMajor       bool    `group:"Options of the problem" help:"Store the tensors as [B, S, H, D]."`
}

func (b *attentionProblems) problems(dtype flashcore.DType) (problems []workload.Problem, err error) {
	for _, shape := range b.Shape {
		spec := workload.Spec{DType: dtype, Shape: workload.Shape(shape)}
		if err := b.setOptions(&spec); err != nil {
			return nil, err
		}
		if b.Backward {
			problems = append(problems, workload.BackwardSpec{Spec: spec})
		} else {
			problems = append(problems, spec)
		}
	}
	return problems, nil
}

func (b *attentionProblems) setOptions(s *workload.Spec) error {
	s.Settings, s.Dv, s.LSE, s.PageSize = b.SettingFlags.Settings(), int(b.Dv), b.LSE, int(b.Paged)
	s.Dropout = b.Dropout
	s.PackedQ, s.PackedKV = b.Packed, b.Packed && b.Paged == 0
	s.Mask = map[string]flashcore.DType{"bool": flashcore.Bool, "float": s.DType}[b.Mask]
	s.MaskShape = []int{s.Sq, s.Capacity()}
	if b.ALiBi {
		s.Slopes = flashcore.Float32
	}
	if b.Sinks {
		s.Sinks = flashcore.Float32
	}
	if b.TokenMajor && !b.Packed {
		s.Layouts.Q, s.Layouts.Out = workload.Swapped, workload.Swapped
		if b.Paged == 0 {
			s.Layouts.K, s.Layouts.V = workload.Swapped, workload.Swapped
		}
	}
	// The host holds the inputs twice and the output four times.
	rows := float64(s.B) * (2*float64(s.H)*float64(s.Sq) + float64(s.Hkv)*float64(s.Capacity()))
	bytes := 2 * (rows*float64((s.D+cmp.Or(s.Dv, s.D))*s.DType.Size()) + float64(s.Sq)*float64(s.Capacity()*s.Mask.Size()))
	if err := checkMemory(s.Shape, bytes); err != nil {
		return err
	}
	return b.setLengths(s)
}

func (b *attentionProblems) setLengths(s *workload.Spec) error {
	shortest := cmp.Or(int(b.Shortest), s.Sk)
	if shortest > s.Sk {
		return fmt.Errorf("--shortest is %d; at most the %d keys of --shape is needed", shortest, s.Sk)
	}
	if shortest == s.Sk && !b.Packed && b.Paged == 0 {
		return nil
	}
	random := rand.New(rand.NewPCG(0, 0))
	for range s.B {
		s.KVLengths = append(s.KVLengths, shortest+random.IntN(s.Sk-shortest+1))
	}
	if s.Sq == s.Sk {
		s.QLengths = s.KVLengths
	} else if b.Packed {
		s.QLengths = slices.Repeat([]int{s.Sq}, s.B)
	}
	return nil
}
