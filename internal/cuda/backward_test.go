package cuda

import (
	"fmt"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore/internal/tensor"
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
	for family, table := range map[string]*[]tiling{familyWGMMA: &hopperBackwardTilings, familyMMA: &warpBackwardTilings} {
		whole := *table
		for n := 0; n < 2*len(whole) && slices.Contains(d.info.Kernels, family); n++ {
			t.Run(fmt.Sprint(family, "-", n), func(t *testing.T) {
				*table, d.tilings = whole[n/2:][:1], classTilings{}
				defer func() { *table, d.tilings = whole, classTilings{} }()
				call := [...]workload.Spec{plain, ragged}[n%2].BuildBackward().Place(device, family)
				defer call.Close()
				if _, err := call.Check(); err != nil {
					kernel, _ := call.Describe()
					t.Errorf("%s: %v", kernel.Detail, err)
				}
			})
		}
	}
}
