package starpu

import (
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

// MatMulOptions mean what those of flashcore.MatMul do.
type MatMulOptions struct {
	Alpha flashcore.Optional[float64]
	Beta  float64
	// Bias is a CPU tensor, which every rank gives whole.
	Bias flashcore.Tensor
}

var multiplying = kind{"matmul", true}

// MatMul queues out = Alpha·a·b + Beta·out + Bias, as one task for each tile of out and step along K.
// a is [..., M, K], and b is [K, N] or has the same leading axes. Axes that meet are cut alike.
func (c *Cluster) MatMul(out, a, b *Tensor, options MatMulOptions) error {
	result := output("out", out)
	if options.Beta != 0 {
		result.mode = engine.Update
	}
	return c.operate("MatMul", []argument{input("a", a), input("b", b), result}, func() (any, error) {
		var host hostViews
		epilogue := problem.Epilogue{Alpha: options.Alpha.Or(1), Beta: options.Beta, Bias: host.of("bias", options.Bias)}
		p := problem.MatMul{A: a.outline(), B: b.outline(), Out: out.outline(), Epilogue: epilogue}
		if host.err != nil {
			return nil, host.err
		}
		if err := p.Check(); err != nil {
			return nil, err
		}
		return []any{p.Alpha, p.Beta, p.Bias.Present()}, checkProductTiles(out, a, b)
	}, func(o *operation) { o.multiply(out, a, b, options) })
}

func checkProductTiles(out, a, b *Tensor) error {
	rows, batch := len(a.shape)-1, len(b.shape)-2
	if rows < 1 || batch < 0 || batch > 0 && !slices.Equal(b.shape[:batch], a.shape[:rows-1]) {
		return fault.New(fault.ErrUnsupported, "a has shape %v and b has shape %v; [..., M, K] and either [K, N] or the same leading axes are needed", a.shape, b.shape)
	}
	if err := tiledAs(input("a", a), rows, input("out", out)); err != nil {
		return err
	}
	if want := append(slices.Clone(a.tile[:batch]), a.tile[rows], out.tile[rows]); !slices.Equal(b.tile, want) {
		return fault.Invalid("b has tiles of %v; tiles of %v, which match those of a and out, are needed", b.tile, want)
	}
	return nil
}

// multiply takes each tile of b to the ranks that need it, once.
func (o *operation) multiply(out, a, b *Tensor, options MatMulOptions) {
	last := len(b.shape) - 1
	steps, columns := b.counts[last-1], b.counts[last]
	sums, bias := out, o.share(options.Bias)
	if steps > 1 {
		// A product's left factor has the type of its result.
		wide := o.sumsFor(a)
		o.convertAll(wide, a)
		if a, sums = wide, o.sumsFor(out); options.Beta != 0 {
			o.convertAll(sums, out)
		}
	}
	rows := out.tiles / columns / (b.tiles / steps / columns)
	for index := 0; index < b.tiles && o.err == nil; index++ {
		entry, step, column := index/columns/steps, index/columns%steps, index%columns
		for row := entry * rows; row < (entry+1)*rows; row++ {
			left, result := a.at(row*steps+step), sums.at(row*columns+column)
			t := task{kind: multiplying, rank: result.owner(), uses: []use{left.read(), b.at(index).read(), result.updated(), {}}}
			own := flashcore.MatMulOptions{Alpha: options.Alpha, Beta: 1, Context: alone}
			if step == 0 {
				if own.Beta, t.uses[3] = options.Beta, bias.at(0).read(); own.Beta == 0 {
					t.uses[2] = result.written()
				}
			}
			across := b.span(index, last)
			t.flops = 2 * float64(volume(left.shape())) * float64(across.len())
			t.run = func(tiles []flashcore.Tensor) error {
				if !tiles[3].IsZero() {
					own.Bias = tiles[3].Slice(0, across.first, across.end)
				}
				return flashcore.MatMul(tiles[2], tiles[0], tiles[1], own)
			}
			o.submit(t)
		}
		o.finishWith(b.at(index))
	}
	o.convertAll(out, sums)
}
