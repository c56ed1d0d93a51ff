package kernels

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// fetchMask starts loading the mask for the step from key on, and returns what then applies it.
// Keys past the length are not read; hideOutOfRange deals with them.
func (s *scorer) fetchMask(key ptx.Value) func(scores tile.Tile) {
	switch s.Mask {
	case NoMask:
		return func(tile.Tile) {}
	case MaskOfKeys:
		return s.fetchKeyMask(key)
	case MaskOfRows:
		return s.applyRowMask
	}
	width := 1
	if s.Mask == MaskInPairs {
		width = 2
	}
	own := key.Add(tile.FirstColumn(s.k))
	present := s.w.Keys.Sub(own)
	loaded := make([][]maskElements, len(s.rows))
	for r, row := range s.rows {
		for c := 0; c < s.TeamKeys/4; c += width {
			step := tile.ColumnStep(c)
			at := advance(row.mask, own.Add(step), &s.a.Mask.Column).At(0)
			if s.Mask == MaskInPairs {
				at = own.MulWide(s.MaskType.Size()).Add(row.mask).At(step * s.MaskType.Size())
			}
			loaded[r] = append(loaded[r], s.loadMask(at, width, present.Gt(step)))
		}
	}
	return func(scores tile.Tile) {
		scores.Update(func(x ptx.Value, r, c int) ptx.Value { return s.masked(x, loaded[r][c/width].at(c%width)) })
	}
}

// loadKeyMask spreads one step of the row over the lanes.
func (s *scorer) loadKeyMask(key ptx.Value) (elements []ptx.Value) {
	for first := 0; first < s.TeamKeys; first += 32 {
		own := key.Add(s.k.Lane()).Add(first)
		at := advance(s.rows[0].mask, own, &s.a.Mask.Column).At(0)
		elements = append(elements, s.loadMask(at, 1, own.Lt(s.w.Keys)).registers[0])
	}
	return elements
}

// fetchKeyMask works a step ahead, since a step's product ends sooner than a load. It skips the steps
// in which the mask changes nothing.
func (s *scorer) fetchKeyMask(key ptx.Value) func(scores tile.Tile) {
	return func(scores tile.Tile) {
		elements, matters := make([]ptx.Value, len(s.keyMask)), s.k.Var(ptx.Pred, 0)
		for i, loaded := range s.keyMask {
			elements[i] = maskElements{s.generator, []ptx.Value{loaded}}.at(0)
			matters = matters.Or(s.changes(elements[i]).And(key.Add(s.k.Lane()).Add(32 * i).Lt(s.w.Keys)))
		}
		defer func() {
			for i, next := range s.loadKeyMask(key.Add(s.Keys())) {
				s.keyMask[i].Set(next)
			}
		}()
		s.flow.If(matters.Any(), func() {
			var element ptx.Value
			scores.Update(func(x ptx.Value, r, c int) ptx.Value {
				if step := tile.ColumnStep(c); r == 0 {
					element = elements[step/32].FromLane(tile.FirstColumn(s.k).Add(step % 32))
				}
				return s.masked(x, element)
			})
		})
	}
}

func (s *scorer) applyRowMask(scores tile.Tile) {
	matters := s.k.Var(ptx.Pred, 0)
	for _, row := range s.rows {
		matters = matters.Or(s.changes(row.mask))
	}
	s.flow.If(matters.Any(), func() {
		scores.Update(func(x ptx.Value, r, _ int) ptx.Value { return s.masked(x, s.rows[r].mask) })
	})
}

func (s *scorer) changes(element ptx.Value) ptx.Value {
	if s.MaskType == tensor.Bool {
		return element.Eq(0)
	}
	return element.Eq(0).Not()
}

// masked selects rather than adds −inf, so that a hidden infinity or NaN stays hidden.
func (s *scorer) masked(score, element ptx.Value) ptx.Value {
	if s.MaskType == tensor.Bool {
		return element.Eq(0).Select(math.Inf(-1), score)
	}
	return element.Eq(math.Inf(-1)).Select(element, score.Add(element))
}

// maskElements is one or two neighbouring elements, which stay packed until they are asked for.
type maskElements struct {
	*generator
	registers []ptx.Value
}

// loadMask loads elements where wanted holds.
func (s *scorer) loadMask(at ptx.Address, count int, wanted ptx.Value) maskElements {
	k, size := s.k, s.MaskType.Size()
	if size >= 4 {
		values := k.Registers(ptx.Accumulator(s.MaskType), count)
		tile.Tile{values}.Fill(0)
		k.When(wanted, func() { at.LoadInto(ptx.Global, values...) })
		return maskElements{s.generator, values}
	}
	packed := k.Var(ptx.U32, 0)
	k.When(wanted, func() { k.Emit("ld.global."+map[int]string{1: "u8", 2: "u16", 4: "u32"}[count*size], packed, at) })
	return maskElements{s.generator, []ptx.Value{packed}}
}

// at gives a boolean as an integer that is zero if false, and a float in the type of the scores.
func (m maskElements) at(i int) ptx.Value {
	switch m.MaskType.Size() {
	case 1:
		return m.registers[0].And(0xff << (8 * i))
	case 2:
		low, high := m.registers[0].Halves()
		return []ptx.Value{low, high}[i].Widen(m.MaskType)
	}
	return m.registers[i].To(m.sum)
}
