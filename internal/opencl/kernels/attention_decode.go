package kernels

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/problem"
)

// With more than decodedRows, tiles in local memory are faster.
const decodedRows = 8

// decodeTile is the tiling of cl/decode.cl.
type decodeTile struct {
	// Lanes items share a key, and each has Loads of k or v under way. All four are powers of two.
	Items, Rows, Lanes, Loads int
	// QueryQuads is the room for a query, which zeros fill up.
	QueryQuads int
	// Aligned says that k and v are made of quads.
	Aligned bool
}

// bestDecodeTile is the tiling for a device without limits.
func bestDecodeTile(p *problem.Attention, rows int) decodeTile {
	const roomGrain = 32
	t := decodeTile{QueryQuads: ceilDiv(p.D, 4*roomGrain) * roomGrain, Aligned: inQuads(&p.K) && inQuads(&p.V)}
	t.Rows = p.Tuning.PickPower("rows", powerFrom(rows), 1, powerFrom(rows))
	t.Items = p.Tuning.PickPower("items", 128, 32, 128)
	if t.Lanes = 4; p.Q.DType.Size() > 2 && t.Rows < decodedRows {
		t.Lanes = 8
	}
	t.Lanes, t.Loads = p.Tuning.PickPower("lanes", t.Lanes, 4, 8), p.Tuning.PickPower("loads", 8, 4, 16)
	return t
}

func (t decodeTile) items() int   { return t.Items }
func (t decodeTile) rows() int    { return t.Rows }
func (t decodeTile) keys() int    { return t.Items }
func (t decodeTile) columns() int { return 4 * t.Items }

func (t decodeTile) localBytes(realBytes int) int {
	return t.Rows*((4*t.QueryQuads+(t.Lanes+1)*(t.Items+8))*realBytes+8) + 16*t.Items
}

func (t decodeTile) fewerItems() (decodeTile, bool) {
	possible := halve(&t.Items, t.Lanes)
	return t, possible
}

func (t decodeTile) lessMemory() (decodeTile, bool) {
	possible := halve(&t.Items, 64) || halve(&t.Rows, 1) || halve(&t.Items, t.Lanes)
	return t, possible
}

func (t decodeTile) String() string {
	return fmt.Sprintf("%d rows by %d keys, read directly", t.Rows, t.Items)
}
