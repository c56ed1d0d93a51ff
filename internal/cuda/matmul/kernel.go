package matmul

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// Entry is the name of every product kernel.
const Entry = "flashcore_matmul"

// Arguments are a product kernel's parameters.
type Arguments struct {
	// Maps and Factors describe A and B as they lie in memory, so that a row is contiguous.
	Maps    [2]tile.TensorMap
	OutMap  tile.TensorMap
	Factors [2]kernels.Tensor
	Out     kernels.Tensor
	Bias    kernels.Vector

	Alpha, Beta kernels.Real
	M, N, K     int32
	Schedule    Schedule
}

// generator holds what the parts of one kernel share.
type generator struct {
	*Variant
	k    *ptx.Kernel
	a    *Arguments
	flow ptx.Flow
	sum  ptx.Type
	warp ptx.Value
}

// Generate returns the PTX of a variant.
func (v Variant) Generate() string {
	g := &generator{Variant: &v, a: new(Arguments), sum: ptx.Accumulator(v.Out)}
	g.k = ptx.New(Entry, v.Target(), v.Threads(), g.a)
	g.k.Blocks, g.flow = v.Blocks, g.k.Uniform()
	g.warp = g.k.Thread().Shr(5).FromLane(0)
	switch {
	case v.Lanes > 0:
		g.runDirect()
	case v.Warpgroup:
		g.runWarpgroups()
	default:
		g.runWarps()
	}
	return g.k.String()
}

func (g *generator) warpRows() int { return g.TeamRows / g.teamWarps() }

func (g *generator) newSums() tile.Tile { return tile.New(g.k, g.sum, g.warpRows(), g.TeamColumns) }

// teamCorner is the team's first row and column within a tile.
func (g *generator) teamCorner() [2]ptx.Value {
	team := g.warp.Div(g.teamWarps())
	if g.ColumnTeams == 1 {
		return [...]ptx.Value{team.Mul(g.TeamRows), g.k.Var(ptx.S32, 0)}
	}
	return [...]ptx.Value{team.Div(g.ColumnTeams).Mul(g.TeamRows), team.Rem(g.ColumnTeams).Mul(g.TeamColumns)}
}

// factor is one stage of A (side 0) or B (side 1), from the team's first line on.
func (g *generator) factor(side int, stage ptx.Value) tile.Factor {
	layouts, storage := g.layouts(), [...]Storage{g.A, g.B}[side]
	stages := tile.Shared{Layout: layouts[side], Base: g.k.Shared().Add(side * g.Stages * layouts[0].Bytes())}
	return tile.Factor{Shared: stages.Stage(stage), DType: storage.DType, Turned: storage.Turned, First: g.teamCorner()[side]}
}
