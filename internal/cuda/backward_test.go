package cuda

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// The conformance suite meets only the tilings that its shapes choose.
func TestEveryPlanOfTheBackwardPass(t *testing.T) {
	device, d, emulated := open(t)
	plain := workload.Spec{DType: tensor.Float16, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 150, Sk: 140, D: 32}}
	if !emulated && !testing.Short() {
		plain.Shape = workload.Shape{B: 24, H: 4, Hkv: 2, Sq: 500, Sk: 700, D: 64}
	}
	plain.Causal = true
	ragged := plain
	ragged.QLengths, ragged.KVLengths = slices.Repeat([]int{131}, plain.B), slices.Repeat([]int{70}, plain.B)
	for n, s := range []workload.Spec{plain, ragged} {
		data := s.BuildBackward()
		for family, tilings := range map[string]int{familyWGMMA: len(hopperQueryTilings), familyMMA: len(warpBackwardTilings)} {
			for i := 0; i < tilings && slices.Contains(d.info.Kernels, family); i++ {
				t.Run(fmt.Sprint(n, "-", family, "-", i), func(t *testing.T) {
					call := data.Place(device, family)
					defer call.Close()
					settings := tuning.Settings{kernels.QueryPass.String(): i, kernels.KeyValuePass.String(): i}
					call.Within(&tuning.Forcing{Context: context.Background(), Choice: &tuning.Choice{Settings: settings}})
					if _, err := call.Check(); err != nil {
						kernel, _ := call.Describe()
						t.Errorf("%s: %v", kernel.Detail, err)
					}
				})
			}
		}
	}
}
