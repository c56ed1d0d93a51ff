package kernels

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
)

// weigher recomputes a warp's weights from its products, and turns their gradients into those of the products.
type weigher struct {
	*scorer
	// own holds the records of the warp's rows. Under a Turned pass they belong to the columns, and lie at staged.
	own    [][]ptx.Value
	staged ptx.Address
	loaded map[[2]int][]ptx.Value
}

func (g *generator) newWeigher(w *work) *weigher {
	s := &weigher{scorer: g.newScorer(w, g.warpRows()/8)}
	for r := 0; r < len(s.rows) && !g.Pass.Turned(); r++ {
		head, query := g.locate(w, g.rowInTile(r))
		record := g.b.Records.Of(w.Batch, head, w.FirstRow, query.Min(w.Queries.Sub(1)).Max(0))
		s.own = append(s.own, nil)
		for f := range Field(fields(g.Dropout)) {
			s.own[r] = append(s.own[r], record.Load(f, g.sum))
		}
	}
	return s
}

// record gives the fields for the query of element [r][c].
func (s *weigher) record(r, c int) func(Field) ptx.Value {
	return func(f Field) ptx.Value {
		if s.own != nil {
			return s.own[r][f]
		}
		pair := [2]int{int(f), c / 2}
		if s.loaded[pair] == nil {
			at := s.stagedAt(f, tile.FirstColumn(s.k)).Plus(tile.ColumnStep(c&^1) * s.sum.Size())
			s.loaded[pair] = at.LoadVector(ptx.Shared, s.sum, 2)
		}
		return s.loaded[pair][c%2]
	}
}

func (s *weigher) stagedAt(f Field, column ptx.Value) ptx.Address {
	return column.MulAdd(s.sum.Size(), s.staged.Base).At(s.staged.Offset + int(f)*s.fieldBytes())
}

// prepare is the scorer's, but leaves weights. Those that dropout removes are negated.
func (s *weigher) prepare(key ptx.Value, records ptx.Address) func(products tile.Tile) {
	s.staged, s.loaded = records, map[[2]int][]ptx.Value{}
	adjust, unit := s.scorer.prepare(key), s.a.Scoring.Unit.Load(s.k, s.sum)
	exponentiate := func(scores tile.Tile) {
		scores.Update(func(x ptx.Value, r, c int) ptx.Value { return WeightIn(s.record(r, c), x.Mul(unit)) })
	}
	if s.DType.Size() == 2 {
		huge := s.anyReference()
		exponentiate = func(scores tile.Tile) {
			s.flow.If(huge, func() { s.subtractReferences(scores, unit) })
			scores.Update(func(x ptx.Value, r, c int) ptx.Value { return x.MulAdd(s.rate(), s.record(r, c)(Offset)).Exp2() })
		}
	}
	return func(scores tile.Tile) {
		adjust(scores)
		exponentiate(scores)
		if s.Dropout {
			s.markDropped(scores, key)
		}
		if s.Pass.GivesValueGradients() {
			s.clearPastLength(scores, key)
		}
	}
}

func (s *weigher) anyReference() ptx.Value {
	found := s.k.Var(ptx.Pred, 0)
	for _, fields := range s.own {
		found = found.Or(fields[Reference].Ne(0))
	}
	for first := 0; first < s.TeamKeys && s.own == nil; first += 32 {
		column := s.k.Lane().Add(first).Min(s.TeamKeys - 1)
		found = found.Or(s.stagedAt(Reference, column).Load(ptx.Shared, s.sum).Ne(0))
	}
	return found.Any()
}

// subtractReferences is the slow path, for huge scores. It rounds as the forward pass did, so the highest becomes 0.
func (s *weigher) subtractReferences(scores tile.Tile, unit ptx.Value) {
	inverse := unit.Reciprocal()
	scores.Update(func(x ptx.Value, r, c int) ptx.Value {
		reference := s.record(r, c)(Reference)
		return reference.Eq(0).Select(x, x.Mul(unit).Sub(reference).Mul(inverse))
	})
}

func (s *weigher) markDropped(weights tile.Tile, key ptx.Value) {
	own := key.Add(tile.FirstColumn(s.k))
	weights.Update(func(x ptx.Value, r, c int) ptx.Value {
		index := own.Add(tile.ColumnStep(c))
		if s.Pass.Turned() {
			_, index = s.locate(s.w, s.rowInTile(r))
		}
		return s.a.Dropout.Keeps(DropoutRowIn(s.record(r, c)), index).Select(x, x.Neg())
	})
}

// clearPastLength deals with the columns whose staged records are not this sequence's, and may hold anything.
func (s *weigher) clearPastLength(t tile.Tile, key ptx.Value) {
	s.flow.If(key.Add(s.TeamKeys).Gt(s.w.Keys), func() {
		present := s.w.Keys.Sub(key).Sub(tile.FirstColumn(s.k))
		t.Update(func(x ptx.Value, _, c int) ptx.Value { return present.Gt(tile.ColumnStep(c)).Select(x, 0) })
	})
}

// kept is the weights after dropout, less its gain.
func (s *weigher) kept(weights tile.Tile) tile.Tile {
	if !s.Dropout {
		return weights
	}
	return weights.Map(func(x ptx.Value, _, _ int) ptx.Value { return x.Lt(0).Select(0, x) })
}

// dScores is the gradient of the products, less the scale.
func (s *weigher) dScores(weights, dWeights tile.Tile, key ptx.Value) tile.Tile {
	gain := s.a.Dropout.Gain.Load(s.k, s.sum)
	result := dWeights.Map(func(x ptx.Value, r, c int) ptx.Value {
		weight, delta := weights[r][c], s.record(r, c)(Delta)
		if s.Dropout {
			x = weight.Lt(0).Select(0, x).MulAdd(gain, delta.Neg()).Mul(weight.Abs())
		} else {
			x = x.Sub(delta).Mul(weight)
		}
		return x
	})
	if s.MaskGradient {
		s.addToMask(result, key)
	}
	if s.Softcap {
		result.Update(func(x ptx.Value, r, c int) ptx.Value { return x.Mul(s.capSlopes[r][c]) })
	}
	if s.Pass.Turned() {
		s.clearPastLength(result, key)
	}
	return result
}

func (s *weigher) addToMask(dScores tile.Tile, key ptx.Value) {
	k, own, unboost := s.k, key.Add(tile.FirstColumn(s.k)), s.b.Records.Unboost.Load(s.k, s.sum)
	for r, row := range dScores {
		head, query := s.locate(s.w, s.rowInTile(r))
		present := query.Lt(s.w.Queries).Select(s.w.Keys.Sub(own), 0)
		first := own.MulWide(s.sum.Size()).Add(s.b.MaskSums.RowAt(s.w.Batch, head, query))
		for c, x := range row {
			k.When(present.Gt(tile.ColumnStep(c)), func() {
				k.Emit("red.relaxed.gpu.global.add."+s.sum.String(), first.At(tile.ColumnStep(c)*s.sum.Size()), x.Mul(unboost))
			})
		}
	}
}
