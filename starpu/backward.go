package starpu

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flashcore-go/flashcore"
)

// Gradients are the outputs of AttentionBackward. Each has the shape, type and tiles of its tensor, and is overwritten.
type Gradients struct{ Q, K, V *Tensor }

// BackwardOptions are the options of AttentionBackward.
type BackwardOptions struct {
	// AttentionOptions are those of the forward call, with the Saved that it wrote. LSE is ignored.
	AttentionOptions
	// DLSE, if given, is the gradient of the forward call's LSE.
	DLSE *Tensor
}

var differentiating = kind{"backward", false}

type backward struct {
	attention
	Gradients  Gradients
	dOut, dLSE *Tensor
}

// AttentionBackward queues flashcore.AttentionBackward, with the tasks of the forward pass, on CPU workers.
func (c *Cluster) AttentionBackward(gradients Gradients, dOut, out, q, k, v *Tensor, options BackwardOptions) error {
	options.LSE = nil
	b := &backward{attention{AttentionOptions: options.AttentionOptions, out: out, q: q, k: k, v: v}, gradients, dOut, options.DLSE}
	rows := []argument{input("d_out", dOut), output("dq", gradients.Q), optional(input("d_lse", b.dLSE))}
	keys := []argument{output("dk", gradients.K), output("dv", gradients.V)}
	arguments := slices.Concat(b.inputs(), []argument{input("out", out), input("saved", b.Saved)}, rows, keys)
	return c.operate("AttentionBackward", arguments, func() (any, error) {
		if err := b.describe(); err != nil {
			return nil, err
		}
		p := &b.problem
		p.DOut, p.DLSE = dOut.outline(), b.dLSE.outline()
		p.DQ, p.DK, p.DV = gradients.Q.outline(), gradients.K.outline(), gradients.V.outline()
		if err := p.Check(); err != nil {
			return nil, err
		}
		facts, err := b.pair(&p.Attention)
		return facts, cmp.Or(err, wholeRows(rows[:2]...), wholeRows(keys...),
			tiledAs(input("q", q), len(q.shape)-1, rows...), tiledAs(input("k", k), len(k.shape)-1, keys...))
	}, b.submit)
}

func (b *backward) submit(o *operation) {
	dq, slopes := o.sumsFor(b.Gradients.Q), o.share(b.ALiBiSlopes)
	for index := range dq.tiles {
		o.clear(dq.at(index))
	}
	dk, dv := rankSums{o, b.Gradients.K, map[int]map[int]tile{}}, rankSums{o, b.Gradients.V, map[int]map[int]tile{}}
	b.sweep(o, func(t task, pieces []piece) {
		queries, keys := pieces[0].queryTile, pieces[0].keyTile
		t.kind, t.rank, t.flops = differentiating, b.runner(dq, pieces), 2.5*t.flops
		t.uses = append(t.uses, slopes.at(0).read(), b.dOut.at(queries).read(), b.out.at(queries).read(), b.Saved.at(queries).read(),
			b.dLSE.at(queries).read(), dq.at(queries).updated(), dk.on(keys, t.rank).updated(), dv.on(keys, t.rank).updated())
		t.run = b.eachPiece(pieces, func(p *parts, tiles []flashcore.Tensor) error {
			p.options.Saved = p.rows(tiles[2])
			return flashcore.AttentionBackward(flashcore.Gradients{Q: p.rows(tiles[4]), K: p.keys(tiles[5]), V: p.keys(tiles[6])},
				p.rows(tiles[0]), p.rows(tiles[1]), p.q, p.k, p.v, flashcore.BackwardOptions{AttentionOptions: p.options, DLSE: p.rows(tiles[3])})
		})
		o.submit(t)
	}, func(keys int) {
		dk.settle(keys)
		dv.settle(keys)
	})
	o.convertAll(b.Gradients.Q, dq)
}

// rankSums lets each rank add to a tile of its own, so that only one sum from each crosses the network.
type rankSums struct {
	*operation
	gradient *Tensor
	open     map[int]map[int]tile // by tile and rank
}

func (r rankSums) on(index, rank int) tile {
	if r.open[index] == nil {
		r.open[index] = map[int]tile{}
	}
	sums, found := r.open[index][rank]
	if !found {
		t, _ := r.single(r.gradient.dtype.Accumulator(), r.gradient.at(index).shape(), rank) // New has allowed for the wider type
		sums = t.at(0)
		r.open[index][rank] = sums
		r.clear(sums)
	}
	return sums
}

// settle adds up the ranks' sums, in order, into the gradient's tile.
func (r rankSums) settle(index int) {
	result := r.gradient.at(index)
	total := r.on(index, result.owner())
	for _, rank := range slices.Sorted(maps.Keys(r.open[index])) {
		if terms := r.open[index][rank]; terms != total {
			r.add(total, terms)
			terms.of.free()
		}
	}
	r.convert(result, total)
	total.of.free()
	delete(r.open, index)
}
