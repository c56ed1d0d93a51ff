package cuda

import "github.com/flashcore-go/flashcore/internal/cuda/kernels"

// The tilings of the backward passes go from the fastest to those that need the fewest registers, and then to those
// with fewer rows.

var hopperBackwardTilings = []tiling{
	{Tiling: backward(kernels.Tiling{RowTeams: 2, TeamKeys: 128})},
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

// planPass takes the first tiling that fits, or one with fewer rows while its tiles leave multiprocessors idle.
func (d *Device) planPass(s *pass, hopper bool) {
	j := jobOf(&s.Attention, &d.Properties, hopper && mappableRows(&s.partner, false, s.Group() > 1))
	j.Pass, j.decoding, j.MaskGradient = s.kind, false, s.maskSums.Present()
	candidates := d.candidates(j.class)
	if len(candidates) == 0 {
		return
	}
	usual, all := 0, make([]int, len(candidates))
	for i, t := range candidates {
		if rows := candidates[usual].Rows(); t.Rows() < rows && 3*j.grid(rows).tiles() < 2*d.Multiprocessors {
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
