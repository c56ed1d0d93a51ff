package starpu

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// attention is what the two passes share.
type attention struct {
	AttentionOptions
	out, q, k, v *Tensor
	problem      problem.AttentionBackward
	pairing
}

func (a *attention) inputs() []argument {
	return []argument{input("q", a.q), input("k", a.k), input("v", a.v), optional(input("mask", a.Mask))}
}

// describe outlines the whole problem, for the library's checks.
func (a *attention) describe() error {
	var host hostViews
	p := &a.problem
	p.Attention = problem.Attention{
		Q: a.q.outline(), K: a.k.outline(), V: a.v.outline(), Out: a.out.outline(),
		Mask: a.Mask.outline(), LSE: a.LSE.outline(), Saved: a.Saved.outline(),
		Slopes: host.of("alibi_slopes", a.ALiBiSlopes), Sinks: host.of("sinks", a.Sinks),
		QLengths: host.of("q_lengths", a.QLengths), KVLengths: host.of("kv_lengths", a.KVLengths),
		CumulativeQ: host.of("cumulative_q", a.CumulativeQ), CumulativeKV: host.of("cumulative_kv", a.CumulativeKV),
		Left: a.Window.Left.Or(problem.Open), Right: a.Window.Right.Or(problem.Open), Causal: a.Causal, Softcap: a.Softcap,
	}
	p.Scale, p.HasScale = a.Scale.Get()
	p.QOffset, p.HasQOffset = a.QOffset.Get()
	return host.err
}

// pair checks the tiling of a checked problem, and returns the facts that decide its tasks.
func (a *attention) pair(p *problem.Attention) (facts any, err error) {
	a.pairing = pairing{p, side{&a.q.grid, p.CumulativeQ.Present()}, side{&a.k.grid, p.CumulativeKV.Present()}}
	q, k, v, out, saved := input("q", a.q), input("k", a.k), input("v", a.v), input("out", a.out), input("saved", a.Saved)
	err = cmp.Or(wholeRows(q, k, v, out, saved),
		tiledAs(q, len(a.q.shape)-1, out, saved, input("lse", a.LSE)), tiledAs(k, len(a.k.shape)-1, v), a.checkMask())

	digest := crc32.NewIEEE()
	for _, small := range []*tensor.View{&p.Slopes, &p.Sinks, &p.QLengths, &p.KVLengths, &p.CumulativeQ, &p.CumulativeKV} {
		if small.Present() {
			digest.Write(small.HostBytes())
		}
	}
	return []any{p.Scale, p.Softcap, p.QOffset, p.HasQOffset, p.Left, p.Right, digest.Sum32()}, err
}

// scoreTile is the shape of the scores of a task.
func (a *attention) scoreTile() []int {
	return append(slices.Clone(a.q.tile[:3]), a.k.tile[2])[4-len(a.Mask.shape):]
}

func (a *attention) checkMask() error {
	for axis := 0; a.Mask != nil && axis < len(a.Mask.shape); axis++ {
		if a.Mask.counts[axis] > 1 && a.Mask.tile[axis]%a.scoreTile()[axis] != 0 {
			return fault.Invalid("mask has tiles of %v; multiples of those of q and k, %v, are needed", a.Mask.tile, a.scoreTile())
		}
	}
	return nil
}

// maskSpans are the elements of the mask that a piece reads.
func (a *attention) maskSpans(p *piece) []span {
	spans := []span{{p.entry, p.entry + 1}, p.heads, p.rows, p.keys}[4-len(a.Mask.shape):]
	for axis, length := range a.Mask.shape {
		if length == 1 {
			spans[axis] = span{0, 1}
		}
	}
	return spans
}

func (a *attention) maskTile(p *piece) tile {
	if a.Mask == nil {
		return tile{}
	}
	var origin []int
	for _, s := range a.maskSpans(p) {
		origin = append(origin, s.first)
	}
	return a.Mask.at(a.Mask.holding(origin...))
}

// runner is the rank for a task that updates a tile of rows. Keys come to the rows, unless the rows are so few,
// as in decoding, that sending them there and back moves less.
func (a *attention) runner(rows *Tensor, pieces []piece) int {
	if 4*a.Sq*a.Group() <= a.keys.tile[a.keys.tokenAxis()] {
		return a.k.owners[pieces[0].keyTile]
	}
	return rows.owners[pieces[0].queryTile]
}

// sweep hands each task to submit with its uses of q, k, v and the mask, to which that adds the slopes and then its own.
// It calls after, if not nil, for each key tile once the tasks that see it have been submitted.
func (a *attention) sweep(o *operation, submit func(task, []piece), after func(keyTile int)) {
	for group, tasks := range a.groups() {
		masks := map[int]bool{}
		for _, pieces := range tasks {
			first := &pieces[0]
			mask := a.maskTile(first)
			t := task{uses: []use{a.q.at(first.queryTile).read(), a.k.at(first.keyTile).read(), a.v.at(first.keyTile).read(), mask.read()}}
			for i := range pieces {
				t.flops += 2 * float64(pieces[i].scores) * float64(a.D+a.Dv)
			}
			masks[mask.index] = true
			submit(t, pieces)
		}
		for _, index := range slices.Sorted(maps.Keys(masks)) {
			o.finishWith(a.Mask.at(index))
		}
		for index := group.first; index < group.end; index++ {
			if after != nil {
				after(index)
			}
			o.finishWith(a.k.at(index), a.v.at(index))
		}
		if o.err != nil {
			return
		}
	}
}

// parts are the arguments of a kernel for one piece.
type parts struct {
	*piece
	of      *attention
	q, k, v flashcore.Tensor
	options flashcore.AttentionOptions
}

func (p *parts) rows(view flashcore.Tensor) flashcore.Tensor {
	return p.of.queries.cut(view, p.queryTile, p.entry, p.heads, p.piece.rows)
}

func (p *parts) keys(view flashcore.Tensor) flashcore.Tensor {
	return p.of.keys.cut(view, p.keyTile, p.entry, p.kvHeads, p.piece.keys)
}

// eachPiece makes the body of a task from sweep. call gets the tiles that come after the slopes.
func (a *attention) eachPiece(pieces []piece, call func(p *parts, own []flashcore.Tensor) error) func([]flashcore.Tensor) error {
	return func(tiles []flashcore.Tensor) (err error) {
		for i := 0; i < len(pieces) && err == nil; i++ {
			p := parts{piece: &pieces[i], of: a, options: flashcore.AttentionOptions{
				Scale: flashcore.Some(a.problem.Scale), Softcap: a.problem.Softcap, Causal: a.problem.Causal, Window: a.Window,
				QOffset: flashcore.Some(pieces[i].position), Mask: tiles[3], Context: resuming, Kernel: a.Kernel,
			}}
			p.q, p.k, p.v = p.rows(tiles[0]), p.keys(tiles[1]), p.keys(tiles[2])
			if a.Mask != nil {
				for axis, s := range a.maskSpans(p.piece) {
					p.options.Mask = within(p.options.Mask, axis, s, a.Mask.span(a.maskTile(p.piece).index, axis))
				}
			}
			if slopes := tiles[4]; !slopes.IsZero() {
				p.options.ALiBiSlopes = slopes.Slice(0, p.heads.first, p.heads.end)
			}
			err = call(&p, tiles[5:])
		}
		return err
	}
}
