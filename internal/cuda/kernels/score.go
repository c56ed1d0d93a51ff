package kernels

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Scoring holds the factors that turn a product q·k into a score, and a score into an exponent.
type Scoring struct {
	// PreCap multiplies the product ahead of a softcap's tangent, and Gain then multiplies a Natural variant's scores.
	PreCap, Gain Real
	// Unit is a score's worth in natural units, and Rate in powers of two. Both are positive.
	Unit, Rate Real
	// Slack is how far a score may exceed a row's reference before that is raised.
	Slack Real
}

// gain is the last factor in a problem's scores.
func gain(p *problem.Attention) float64 {
	if p.Softcap != 0 {
		return p.Softcap
	}
	return p.Scale
}

// NeedsNaturalUnits reports whether the gain cannot wait for the softmax: because something is added to the scores,
// or it would not keep their order, or the factors made from it could leave the range of float32.
func NeedsNaturalUnits(p *problem.Attention) bool {
	return p.Slopes.Present() || p.Mask.Present() && p.Mask.DType != tensor.Bool || gain(p) < 1e-20 || gain(p) > 1e20
}

// Set fills the factors.
func (s *Scoring) Set(p *problem.Attention, natural bool) {
	unit := gain(p)
	if s.Gain = RealOf(unit); natural {
		unit = 1
	}
	s.Unit, s.Rate, s.Slack = RealOf(unit), RealOf(unit*math.Log2E), RealOf(slackBits*math.Ln2/unit)
	if p.Softcap != 0 {
		ratio := p.Scale / p.Softcap // kept finite, since a product of zero must stay zero
		s.PreCap = Real{max(min(ratio, math.MaxFloat64), -math.MaxFloat64), float32(max(min(ratio, math.MaxFloat32), -math.MaxFloat32))}
	}
}

// scorer turns a warp's products into scores. It knows elements only by their head, query and key.
type scorer struct {
	*generator
	w    *work
	rows []scoredRow
	// keyMask is the coming step's share of a MaskOfKeys.
	keyMask []ptx.Value
	// capSlopes is the derivative of the softcap's tangent in the latest step of a backward pass.
	capSlopes tile.Tile
}

type scoredRow struct {
	first, end      ptx.Value // the keys that it sees
	position, slope ptx.Value
	mask            ptx.Value // the address of its row, or the one element of a MaskOfRows
	dropout         DropoutRow
}

func (g *generator) newScorer(w *work, rows int) *scorer {
	s := &scorer{generator: g, w: w, rows: make([]scoredRow, rows)}
	for r := range s.rows {
		row := &s.rows[r]
		head, query := g.locate(w, g.rowInTile(r))
		row.first, row.end = g.a.Visible(&w.Sequence, query)
		if g.ALiBi {
			row.position, row.slope = w.Position.Add(query), g.a.Slopes.Float(head, g.DType).Neg()
		}
		if g.Mask != NoMask {
			row.mask = g.a.Mask.RowAt(w.Batch, head, query.Min(w.Rows.Sub(1)))
		}
		if g.Mask == MaskOfRows {
			row.mask = s.loadMask(row.mask.At(0), 1, g.k.Var(ptx.Pred, 1)).at(0)
		}
		if g.Dropout && g.Pass == Forward {
			row.dropout = g.a.Dropout.Row(w.Batch, head, query)
		}
	}
	if g.Mask == MaskOfKeys {
		s.keyMask = s.loadKeyMask(w.Key.Add(g.keyTeam.Mul(g.TeamKeys)))
	}
	return s
}

// prepare starts the loads that the step from key on needs, and returns what then adjusts its products.
func (s *scorer) prepare(key ptx.Value) func(scores tile.Tile) {
	applyMask := s.fetchMask(key)
	return func(scores tile.Tile) {
		own := key.Add(tile.FirstColumn(s.k))
		if s.Softcap {
			s.applyCap(scores)
		}
		if s.Natural {
			gain := s.a.Scoring.Gain.Load(s.k, s.sum)
			scores.Update(func(x ptx.Value, _, _ int) ptx.Value { return x.Mul(gain) })
		}
		if s.ALiBi {
			s.applySlopes(scores, own)
		}
		applyMask(scores)
		s.hideOutOfRange(scores, key, own)
	}
}

func (s *scorer) applyCap(scores tile.Tile) {
	factor, tanh := s.a.Scoring.PreCap.Load(s.k, s.sum), ptx.Value.Tanh
	if s.DType.Size() == 2 {
		tanh = ptx.Value.RoughTanh
	}
	scores.Update(func(x ptx.Value, _, _ int) ptx.Value { return tanh(x.Mul(factor)) })
	if s.Pass.NeedsScoreGradients() {
		s.capSlopes = scores.Map(func(x ptx.Value, _, _ int) ptx.Value { return x.Neg().MulAdd(x, 1) })
	}
}

// drop zeroes the weights that dropout removes from the step from key on.
func (s *scorer) drop(weights tile.Tile, key ptx.Value) {
	own := key.Add(tile.FirstColumn(s.k))
	weights.Update(func(x ptx.Value, r, c int) ptx.Value {
		return s.a.Dropout.Keeps(s.rows[r].dropout, own.Add(tile.ColumnStep(c))).Select(x, 0)
	})
}

func (s *scorer) applySlopes(scores tile.Tile, own ptx.Value) {
	distances := make([]ptx.Value, len(s.rows))
	for r, row := range s.rows {
		distances[r] = row.position.Sub(own).To(s.sum)
	}
	scores.Update(func(x ptx.Value, r, c int) ptx.Value {
		return distances[r].Sub(tile.ColumnStep(c)).Abs().MulAdd(s.rows[r].slope, x)
	})
}

// hideOutOfRange applies causality, the window and the length, in the steps that one of their edges crosses.
func (s *scorer) hideOutOfRange(scores tile.Tile, key, own ptx.Value) {
	hide := func(crosses ptx.Value, edge func(scoredRow) ptx.Value, hidden func(ptx.Value, any) ptx.Value) {
		s.flow.If(crosses.Any(), func() {
			edges := make([]ptx.Value, len(s.rows))
			for r, row := range s.rows {
				edges[r] = edge(row).Sub(own)
			}
			scores.Update(func(x ptx.Value, r, c int) ptx.Value {
				return hidden(edges[r], tile.ColumnStep(c)).Select(math.Inf(-1), x)
			})
		})
	}
	// Neither edge falls from one row to the next.
	hide(s.rows[0].end.Lt(key.Add(s.TeamKeys)), func(row scoredRow) ptx.Value { return row.end }, ptx.Value.Le)
	hide(s.rows[len(s.rows)-1].first.Gt(key), func(row scoredRow) ptx.Value { return row.first }, ptx.Value.Gt)
}
