package cuda

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptxas"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var everyOption = flag.Bool("every-option", false, "assemble each tiling with every set of options, not a share of them")

func optionSets(dtype tensor.DType) []kernels.Options {
	return []kernels.Options{
		{},
		{Ragged: true, Paged: true, Softcap: true},
		{Mask: kernels.MaskOfKeys, MaskType: tensor.Bool},
		{Mask: kernels.MaskInPairs, MaskType: dtype, Natural: true},
		{Ragged: true, ALiBi: true, Natural: true},
		{Dropout: true},
		{Dropout: true, Mask: kernels.MaskOfRows, MaskType: dtype, Natural: true},
		{Mask: kernels.MaskStrided, MaskType: tensor.Float32, Natural: true, ALiBi: true, Softcap: true, Ragged: true},
	}
}

// widest gives each row of the table at the widest head that it takes, where its registers are scarcest.
func widest(c class, card *driver.Properties, long bool) (variants []kernels.Variant) {
	sizes := wideHeadSizes
	if c.DType.Size() == 2 {
		sizes = halfHeadSizes
	}
	if long {
		sizes = longKeySizes
	}
	seen := map[tiling]bool{}
	for _, size := range slices.Backward(sizes) {
		c.D, c.Dv = size, sliceBucket(size, c.DType)
		if c.Pass != kernels.Forward {
			c.Dv = size
		}
		for _, t := range slices.Backward(c.candidates(card)) {
			row := tiling{kernels.Tiling{TeamRows: t.TeamRows, RowTeams: t.RowTeams, TeamKeys: t.TeamKeys, QInRegisters: t.QInRegisters}, t.perStep, t.perTile}
			if !seen[row] {
				seen[row], c.Tiling = true, t.Tiling
				variants = append(variants, c.Variant)
			}
		}
	}
	return variants
}

func everyPass(c class, card *driver.Properties) (variants []kernels.Variant) {
	variants = widest(c, card, true)
	for c.Pass = range kernels.KeyValuePass + 1 {
		c.MaskGradient = c.Pass == kernels.QueryPass && c.Mask == kernels.MaskInPairs
		variants = append(variants, widest(c, card, false)...)
		c.Paged = false
	}
	return variants
}

func TestAttentionAssembles(t *testing.T) {
	tile.Watchdog = false
	t.Cleanup(func() { tile.Watchdog = true })
	for _, target := range []struct {
		architecture string
		card         driver.Properties
		dtypes       []tensor.DType
		// One in so many variants is assembled.
		share int
	}{
		{"sm_90a", standin.Hopper, []tensor.DType{tensor.BFloat16}, 3},
		{"sm_90", standin.Hopper, []tensor.DType{tensor.Float32, tensor.Float64}, 9},
		{"sm_80", standin.Ampere, []tensor.DType{tensor.Float16, tensor.Float64}, 9},
		{"sm_89", standin.Ada, []tensor.DType{tensor.BFloat16, tensor.Float32}, 9},
		{"sm_120", standin.Ada, []tensor.DType{tensor.Float16}, 6},
	} {
		for _, dtype := range target.dtypes {
			for n, options := range optionSets(dtype) {
				c := class{hopper: target.architecture == "sm_90a", pageKeys: 16}
				c.Variant = kernels.Variant{DType: dtype, Hopper: target.card.Major >= 9 || target.architecture == "sm_120", Options: options}
				for i, v := range everyPass(c, &target.card) {
					if (i+n)%target.share == 0 && (v.Pass == kernels.Forward || i%2 == 0) || *everyOption {
						t.Run(fmt.Sprintf("%s/%v/options-%d/%s", target.architecture, dtype, n, v.Describe()), func(t *testing.T) {
							t.Parallel()
							ptxas.Check(t, kernels.Attention(v), target.architecture)
						})
					}
				}
			}
		}
	}
}
