package cuda

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
)

// tiling is a way to share out attention, with what it costs a multiprocessor apart from the products.
// The costs are nanoseconds, fitted to an H100's times on many shapes.
type tiling struct {
	kernels.Tiling
	perStep, perTile float64
}

// The fields below that are 0 count as 1, and Stages and Blocks are the most that are worth having.

// decodeRows is the shortest tile.
const decodeRows = 16

// hopperTilings serve half precision on capability 9.0. Those on wgmma come first.
var hopperTilings = []tiling{
	// The more rows share each step's keys, the faster. Wide heads leave registers for fewer.
	{persistent(kernels.Tiling{RowTeams: 4, TeamKeys: 64, Stages: 4, QStages: 2, TakeTurns: true}), 340, 2445},
	{persistent(kernels.Tiling{RowTeams: 3, TeamKeys: 128, Stages: 3, QStages: 2, TakeTurns: true}), 420, 2320},
	{persistent(kernels.Tiling{RowTeams: 3, TeamKeys: 64, Stages: 4, QStages: 2}), 325, 1765},
	{persistent(kernels.Tiling{RowTeams: 2, TeamKeys: 128, Stages: 3, QInRegisters: true}), 390, 2615},
	{persistent(kernels.Tiling{RowTeams: 2, TeamKeys: 96, Stages: 3, TakeTurns: true}), 340, 2445},
	{persistent(kernels.Tiling{RowTeams: 2, TeamKeys: 64, Stages: 3, TakeTurns: true}), 330, 1365},
	// Short tiles spend much of their time starting and ending, which a second block on the multiprocessor hides.
	{persistent(kernels.Tiling{TeamKeys: 128, Stages: 2, QStages: 2, Blocks: 2}), 260, 755},
	{persistent(kernels.Tiling{TeamKeys: 64, Stages: 3, QStages: 2, Blocks: 3}), 215, 375},
	{persistent(kernels.Tiling{TeamKeys: 64, Stages: 3, Blocks: 2}), 285, 535},
	{kernels.Tiling{Warpgroup: true, TeamRows: 64, TeamKeys: 64, Stages: 2, Blocks: 4}, 230, 400},
	// Small problems have few tiles, and share out their keys to fill the GPU.
	{persistent(kernels.Tiling{TeamKeys: 64, Stages: 4}), 315, 685},
	{kernels.Tiling{Warpgroup: true, TMA: true, Overlap: true, TeamRows: 64, TeamKeys: 64, Stages: 4, Split: true}, 205, 2195},
	{kernels.Tiling{Warpgroup: true, TMA: true, Overlap: true, TeamRows: 64, TeamKeys: 64, Stages: 2, Blocks: 2, Split: true}, 145, 1090},
	{kernels.Tiling{Warpgroup: true, TMA: true, Overlap: true, TeamRows: 64, KeyTeams: 2, TeamKeys: 64, Stages: 3, Split: true}, 310, 2835},
	{kernels.Tiling{TMA: true, TeamRows: 16, KeyTeams: 4, TeamKeys: 32, Stages: 3, QInRegisters: true, Split: true}, 10, 1185},
	{kernels.Tiling{TMA: true, TeamRows: 16, KeyTeams: 4, TeamKeys: 16, Stages: 4, Split: true}, 160, 1470},
	{kernels.Tiling{TeamRows: 16, KeyTeams: 4, TeamKeys: 16, Stages: 3, Blocks: 2}, 200, 670},
}

func persistent(t kernels.Tiling) kernels.Tiling {
	t.Warpgroup, t.TMA, t.Persistent, t.Overlap, t.TeamRows = true, true, true, true, 64
	return t
}

// warpTilings serve every type and card.
var warpTilings = []tiling{
	{kernels.Tiling{TeamRows: 32, RowTeams: 4, TeamKeys: 64, Stages: 2, Blocks: 2, QInRegisters: true}, 0, 1515},
	{kernels.Tiling{TeamRows: 32, RowTeams: 4, TeamKeys: 48, Stages: 2, Blocks: 2}, 70, 1040},
	{kernels.Tiling{TeamRows: 32, RowTeams: 4, TeamKeys: 32, Stages: 2, Blocks: 2}, 120, 875},
	{kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 64, Stages: 2, Blocks: 3, Split: true}, 100, 725},
	{kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 32, Stages: 2, Blocks: 2, Split: true}, 145, 705},
	{kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 16, Stages: 2, Blocks: 2, Split: true}, 160, 1010},
	{kernels.Tiling{TeamRows: 16, RowTeams: 2, KeyTeams: 4, TeamKeys: 64, Stages: 2, QInRegisters: true, Split: true}, 665, 1860},
	{kernels.Tiling{TeamRows: 16, KeyTeams: 4, TeamKeys: 16, Stages: 3, Blocks: 2, Split: true}, 345, 890},
	{kernels.Tiling{TeamRows: 16, RowTeams: 2, TeamKeys: 16, Stages: 2, Blocks: 2, Split: true}, 160, 1010},
	{kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 8, Stages: 2, Split: true}, 160, 1010},
}

// candidates lists the tilings that a class of problems can run on.
func (d *Device) candidates(c class) []tiling {
	list, _ := d.tilings.Get(c, func(c class) ([]tiling, error) { return c.candidates(&d.Properties), nil })
	return list
}

func (c *class) candidates(device *gpu.Properties) (list []tiling) {
	table, clusterSizes := warpTilings, []int{1}
	if c.hopper {
		table, clusterSizes = hopperTilings, []int{1, 2, 4, 8}
	}
	if c.Pass != kernels.Forward {
		table = c.backwardTilings()
	}
	for _, t := range table {
		if c.forcesWGMMA && !t.Warpgroup && len(list) > 0 && list[0].Warpgroup {
			break
		}
		t.RowTeams, t.KeyTeams, t.QStages, t.Blocks = max(t.RowTeams, 1), max(t.KeyTeams, 1), max(t.QStages, 1), max(t.Blocks, 1)
		add := func(cluster int, split bool) {
			v := c.Variant
			v.Tiling, v.Cluster, v.Split = t.Tiling, cluster, split
			if c.fit(&v, device) {
				list = append(list, tiling{v.Tiling, t.perStep, t.perTile})
			}
		}
		if !t.Split {
			add(1, false)
			continue
		}
		before := len(list)
		for _, cluster := range clusterSizes {
			if add(cluster, false); cluster == 1 || cluster == 4 {
				add(cluster, true)
			}
		}
		if c.decoding && t.Rows() == decodeRows && len(list) > before {
			return list[before:] // one tiling, so that a growing cache meets few kernels
		}
	}
	return list
}

// fit cuts a variant's stages, and for mma.sync its blocks, to what the card holds, and reports whether it then runs.
func (c *class) fit(v *kernels.Variant, device *gpu.Properties) bool {
	const reservedPerBlock, lanes = 1 << 10, 32
	fits := func() bool {
		bytes := v.SharedBytes()
		return bytes <= device.SharedPerBlock && v.Blocks*(bytes+reservedPerBlock) <= device.SharedPerMultiprocessor
	}
	if !fits() && v.Pass != kernels.Forward {
		v.QStages = 1
	}
	for !fits() && v.Stages > 2 {
		v.Stages--
	}
	for !fits() && v.Blocks > 1 && !v.Warpgroup {
		v.Blocks--
	}
	if v.Paged && v.TMA && v.Keys() > lanes*boxKeys(v.Keys(), c.pageKeys) {
		return false // a lane fetches one box of each step
	}
	if v.TeamKeys < 16 && (v.DType.Size() == 2 || v.D <= widestHead) {
		return false // such short steps are for keys that fill shared memory
	}
	return fits() && v.FitsRegisters() && (v.DType.Size() == 2 || !v.QInRegisters)
}
