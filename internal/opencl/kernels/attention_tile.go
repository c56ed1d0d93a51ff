package kernels

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
)

// attentionTile is the tiling of cl/attention.cl. All are powers of two.
type attentionTile struct {
	grid
	// LaneKeys is how many keys of a tile each item scores.
	LaneKeys int
	// Depth columns of the keys are in local memory at a time, and ValueKeys rows of the values.
	Depth, ValueKeys int
	// QueryDepth is the room for columns of the queries. Wider ones are read again for each tile of keys.
	QueryDepth int
	// Aligned says that q, k and v are made of quads.
	Aligned bool
}

// shortRows is the most rows for which a tile has four bands.
const shortRows = 16

// bestAttentionTile is the tiling for a device without limits.
func bestAttentionTile(p *problem.Attention, rows int) attentionTile {
	lanes := 8
	for lanes < 32 && 4*lanes < p.Dv {
		lanes *= 2
	}
	t := attentionTile{grid{16, 8, 2, lanes / 16}, 4, 32, 512 / lanes, 64, inQuads(&p.Q) && inQuads(&p.K) && inQuads(&p.V)}
	switch {
	case rows <= shortRows:
		t.grid, t.LaneKeys, t.QueryDepth = grid{lanes, 4, 1, 1}, 64/lanes, 128
	case lanes == 8:
		t.grid, t.LaneKeys, t.QueryDepth = grid{8, 16, 1, 1}, 8, t.Depth
	case lanes == 32:
		t.QueryDepth = t.Depth
	}
	if p.Q.DType == tensor.Float64 || 2*rows <= t.rows() {
		t.RowQuads = 1
	}
	for t.LaneKeys > 1 && t.keys() >= max(2*p.Sk, 32) {
		t.LaneKeys /= 2
	}
	return t
}

// tuned applies a choice to a tiling.
func (t attentionTile) tuned(choice *tuning.Choice) attentionTile {
	t.Bands = choice.PickPower("bands", t.Bands, max(t.Bands/4, 1), 2*t.Bands)
	t.RowQuads = choice.PickPower("row_quads", t.RowQuads, 1, 2)
	t.LaneKeys = choice.PickPower("lane_keys", t.LaneKeys, 2, 8)
	t.QueryDepth = choice.PickPower("query_depth", t.QueryDepth, t.Depth, 128)
	t.ValueKeys = min(choice.PickPower("value_keys", t.ValueKeys, 8, 64), t.keys())
	return t
}

func (t attentionTile) keys() int { return t.LaneKeys * t.Lanes }

func (t attentionTile) localBytes(realBytes int) int {
	chunk := max(t.keys()*(t.Depth+4), t.ValueKeys*t.columns())
	return (t.rows()*(t.QueryDepth+4+2)+chunk+t.keys()*(t.rows()+8))*realBytes + 16*(t.rows()+t.keys())
}

func (t attentionTile) fewerItems() (attentionTile, bool) {
	possible := t.halve()
	t.ValueKeys = min(t.ValueKeys, t.keys())
	return t, possible
}

// lessMemory gives up first what costs least speed.
func (t attentionTile) lessMemory() (attentionTile, bool) {
	switch {
	case halve(&t.QueryDepth, t.Depth):
	case halve(&t.Depth, 16):
		t.QueryDepth, t.ValueKeys = t.Depth, max(t.ValueKeys/2, 1)
	case halve(&t.LaneKeys, 2), halve(&t.RowQuads, 1):
	case halve(&t.ValueKeys, 4):
	default:
		return t.fewerItems()
	}
	t.ValueKeys = min(t.ValueKeys, t.keys())
	return t, true
}

func (t attentionTile) String() string {
	return fmt.Sprintf("%d×%d tiles of %d columns, %d items", t.rows(), t.keys(), t.columns(), t.items())
}
