package plain

import (
	"fmt"
	"testing"

	"github.com/flashcore-go/flashcore/internal/cuda/ptxas"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

func everySpec() []Spec {
	specs := []Spec{{Kind: ProbeMemory}}
	for width := uint8(1); width <= WidestBytes; width *= 2 {
		specs = append(specs, Spec{Kind: Move, Width: width}, Spec{Kind: Append, Width: width}, Spec{Kind: Gather, Width: width, Overlap: width > 2})
	}
	for dtype := tensor.Float16; dtype.IsFloat(); dtype++ {
		for _, kind := range []Kind{General, UnfusedScores, UnfusedSoftmax, UnfusedValues, Gradient, SinkGradient, MaskGradient, ProbeFMA, ProbeMMA, ProbeHopperMMA} {
			if kind != ProbeHopperMMA || dtype != tensor.Float32 {
				specs = append(specs, Spec{Kind: kind, DType: dtype})
			}
		}
		specs = append(specs, Spec{Kind: Records, DType: dtype, Width: 1}, Spec{Kind: Records, DType: dtype, Width: uint8(WidestBytes / dtype.Size())})
		widest := uint8(WidestBytes / dtype.Size())
		specs = append(specs,
			Spec{Kind: Norm, DType: dtype, Width: 1, Kept: 1},
			Spec{Kind: Norm, DType: dtype, Width: widest, Kept: MostKept, Paired: true, WeightType: dtype, BiasType: tensor.Float32, Overlap: true},
			Spec{Kind: Activate, DType: dtype, Width: 1, Activation: problem.SiLU},
			Spec{Kind: Activate, DType: dtype, Width: widest, Activation: problem.GELU, Paired: true, Overlap: true})
		for _, width := range []uint8{1, WideElements} {
			specs = append(specs, Spec{Kind: Merge, DType: dtype, Width: width})
			specs = append(specs, Spec{Kind: Gather, DType: dtype, From: tensor.Float16 + dtype%4, Width: width, Overlap: width > 1})
			for from := tensor.Float16; from.IsFloat(); from++ {
				if from != dtype {
					specs = append(specs, Spec{Kind: Convert, DType: dtype, From: from, Width: width})
				}
			}
		}
	}
	return specs
}

// The general kernel is assembled for every architecture, and each of the others for one in turn.
func TestAssemble(t *testing.T) {
	architectures := []string{"sm_80", "sm_89", "sm_90a", "sm_120"}
	for n, spec := range everySpec() {
		k := spec.Generate()
		t.Run(fmt.Sprintf("%s-%v-%d", k.Name, spec.DType, n), func(t *testing.T) {
			t.Parallel()
			if spec.SharedBytes() > 99<<10 {
				t.Errorf("%d bytes of shared memory do not fit sm_89", spec.SharedBytes())
			}
			chosen := architectures[n%len(architectures):][:1]
			if k.Hopper() {
				chosen = []string{k.Target}
			} else if spec.Kind == General {
				chosen = architectures
			}
			for _, architecture := range chosen {
				ptxas.Check(t, k.String(), architecture)
			}
		})
	}
}
