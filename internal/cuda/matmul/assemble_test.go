package matmul

import (
	"fmt"
	"testing"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/ptxas"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// variantsOf gives each tiling twice: with the plainest epilogue, and with the fullest. Orientations take turns.
func variantsOf(device *gpu.Properties, a, b Storage, out tensor.DType, candidates []candidate) (variants []Variant) {
	for n := range 2 * len(candidates) {
		pl := Plan{k: 1 << 20}
		pl.Variant = Variant{A: a, B: b, Out: out, Aligned: n%4 != 3 || candidates[n/2].TeamColumns > 128, Hopper: device.Major >= 9, Tiling: candidates[n/2].Tiling}
		pl.A.Turned, pl.B.Turned = n%3 == 1 && pl.Slices < 2, n%4 < 2 && pl.Slices < 2
		shares := 1
		if n%2 == 1 {
			if pl.Bias, pl.Beta, pl.Activation = out, true, problem.GELU+problem.Activation(n/2%2); pl.canGather() {
				shares = 2
			}
		}
		pl.Use(pl.Tiling, shares, device)
		if pl.spills() { // then each of the two is taken alone
			withBeta := pl.Variant
			withBeta.Activation, pl.Beta = 0, false
			variants = append(variants, withBeta)
		}
		variants = append(variants, pl.Variant)
	}
	return variants
}

func TestAssemble(t *testing.T) {
	half, single, parts := Storage{DType: tensor.BFloat16}, Storage{DType: tensor.Float32}, Storage{DType: tensor.BFloat16, InParts: true}
	check := func(architecture string, variants []Variant) {
		for n, v := range variants {
			t.Run(fmt.Sprint(architecture, "-", v.Out, "-", v.Describe(), "-", n), func(t *testing.T) {
				t.Parallel()
				ptxas.Check(t, v.Generate(), architecture)
			})
		}
	}
	check("sm_90a", variantsOf(&standin.Hopper, half, half, half.DType, warpgroupTilings))
	check("sm_90a", variantsOf(&standin.Hopper, half, half, half.DType, narrowTilings))
	check("sm_90a", variantsOf(&standin.Hopper, parts, parts, tensor.Float32, narrowTilings))
	check("sm_80", []Variant{
		{A: half, B: half, Out: half.DType, Tiling: Tiling{Lanes: 1, Blocks: 1}},
		{A: single, B: half, Out: single.DType, Bias: half.DType, Beta: true, Activation: problem.GELU, Tiling: Tiling{Lanes: 32, Blocks: 1}},
	})
	check("sm_90", variantsOf(&standin.Hopper, single, half, tensor.Float32, fewRowTilings[4]))
	blackwell := standin.Ada
	blackwell.Major, blackwell.Minor = 12, 0
	// Each card gets every type. The tilings for many rows and for few take turns.
	cards := map[string]*gpu.Properties{"sm_80": &standin.Ampere, "sm_89": &standin.Ada, "sm_90": &standin.Hopper, "sm_120": &blackwell}
	for n, architecture := range []string{"sm_80", "sm_89", "sm_120", "sm_90"} {
		for i, dtype := range []tensor.DType{tensor.Float16, tensor.Float32, tensor.Float64} {
			own, candidates := Storage{DType: dtype}, warpTilings[dtype.Size()]
			if (n+i)%2 == 1 {
				candidates = fewRowTilings[dtype.Size()]
			}
			check(architecture, variantsOf(cards[architecture], own, own, dtype, candidates))
		}
	}
	ptxas.Check(t, Repack{DType: tensor.Float32, InParts: true, Hopper: true}.Generate(), "sm_90")
	ptxas.Check(t, Repack{DType: tensor.Float16}.Generate(), "sm_80")
}
