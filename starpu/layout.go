package starpu

import (
	"math/bits"
	"slices"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

const (
	usualTile = 1024
	// MaxTiles bounds the tiles of a tensor, and MaxTileBytes the size of one, with its elements widened to 4 bytes.
	MaxTiles, MaxTileBytes = 1 << 22, 1 << 30
)

// Layout says how a tensor is cut, and who owns the tiles. The zero value suits matrices and long sequences.
type Layout struct {
	// Tile is the shape of a tile; those at the ends may be smaller. The default is 1024 on the last two axes, and
	// 1 on the others.
	Tile []int
	// Owner gives the rank of the tile that starts at an index. The default deals the tiles of a sequence
	// back and forth among the ranks, so that each gets a like share of causal work.
	Owner func(origin []int) int
}

// AttentionLayouts cuts queries, and keys and values, into tiles of about so many tokens, each of which is contiguous
// in a row-major tensor. Short sequences share a tile. With 0 tokens, the size follows from the lengths and the workers.
func (c *Cluster) AttentionLayouts(qShape, kShape []int, tokens int) (queries, keys Layout) {
	if len(qShape) < 3 || len(qShape) > 4 || len(kShape) < 3 || len(kShape) > 4 {
		return queries, keys // Attention will say what is wrong
	}
	length := func(shape []int) int { return max(shape[2*(len(shape)-3)], 1) }
	sq, sk, group := length(qShape), length(kShape), max(qShape[1]/max(kShape[1], 1), 1)
	rows, keyRows := tokens, tokens
	if tokens <= 0 {
		rows, keyRows = c.usualRows(qShape), c.usualKeys(kShape)
	}
	kvHeads := max(min(rows/(sq*group), keyRows/sk), 1)
	heads := min(kvHeads*group, max(rows/sq, 1))
	tile := func(shape []int, heads, tokens int) []int {
		if len(shape) == 3 {
			return []int{tokens, max(shape[1], 1), usualTile}
		}
		return []int{max(heads/max(shape[1], 1), 1), heads, tokens, usualTile}
	}
	return Layout{Tile: tile(qShape, heads, rows)}, Layout{Tile: tile(kShape, kvHeads, keyRows)}
}

// usualRows is as many as leave every worker several tiles, since each task lays its keys out anew.
func (c *Cluster) usualRows(qShape []int) int {
	if c.anyOpenCL {
		return 8192 // a GPU needs many rows at once
	}
	const tilesPerRank = 8 * engine.MostWorkers
	return powerOfTwo(tokensIn(qShape)/(tilesPerRank*c.Ranks()), 512, 4096)
}

// usualKeys makes merges few, which saves time and rounding errors, yet leaves every rank some keys to own.
func (c *Cluster) usualKeys(kShape []int) int {
	return powerOfTwo(tokensIn(kShape)/(2*c.Ranks()), 1024, 8192)
}

// tokensIn counts those of every head, except that a packed tile has all heads.
func tokensIn(shape []int) int { return volume(shape[:2*len(shape)-5]) }

// powerOfTwo rounds down to one within bounds.
func powerOfTwo(n, least, most int) int { return 1 << (bits.Len(uint(min(max(n, least), most))) - 1) }

// span is the indices from first to end-1.
type span struct{ first, end int }

func (s span) len() int             { return max(s.end-s.first, 0) }
func (s span) shift(by int) span    { return span{s.first + by, s.end + by} }
func (s span) meet(other span) span { return span{max(s.first, other.first), min(s.end, other.end)} }

// grid numbers the tiles of a shape in row-major order. An empty axis has one empty tile.
type grid struct {
	shape, tile, counts []int
	tiles               int
}

func newGrid(shape, tile []int, elementBytes int) (g grid, err error) {
	if tile == nil {
		tile = slices.Repeat([]int{1}, len(shape))
		for axis := max(len(shape)-2, 0); axis < len(shape); axis++ {
			tile[axis] = usualTile
		}
	}
	if len(tile) != len(shape) || slices.ContainsFunc(tile, func(length int) bool { return length < 1 }) {
		return g, fault.Invalid("the tile is %v; a positive length for each axis of %v is needed", tile, shape)
	}
	g = grid{shape: slices.Clone(shape), tile: slices.Clone(tile), counts: make([]int, len(shape))}
	tiles, bytes := 1.0, float64(elementBytes)
	for axis, length := range shape {
		g.tile[axis] = max(min(tile[axis], length), 1)
		g.counts[axis] = max((length+g.tile[axis]-1)/g.tile[axis], 1)
		tiles, bytes = tiles*float64(g.counts[axis]), bytes*float64(g.tile[axis])
	}
	if tiles > MaxTiles || bytes > MaxTileBytes {
		return g, fault.Invalid("%v in tiles of %v makes %.0f tiles of %.0f bytes; at most %d tiles of %d bytes are needed",
			shape, g.tile, tiles, bytes, MaxTiles, MaxTileBytes)
	}
	g.tiles = int(tiles)
	return g, nil
}

// place is a tile's position among those along an axis.
func (g *grid) place(index, axis int) int {
	for _, count := range g.counts[axis+1:] {
		index /= count
	}
	return index % g.counts[axis]
}

func (g *grid) span(index, axis int) span {
	first := g.place(index, axis) * g.tile[axis]
	return span{first, min(first+g.tile[axis], g.shape[axis])}
}

// box gives the first index and the shape of a tile.
func (g *grid) box(index int) (origin, shape []int) {
	origin, shape = make([]int, len(g.shape)), make([]int, len(g.shape))
	for axis := range g.shape {
		s := g.span(index, axis)
		origin[axis], shape[axis] = s.first, s.len()
	}
	return origin, shape
}

// holding is the tile with the element at an index. Missing trailing indices are 0.
func (g *grid) holding(element ...int) (index int) {
	for axis, count := range g.counts {
		if index *= count; axis < len(element) {
			index += element[axis] / g.tile[axis]
		}
	}
	return index
}

// usualOwner deals the rows of tiles along the innermost cut axis back and forth, from the last. Each row of the outer
// axes starts one rank later, which evens out what is left over.
func (g *grid) usualOwner(index, ranks int) int {
	for axis := len(g.shape) - 2; axis >= 0; axis-- {
		if count := g.counts[axis]; count > 1 {
			row := index / g.counts[len(g.shape)-1]
			turn := (count - 1 - row%count) % (2 * ranks)
			return (min(turn, 2*ranks-1-turn) + row/count) % ranks
		}
	}
	return index % ranks
}
