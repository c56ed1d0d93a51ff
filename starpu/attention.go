package starpu

import (
	"math"
	"slices"

	"github.com/flashcore-go/flashcore"
)

// AttentionOptions mean what those of flashcore.Attention do.
type AttentionOptions struct {
	Scale   flashcore.Optional[float64]
	Causal  bool
	QOffset flashcore.Optional[int]
	Window  flashcore.Window
	Softcap float64

	// These are small CPU tensors, which every rank gives whole.
	ALiBiSlopes, Sinks, QLengths, KVLengths, CumulativeQ, CumulativeKV flashcore.Tensor

	// Mask is cut, if at all, only where q and k are.
	Mask *Tensor
	// LSE and Saved are tiled as the rows of q are.
	LSE, Saved *Tensor

	// Kernel forces a kernel family, which every worker that takes the tasks must have.
	Kernel string
}

var (
	attending = kind{"attention", true}
	beginning = kind{"begin", false}
	summing   = kind{"lse", false}
)

// Attention queues flashcore.Attention as one task for each tile of queries and tile of keys that see each other.
// Tiles hold whole rows. out is tiled as q is, and v as k is; Cluster.AttentionLayouts suggests how.
func (c *Cluster) Attention(out, q, k, v *Tensor, options AttentionOptions) error {
	a := &attention{AttentionOptions: options, out: out, q: q, k: k, v: v}
	arguments := append(a.inputs(), output("out", out), optional(output("lse", a.LSE)), optional(output("saved", a.Saved)))
	return c.operate("Attention", arguments, func() (any, error) {
		if err := a.describe(); err != nil {
			return nil, err
		}
		if err := a.problem.Attention.Check(); err != nil {
			return nil, err
		}
		return a.pair(&a.problem.Attention)
	}, a.forward)
}

func (a *attention) forward(o *operation) {
	sums, saved, slopes := o.sumsFor(a.out), a.Saved, o.share(a.ALiBiSlopes)
	if saved == nil {
		pairs := a.out.grid
		last := len(pairs.shape) - 1
		pairs.shape, pairs.tile = append(slices.Clip(pairs.shape[:last]), 2), append(slices.Clip(pairs.tile[:last]), 2)
		saved = o.temporary(o.newTensor(sums.dtype, pairs, a.out.owners), nil)
	}
	for index := range sums.tiles {
		o.clear(sums.at(index))
		a.begin(o, saved.at(index))
	}

	a.sweep(o, func(t task, pieces []piece) {
		queries := pieces[0].queryTile
		t.kind, t.rank = attending, a.runner(sums, pieces)
		t.uses = append(t.uses, slopes.at(0).read(), sums.at(queries).updated(), saved.at(queries).updated())
		t.run = a.eachPiece(pieces, func(p *parts, tiles []flashcore.Tensor) error {
			p.options.Saved = p.rows(tiles[1])
			return flashcore.Attention(p.rows(tiles[0]), p.q, p.k, p.v, p.options)
		})
		o.submit(t)
	}, nil)

	o.convertAll(a.out, sums)
	for index := 0; a.LSE != nil && index < saved.tiles; index++ {
		o.elementwise(summing, inPrecision(sumPairs[float32], sumPairs[float64]), a.LSE.at(index).written(), saved.at(index).read())
	}
}

// begin gives each row the statistics of a softmax that has met only its sink, if it has one.
func (a *attention) begin(o *operation, saved tile) {
	heads, sinks := saved.of.span(saved.index, 1), a.problem.Sinks
	o.elementwise(beginning, func(tiles []flashcore.Tensor) error {
		pairs := make([]float64, 0, 2*heads.len())
		for head := heads.first; head < heads.end; head++ {
			if sinks.Present() && !math.IsInf(sinks.Float(head), -1) {
				pairs = append(pairs, sinks.Float(head), 0)
			} else {
				pairs = append(pairs, 0, math.Inf(-1))
			}
		}
		shape := map[bool][]int{false: {heads.len(), 1, 2}, true: {heads.len(), 2}}[a.queries.packed]
		return copyAlone(tiles[0], flashcore.Wrap(pairs, shape...))
	}, saved.written())
}

func sumPairs[T float32 | float64](tiles []flashcore.Tensor) {
	lse, pairs := elements[T](tiles[0]), elements[T](tiles[1])
	for i := range lse {
		lse[i] = pairs[2*i] + pairs[2*i+1]
	}
}
