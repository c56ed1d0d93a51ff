package kernels

import "math/bits"

// grid is how a work group shares a tile: its items stand in Bands by Lanes, and each sums RowQuads times four rows
// by ColumnQuads times four columns. All are powers of two.
type grid struct{ Lanes, Bands, RowQuads, ColumnQuads int }

func (g grid) items() int   { return g.Lanes * g.Bands }
func (g grid) rows() int    { return 4 * g.RowQuads * g.Bands }
func (g grid) columns() int { return 4 * g.ColumnQuads * g.Lanes }

// halve takes items from the longer side, or reports that one is left.
func (g *grid) halve() bool {
	if g.Bands > 1 && 2*g.Bands >= g.Lanes {
		return halve(&g.Bands, 1)
	}
	return halve(&g.Lanes, 1)
}

// shrinkTo halves a side while the half still covers the matrix, and again if that spares a quarter of the work.
// It leaves 64 items to fetch the operands.
func (g *grid) shrinkTo(rows, columns int) {
	const fewestItems = 64
	for possible := true; possible && g.rows() >= 2*rows; {
		possible = halve(&g.RowQuads, 1) || g.items() > fewestItems && halve(&g.Bands, 2)
	}
	for possible := true; possible && g.columns() >= 2*columns; {
		possible = halve(&g.ColumnQuads, 1) || g.items() > fewestItems && halve(&g.Lanes, 4)
	}
	wasteful := func(length, side int) bool { return 2*ceilDiv(length, side/2) <= 3*ceilDiv(length, side) }
	if g.items() > fewestItems && wasteful(rows, g.rows()) {
		g.Bands /= 2
	}
	if g.ColumnQuads > 1 && wasteful(columns, g.columns()) {
		g.ColumnQuads /= 2
	}
}

func halve(size *int, least int) bool {
	if *size <= least {
		return false
	}
	*size /= 2
	return true
}

// fewRows is the most rows of a product for which reading straight into registers beats tiles in local memory.
const fewRows = 16

// powerFrom is the least power of two that is at least n.
func powerFrom(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

// residentItems is about how many items keep a compute unit of a GPU busy.
const residentItems = 512

// splitsFor says into how many parts to cut the sums of so many work groups, for the device to fill so many times.
func (l *Library) splitsFor(groups, items int, waves float64) int {
	wanted := l.device.Units * 2
	if l.device.GPU {
		wanted = l.device.Units * max(residentItems/items, 1)
	}
	return max(int(waves*float64(wanted))/groups, 1)
}
