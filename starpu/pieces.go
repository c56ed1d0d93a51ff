package starpu

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// keyGroup is how many key tiles are worked through together. Tasks on one tile take turns in the backward pass,
// so it takes several to keep the workers busy.
const keyGroup = 8

// side is the tiling of the queries or of the keys: [B, H, S, …], or packed, [tokens, H, …].
type side struct {
	*grid
	packed bool
}

func (s side) tokenAxis() int {
	if s.packed {
		return 0
	}
	return 2
}

func (s side) holding(entry, head, token int) int {
	if s.packed {
		return s.grid.holding(token, head)
	}
	return s.grid.holding(entry, head, token)
}

// cut views some of a tile as [1, heads, tokens, …].
func (s side) cut(view flashcore.Tensor, index, entry int, heads, tokens span) flashcore.Tensor {
	if view.IsZero() {
		return view
	}
	if s.packed {
		view = view.Reshape(append([]int{1}, view.Shape()...)...).Transpose(1, 2)
	} else {
		view = within(view, 0, span{entry, entry + 1}, s.span(index, 0))
	}
	return within(within(view, 1, heads, s.span(index, 1)), 2, tokens, s.span(index, s.tokenAxis()))
}

// within keeps a part of an axis of a tile, both being counted as in the whole tensor.
func within(view flashcore.Tensor, axis int, part, tile span) flashcore.Tensor {
	return view.Slice(axis, part.first-tile.first, part.end-tile.first)
}

// piece is one call of a kernel: some rows of one sequence, against some of its keys.
type piece struct {
	queryTile, keyTile         int
	entry                      int
	heads, kvHeads, rows, keys span
	// position is that of the first row, counted from the first of these keys.
	position int
	// scores is about how many the kernel computes.
	scores int
}

// pairing finds which tiles of a checked problem see each other.
type pairing struct {
	*problem.Attention
	queries, keys side
}

// groups gives each group of key tiles, and the pieces of each of its tasks.
func (p *pairing) groups() iter.Seq2[span, [][]piece] {
	return func(yield func(span, [][]piece) bool) {
		for first := 0; first < p.keys.tiles; first += keyGroup {
			group := span{first, min(first+keyGroup, p.keys.tiles)}
			var pieces []piece
			for index := group.first; index < group.end; index++ {
				pieces = p.appendPieces(pieces, index)
			}
			slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.queryTile, b.queryTile) })
			var tasks [][]piece
			for start, end := 0, 1; end <= len(pieces); end++ {
				if end == len(pieces) || pieces[end].queryTile != pieces[start].queryTile || pieces[end].keyTile != pieces[start].keyTile {
					tasks, start = append(tasks, pieces[start:end]), end
				}
			}
			if !yield(group, tasks) {
				return
			}
		}
	}
}

func (p *pairing) appendPieces(pieces []piece, keyTile int) []piece {
	tokens, kvHeads := p.keys.span(keyTile, p.keys.tokenAxis()), p.keys.span(keyTile, 1)
	entries := p.keys.span(keyTile, 0)
	if p.keys.packed {
		entries.first = sort.Search(p.B, func(b int) bool { return p.CumulativeKV.Int(b+1) > tokens.first })
		entries.end = sort.Search(p.B, func(b int) bool { return p.CumulativeKV.Int(b) >= tokens.end })
	}
	for entry := entries.first; entry < entries.end && p.H > 0; entry++ {
		s := p.Sequence(entry)
		keys := tokens.shift(-s.FirstKey).meet(span{0, s.Keys})
		seeing := span{keys.first - p.Right, keys.end + p.Left}.shift(-s.Position).meet(span{0, s.Queries})
		if keys.len() == 0 {
			continue
		}
		for rows := range cuts(seeing.shift(s.FirstRow), p.queries.tile[p.queries.tokenAxis()]) {
			middle := (rows.first+rows.end)/2 - s.FirstRow
			first, end := s.Visible(middle)
			for heads := range p.headRuns(kvHeads) {
				pieces = append(pieces, piece{
					queryTile: p.queries.holding(entry, heads.first, rows.first), keyTile: keyTile, entry: entry,
					heads: heads, kvHeads: span{heads.first / p.Group(), (heads.end-1)/p.Group() + 1}, rows: rows, keys: keys.shift(s.FirstKey),
					position: s.Position + rows.first - s.FirstRow - keys.first,
					scores:   heads.len() * rows.len() * keys.meet(span{first, end}).len(),
				})
			}
		}
	}
	return pieces
}

// headRuns gives the query heads of some KV heads, in runs that lie in one tile and are whole groups or part of one.
func (p *pairing) headRuns(kvHeads span) iter.Seq[span] {
	return func(yield func(span) bool) {
		group := p.Group()
		for heads := range cuts(span{kvHeads.first * group, kvHeads.end * group}, p.queries.tile[1]) {
			start := min((heads.first+group-1)/group*group, heads.end)
			end := max(heads.end/group*group, start)
			for _, run := range [...]span{{heads.first, start}, {start, end}, {end, heads.end}} {
				if run.len() > 0 && !yield(run) {
					return
				}
			}
		}
	}
}

// cuts divides a span at the multiples of a step.
func cuts(s span, step int) iter.Seq[span] {
	return func(yield func(span) bool) {
		for first := s.first; first < s.end; first = (first/step + 1) * step {
			if !yield(span{first, min((first/step+1)*step, s.end)}) {
				return
			}
		}
	}
}
