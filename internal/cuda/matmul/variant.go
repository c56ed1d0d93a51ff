// Package matmul plans and generates the matrix product's kernels, as algebra over the tiles of package tile.
package matmul

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/cuda/tile"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Variant is everything that a product kernel is compiled for. All else is a run-time argument.
type Variant struct {
	A, B Storage
	// Out is the result's type, and Bias that of the bias, if any.
	Out, Bias tensor.DType
	// BiasByRow is for the transposed product, in which the bias runs down the rows.
	BiasByRow bool
	// Beta reads the old result.
	Beta bool
	// Activation, if not zero, is applied last.
	Activation problem.Activation
	// Aligned says that the result's rows are made of aligned units of 16 bytes.
	Aligned bool
	// Split shares out the depth among blocks. The last to finish adds up their sums, in order.
	Split bool
	// Hopper allows the instructions of capability 9.0.
	Hopper bool
	Tiling
}

// Storage is how a factor lies in memory.
type Storage struct {
	DType tensor.DType
	// Turned is as in tile.Factor.
	Turned bool
	// InParts holds each float32 as the sum of three bfloat16 numbers, in planes of their own.
	InParts bool
}

// Parts is the number of planes in a factor that is InParts.
const Parts = 3

// Tiling is how the work is shared out. A block takes a tile of the result, and each of its teams a part of that.
type Tiling struct {
	// Warpgroup multiplies with wgmma, so that a team is four warps and 64 rows. A producer feeds the teams through
	// the copy engine, and blocks take tile after tile. Otherwise a team is one warp on mma.sync, and all threads copy.
	Warpgroup bool

	TeamRows, TeamColumns int
	RowTeams, ColumnTeams int
	// Slices repeats the teams of mma.sync, each time for an equal part of every step.
	Slices int
	// Depth is the elements that one step sums, and Stages the steps that shared memory holds.
	Depth, Stages int
	// Blocks is how many blocks must fit on a multiprocessor.
	Blocks int
	// Cluster is the blocks, one below the other, that fetch their common columns once.
	Cluster int
	// Outboxes is how many strips of its result a warp can leave in shared memory on their way out.
	// With none, it writes from its registers.
	Outboxes int
	// Lanes, if not 0, does without tiles and tensor cores: so many threads sum each element.
	Lanes int
}

// delivers reports whether the copy engine empties the outboxes.
func (v *Variant) delivers() bool { return v.Outboxes > 0 && v.Aligned }

// A strip is the part of its result that a warp finishes at a time: with wgmma 16 rows of 128 bytes.
const stripColumns = 64

// OutboxLayout is a strip in shared memory.
var OutboxLayout = tile.Layout{Rows: 16, RowBytes: 2 * stripColumns}

// Rows is the rows in a tile.
func (t *Tiling) Rows() int { return t.TeamRows * t.RowTeams }

// Columns is the columns in a tile.
func (t *Tiling) Columns() int { return t.TeamColumns * t.ColumnTeams }

func (t *Tiling) teamWarps() int {
	if t.Warpgroup {
		return 4
	}
	return 1
}

// Warps counts those that hold a part of the result.
func (t *Tiling) Warps() int { return t.teamWarps() * t.RowTeams * t.ColumnTeams }

// Threads is the size of a block.
func (t *Tiling) Threads() int {
	if t.Lanes > 0 {
		return directThreads
	}
	if t.Warpgroup {
		return 32*t.Warps() + tile.WarpgroupThreads
	}
	return 32 * t.Warps() * t.Slices
}

func (v *Variant) layout(s Storage, lines int) tile.Layout {
	if s.Turned {
		return tile.Layout{Rows: v.Depth, RowBytes: lines * s.DType.Size()}
	}
	return tile.Layout{Rows: lines, RowBytes: v.Depth * s.DType.Size()}
}

// layouts is a step of each factor in shared memory.
func (v *Variant) layouts() [2]tile.Layout {
	return [...]tile.Layout{v.layout(v.A, v.Rows()), v.layout(v.B, v.Columns())}
}

// Shared memory holds the stages of A, those of B, the outboxes and the ring's barriers.

func (v *Variant) stageBytes() int { return v.layouts()[0].Bytes() + v.layouts()[1].Bytes() }
func (v *Variant) outboxesAt() int { return v.Stages * v.stageBytes() }
func (v *Variant) ringAt() int     { return v.outboxesAt() + v.Warps()*v.Outboxes*OutboxLayout.Bytes() }

// SharedBytes is the shared memory that a block needs.
func (v *Variant) SharedBytes() int {
	if v.Warpgroup {
		return v.ringAt() + tile.RingBytes(v.Stages)
	}
	return v.ringAt()
}

// Target is the architecture that the PTX names.
func (v *Variant) Target() string {
	if v.Warpgroup {
		return "sm_90a"
	}
	return target(v.Hopper)
}

func target(hopper bool) string {
	if hopper {
		return "sm_90"
	}
	return "sm_80"
}

// Describe gives the tiling in words.
func (v *Variant) Describe() string {
	if v.Lanes > 0 {
		return fmt.Sprintf("no tiles, sums in groups of %d threads", v.Lanes)
	}
	text := fmt.Sprintf("%d×%d×%d tiles, %d warps, %d stages", v.Rows(), v.Columns(), v.Depth, v.Threads()/32, v.Stages)
	if v.Cluster > 1 {
		text += fmt.Sprintf(", clusters of %d", v.Cluster)
	}
	if v.A.InParts || v.B.InParts {
		text += ", in bfloat16 parts"
	}
	return text
}
