package kernels

import "github.com/flashcore-go/flashcore/internal/cuda/tile"

// Pass is what a kernel computes. Each gradient is summed by the one block that owns its rows, so its bits never vary.
//
// A Turned pass runs on the problem with queries and keys exchanged. To its kernel, the queries are k, the keys are q
// and the values are dOut. It walks them once for each head of a group.
type Pass uint8

// The passes.
const (
	Forward Pass = iota
	QueryPass
	KeyPass
	ValuePass
	KeyValuePass
)

// Turned reports whether a tile's rows are the problem's keys.
func (p Pass) Turned() bool { return p >= KeyPass }

// NeedsScoreGradients reports whether the pass gives dq or dk.
func (p Pass) NeedsScoreGradients() bool { return p != Forward && p != ValuePass }

// GivesValueGradients reports whether the pass gives dv.
func (p Pass) GivesValueGradients() bool { return p >= ValuePass }

func (p Pass) String() string { return [...]string{"out", "dq", "dk", "dv", "dk_dv"}[p] }

// BackwardArguments are the parameters of every pass but Forward. Out is the gradient of the tile's queries.
type BackwardArguments struct {
	// A tile's partners are the rows that meet the values: those of dOut, or if Turned of v.
	PartnerMap tile.TensorMap
	Arguments
	Partner, DV Tensor
	// MaskSums has the accumulator type.
	MaskSums    Tensor
	PartnerAxes Axes
	Records     Records
	Scale       Real
	// Walks is the heads in a group if Turned.
	Walks int32
}
