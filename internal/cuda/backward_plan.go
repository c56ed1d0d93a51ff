package cuda

import "github.com/flashcore-go/flashcore/internal/cuda/kernels"

// The tilings of the backward passes go from the fastest to those that need the fewest registers, and then to those
// with fewer rows.

var hopperQueryTilings = []tiling{
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 128})},
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 64})},
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 48})},
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 32})},
	{Tiling: backward(kernels.Tiling{TeamKeys: 128, Blocks: 2})},
	{Tiling: backward(kernels.Tiling{TeamKeys: 64, Blocks: 2})},
	{Tiling: backward(kernels.Tiling{TeamKeys: 32})},
}

var hopperTurnedTilings = []tiling{
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 96})},
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 64})},
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 48})},
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 32})},
	{Tiling: backward(kernels.Tiling{TeamKeys: 64, Blocks: 2})},
	{Tiling: backward(kernels.Tiling{TeamKeys: 32})},
}

func backward(t kernels.Tiling) kernels.Tiling {
	t.Warpgroup, t.TMA, t.Persistent, t.TeamRows, t.Stages, t.QStages = true, true, true, 64, 3, 2
	return t
}

var warpBackwardTilings = []tiling{
	{Tiling: kernels.Tiling{TeamRows: 32, RowTeams: 4, TeamKeys: 32, Stages: 2, Blocks: 2}},
	{Tiling: kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 64, Stages: 2, Blocks: 2}},
	{Tiling: kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 32, Stages: 2, Blocks: 2}},
	{Tiling: kernels.Tiling{TeamRows: 16, RowTeams: 4, TeamKeys: 16, Stages: 2, Blocks: 2}},
	{Tiling: kernels.Tiling{TeamRows: 16, RowTeams: 2, TeamKeys: 16, Stages: 2, Blocks: 2}},
}

func (c *class) backwardTilings() []tiling {
	switch {
	case !c.hopper:
		return warpBackwardTilings
	case c.Pass.Turned():
		return hopperTurnedTilings
	case c.D > 64: // where the longest steps leave room for too few stages
		return hopperQueryTilings[1:]
	}
	return hopperQueryTilings
}

// planPass takes the first tiling that fits, unless a later one wastes clearly less on padding or idle multiprocessors.
func (d *Device) planPass(s *pass, hopper bool) {
	j := jobOf(&s.Attention, &d.Properties, hopper && mappableRows(&s.partner, false, s.Group() > 1))
	j.Pass, j.decoding, j.MaskGradient = s.kind, false, s.maskSums.Present()
	candidates := d.candidates(j.class)
	if len(candidates) == 0 {
		return
	}
	usual, all := 0, make([]int, len(candidates))
	for i, t := range candidates {
		if j.padded(&t.Tiling, d.Multiprocessors) < clearlyLess*j.padded(&candidates[usual].Tiling, d.Multiprocessors) {
			usual = i
		}
		all[i] = i
	}
	t := candidates[s.Tuning.Pick(s.kind.String(), usual, all...)]
	pl := plan{Variant: j.Variant, grid: j.grid(t.Rows()), clusters: 1}
	if j.MaskGradient { // a head that two tiles share would count twice
		pl.grid = grid{1, t.Rows(), s.B * s.H, ceilDiv(s.Sq, t.Rows()), s.Group()}
	}
	if pl.Tiling, pl.Mask = t.Tiling, maskLayout(&s.Attention, pl.tileHeads); pl.countable() {
		s.plan = pl
	}
}

const (
	clearlyLess = 0.87
	// stepKeys is a step's fixed cost, counted in keys.
	stepKeys = 12
)

// padded is the rows times the keys that the busiest multiprocessor computes on, causality aside.
func (j *job) padded(t *kernels.Tiling, multiprocessors int) float64 {
	rounds := ceilDiv(j.grid(t.Rows()).tiles(), multiprocessors)
	return float64(rounds*t.Rows()) * float64(ceilDiv(max(j.keys, 1), t.Keys())*(t.Keys()+stepKeys))
}
