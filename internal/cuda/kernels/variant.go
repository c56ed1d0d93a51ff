package kernels

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Variant is everything that an attention kernel is compiled for. All else is a run-time argument.
type Variant struct {
	DType tensor.DType
	// D and Dv are the head sizes computed on, which the real ones may fall short of.
	D, Dv int
	// Hopper allows the instructions of capability 9.0.
	Hopper bool
	Pass   Pass
	Options
	Tiling
}

// Options are the parts of attention's meaning that cost code. Causality, windows, sinks and lse cost none.
type Options struct {
	Softcap, ALiBi, Dropout bool
	// Natural puts the scores in natural units before the softmax, rather than folding the scale into its exponent.
	Natural  bool
	Mask     MaskLayout
	MaskType tensor.DType
	// MaskGradient has a QueryPass add the gradients of its scores to the mask's, in no fixed order.
	MaskGradient bool
	// Ragged reads each entry's lengths on the device, and Paged a block table too.
	Ragged, Paged bool
}

// MaskLayout says how a mask is read.
type MaskLayout uint8

// The layouts.
const (
	NoMask MaskLayout = iota
	// MaskOfKeys is the same for all the rows of a tile, as padding is.
	MaskOfKeys
	// MaskOfRows is the same for all the keys of a row, as padding is to a Turned pass.
	MaskOfRows
	// MaskInPairs has rows that can be read two elements at a time.
	MaskInPairs
	// MaskStrided is any other.
	MaskStrided
)

// Tiling is how the work is shared out. A block takes one tile of rows at a time; a row is one query of one head.
// Its warps form teams, RowTeams × KeyTeams of them, each with its own rows and its own share of every step's keys.
type Tiling struct {
	// Warpgroup multiplies with wgmma, so that a team is four warps. Otherwise it is one, on mma.sync.
	Warpgroup bool
	// TMA adds a producer warpgroup that feeds the teams through the copy engine. Otherwise all threads copy.
	TMA bool

	TeamRows, TeamKeys int
	RowTeams, KeyTeams int
	// Stages is the steps of keys and values that shared memory holds, and QStages the tiles of queries.
	Stages, QStages int
	// Blocks is how many blocks must fit on a multiprocessor.
	Blocks int

	// Cluster is the blocks that share out a tile's keys and merge their results in shared memory.
	Cluster int
	// Split lets several clusters do so too, and merge through global memory.
	Split bool
	// Persistent keeps one grid resident, whose blocks take tile after tile. It needs TMA, and keys that are not shared out.
	Persistent bool

	// QInRegisters reads the queries from shared memory once rather than at every step.
	QInRegisters bool
	// Overlap runs a step's softmax while the previous step's values are multiplied. It needs TMA.
	Overlap bool
	// TakeTurns has teams start their products in rotation, so that one's softmax meets another's products.
	TakeTurns bool
}

// Rows is the rows in a tile.
func (t *Tiling) Rows() int { return t.TeamRows * t.RowTeams }

// Keys is the keys in a step.
func (t *Tiling) Keys() int { return t.TeamKeys * t.KeyTeams }

func (t *Tiling) teams() int { return t.RowTeams * t.KeyTeams }

func (t *Tiling) teamWarps() int {
	if t.Warpgroup {
		return 4
	}
	return 1
}

func (t *Tiling) warpRows() int { return t.TeamRows / t.teamWarps() }

// rowWarps is the warps that hold a tile's rows once.
func (t *Tiling) rowWarps() int { return t.teamWarps() * t.RowTeams }

func (t *Tiling) consumerWarps() int { return t.rowWarps() * t.KeyTeams }

func (t *Tiling) consumerThreads() int { return 32 * t.consumerWarps() }

// Threads is the size of a block.
func (t *Tiling) Threads() int {
	if t.TMA {
		return t.consumerThreads() + warpgroupThreads
	}
	return t.consumerThreads()
}

const warpgroupThreads = 128

// Target is the architecture that the PTX names.
func (v *Variant) Target() string {
	switch {
	case v.Warpgroup || v.Cluster > 1:
		return "sm_90a"
	case v.Hopper:
		return "sm_90"
	}
	return "sm_80"
}

// Describe gives the tiling in words.
func (v *Variant) Describe() string {
	text := fmt.Sprintf("%d rows × %d keys, head %d/%d, %d warps, %d stages", v.Rows(), v.Keys(), v.D, v.Dv, v.Threads()/32, v.Stages)
	if v.Persistent {
		text += ", persistent"
	}
	if v.Split {
		text += ", split"
	}
	if v.Cluster > 1 {
		text += fmt.Sprintf(", clusters of %d", v.Cluster)
	}
	if v.Pass != Forward {
		text = fmt.Sprintf("%v: %s", v.Pass, text)
	}
	return text
}
