package matmul

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
)

// candidate is a tiling, with its speed on a large product as a fraction of the best of its list.
// Its Stages is the most worth having.
type candidate struct {
	Tiling
	speed float64
}

func warpgroups(teams, columns, stages, cluster int, speed float64) candidate {
	outboxes := columns / stripColumns // they are used in turn, so their number divides the strips'
	if outboxes%2 == 0 {
		outboxes = 2
	}
	return candidate{Tiling{
		Warpgroup: true, TeamRows: 64, TeamColumns: columns, RowTeams: teams, ColumnTeams: 1,
		Depth: 64, Stages: stages, Blocks: 1, Cluster: cluster, Outboxes: outboxes,
	}, speed}
}

func warps(rowTeams, rows, columnTeams, columns, depth, stages, blocks int, speed float64) candidate {
	return candidate{Tiling{
		TeamRows: rows, TeamColumns: columns, RowTeams: rowTeams, ColumnTeams: columnTeams, Slices: 1,
		Depth: depth, Stages: stages, Blocks: blocks, Cluster: 1,
	}, speed}
}

// sliced suits few rows against a B that is stored by columns: it reads long runs of a few of them.
func sliced(depth int) candidate {
	c := warps(1, 16, 1, 16, depth, 3, 2, 1)
	c.Slices = 4
	return c
}

var (
	warpgroupTilings = []candidate{
		warpgroups(2, 256, 4, 2, 1), warpgroups(2, 256, 4, 1, 0.99), warpgroups(2, 192, 4, 1, 0.93),
		warpgroups(2, 128, 6, 2, 0.85), warpgroups(2, 128, 6, 1, 0.84),
		warpgroups(1, 128, 8, 1, 0.7), warpgroups(2, 64, 8, 1, 0.7), warpgroups(1, 64, 8, 1, 0.45),
	}
	// These leave registers for the second set of sums that parts need, or for the addresses of an unaligned result.
	narrowTilings = []candidate{warpgroups(2, 128, 6, 2, 1), warpgroups(2, 128, 6, 1, 0.85), warpgroups(1, 128, 8, 1, 0.56), warpgroups(1, 64, 8, 1, 0.43)}
	// The tilings for mma.sync, by the size of the result's elements.
	warpTilings = [...][]candidate{
		2: {warps(2, 64, 2, 64, 64, 3, 2, 1), warps(2, 32, 2, 32, 64, 4, 2, 0.6)},
		4: {warps(4, 32, 2, 64, 32, 3, 1, 1), warps(2, 32, 2, 32, 32, 3, 2, 0.8)},
		8: {warps(2, 64, 4, 32, 16, 4, 1, 1), warps(2, 32, 2, 32, 16, 3, 2, 0.97)},
	}
	fewRowTilings = [...][]candidate{
		2: {warps(1, 16, 4, 16, 128, 4, 2, 0.9), sliced(512)},
		4: {warps(1, 16, 4, 16, 64, 4, 2, 0.9), sliced(256)},
		8: {warps(1, 16, 4, 16, 32, 4, 2, 0.9), sliced(128)},
	}
)

// chooseTiling takes the tiling and the split of the depth with the least estimated time.
func (pl *Plan) chooseTiling(device *gpu.Properties, warpgroups bool, choice *tuning.Choice) {
	candidates := warpTilings[pl.Out.Size()]
	switch {
	case warpgroups && (pl.Out == tensor.Float32 || !pl.Aligned):
		candidates = narrowTilings
	case warpgroups:
		candidates = warpgroupTilings
	case pl.m <= fewRows && (pl.A.Turned || pl.B.Turned):
		candidates = fewRowTilings[pl.Out.Size()][:1]
	case pl.m <= fewRows:
		candidates = fewRowTilings[pl.Out.Size()]
	}
	best, shares := pl.fastest(candidates, device)
	if choice != nil {
		usable := make([]int, 0, 8)
		for i := range candidates {
			if pl.Tiling = candidates[i].Tiling; !pl.spills() {
				usable = append(usable, i)
			}
		}
		best = choice.Pick("tiling", best, usable...)
		_, shares = pl.fastest(candidates[best:best+1], device)
		shares = choice.PickPower("splits", shares, 1, pl.mostShares(device))
	}
	pl.Use(candidates[best].Tiling, shares, device)
}

func (pl *Plan) fastest(candidates []candidate, device *gpu.Properties) (best, bestShares int) {
	least := math.Inf(1)
	for i := range candidates {
		if pl.Tiling = candidates[i].Tiling; pl.spills() {
			continue
		}
		for _, shares := range [...]int{1, pl.mostShares(device)} {
			if time := pl.estimate(device, shares, candidates[i].speed); time < least {
				best, least, bestShares = i, time, shares
			}
		}
	}
	return best, bestShares
}

// Use sets the tiling, cut down to what the device and the result allow, and splits the depth about that many ways.
func (pl *Plan) Use(t Tiling, shares int, device *gpu.Properties) {
	pl.Tiling = t
	pl.Shares = ceilDiv(pl.steps(), ceilDiv(pl.steps(), shares))
	pl.Split = pl.Shares > 1
	if pl.Out.Size() > 2 {
		pl.Outboxes = 0
	}
	for pl.SharedBytes() > device.SharedPerBlock {
		pl.Stages--
	}
}

// canGather reports whether a thread's registers hold its sums and those of another share.
func (v *Variant) canGather() bool {
	const mostSumBytes = 256
	return v.TeamRows/v.teamWarps()*v.TeamColumns/32*v.Out.Accumulator().Size() <= mostSumBytes
}

// spills reports whether the epilogue needs more registers than the largest tiles of mma.sync leave.
func (v *Variant) spills() bool { return v.Beta && v.Activation != 0 && !v.Warpgroup && !v.canGather() }

// mostShares is as many as fill the device once.
func (pl *Plan) mostShares(device *gpu.Properties) int {
	const fewestSteps = 4
	if !pl.canGather() {
		return 1
	}
	most := 64
	if pl.Rows() == fewRows { // small sums are gathered so quickly that a long depth is worth more shares
		most = max(most, int(2*math.Sqrt(float64(pl.steps()))))
	}
	return max(min(device.Multiprocessors*pl.Blocks/pl.Cluster/pl.tiles(), pl.steps()/fewestSteps, most), 1)
}

// estimate is the time of the busiest multiprocessor, in multiply-adds at the best tiling's speed.
func (pl *Plan) estimate(device *gpu.Properties, shares int, speed float64) float64 {
	// The ends of a tile, gathering at all, and gathering each share take about as long as so many steps.
	const tileSteps, gatherSteps, shareSteps = 2, 8, 1
	rounds := ceilDiv(pl.tiles()*shares, max(device.Multiprocessors/pl.Cluster, 1))
	step := float64(rounds) * float64(pl.Rows()*pl.Columns()*pl.Depth) / speed
	time := float64(ceilDiv(pl.steps(), shares)+tileSteps) * step
	if pl.Warpgroup {
		// The memory delivers about one byte while a multiprocessor does one multiply-add of wgmma.
		time = max(time, 2*float64(pl.m+pl.n)*float64(pl.k))
	}
	if shares > 1 {
		time += float64(gatherSteps+shares*shareSteps*pl.Rows()/64) * step
	}
	return time
}
