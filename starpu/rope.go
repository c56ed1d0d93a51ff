package starpu

import (
	"cmp"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
)

var rotating = kind{"rope", true}

// RoPE queues flashcore.RoPE as one task for each tile. out is tiled as x is, in whole rows, and may be x.
// The tensors among the options are on the CPU, and every rank gives them whole. Stream and Context are not used.
func (c *Cluster) RoPE(out, x *Tensor, options flashcore.RoPEOptions) error {
	arguments := []argument{input("x", x), output("out", out)}
	if out == x {
		arguments = arguments[:1]
	}
	options.Stream, options.Context = nil, alone
	if options.Scaling != nil {
		scaling := *options.Scaling // tasks outlast the call
		scaling.ShortFactor, scaling.LongFactor = slices.Clone(scaling.ShortFactor), slices.Clone(scaling.LongFactor)
		options.Scaling = &scaling
	}
	return c.operate("RoPE", arguments, func() (any, error) {
		facts := []any{options.Offset, options.Base, options.Positions.Shape(), options.Cos.Shape()}
		if err := checkRotation(out, x, options); err != nil {
			return nil, err
		}
		return facts, cmp.Or(wholeRows(arguments...), tiledAs(arguments[0], 4, input("out", out)))
	}, func(o *operation) { o.rotate(out, x, options) })
}

// checkRotation has the library judge the same call without heads.
func checkRotation(out, x *Tensor, options flashcore.RoPEOptions) error {
	if len(x.shape) != 4 || len(out.shape) != 4 || out.shape[1] != x.shape[1] {
		return fault.Invalid("x has shape %v and out has shape %v; both must be [B, H, S, D]", x.shape, out.shape)
	}
	headless := func(t *Tensor) flashcore.Tensor {
		return flashcore.WrapBytes(nil, t.dtype, t.shape[0], 0, t.shape[2], t.shape[3])
	}
	options.Kernel = ""
	return flashcore.RoPE(headless(out), headless(x), options)
}

func (o *operation) rotate(out, x *Tensor, options flashcore.RoPEOptions) {
	positions, cos, sin := o.share(options.Positions), o.share(options.Cos), o.share(options.Sin)
	for index := range x.tiles {
		uses := []use{out.at(index).written(), x.at(index).read(), positions.at(0).read(), cos.at(0).read(), sin.at(0).read()}
		if out == x {
			uses[0], uses[1] = x.at(index).updated(), use{}
		}
		entries, tokens := x.span(index, 0), x.span(index, 2)
		o.elementwise(rotating, func(tiles []flashcore.Tensor) error {
			own, source := options, tiles[1]
			if out == x {
				source = tiles[0]
			}
			if own.Cos, own.Sin = tiles[3], tiles[4]; positions == nil {
				own.Offset += tokens.first
			} else {
				own.Positions = tiles[2].Broadcast(x.shape[0], x.shape[2]).Slice(0, entries.first, entries.end).Slice(1, tokens.first, tokens.end)
			}
			return flashcore.RoPE(tiles[0], source, own)
		}, uses...)
		o.finishWith(x.at(index))
	}
}
