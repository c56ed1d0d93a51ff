package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// usualDepth bounds a panel's rows, of elements or of pairs. A band of A that long stays in the first cache.
const usualDepth = 256

// panels is the layout in which the kernels read B. Its rows are cut into layers of one depth, and each layer into
// panels of one width, which follow each other in memory. Columns past the last may hold anything.
type panels struct {
	set  *micro.Set
	real tensor.DType
	// pairs, if not nil, does the products in bfloat16, and then a panel's row holds two of B.
	pairs        *micro.Pairs
	depth, width int
}

func panelsFor(family *micro.Family, a, b tensor.DType, k, deepest int) panels {
	p := panels{set: family.Fastest(a), real: a.Accumulator(), depth: max(k, 1)}
	p.width = p.set.Lanes * p.set.Vectors
	grain := 1
	if k > deepest {
		grain = 16
	}
	if a == tensor.BFloat16 && b == tensor.BFloat16 && family.Pairs != nil && k >= 4 {
		p.pairs, deepest, grain = family.Pairs, 2*deepest, 2*family.Pairs.Grain
	}
	if k > deepest {
		p.depth = ceilDiv(k, ceilDiv(k, deepest))
	}
	p.depth = roundUp(p.depth, grain)
	return p
}

// elementBytes is the size of an element of B as the kernels for many rows read it.
func (p *panels) elementBytes() int {
	if p.pairs != nil {
		return 2
	}
	return p.real.Size()
}

// layer is some neighbouring panels.
type layer struct {
	first  matrix
	stride int // between panels
}

func (l layer) panel(i int) matrix {
	l.first.start = unsafe.Add(l.first.start, i*l.stride)
	return l.first
}

// layerAt describes panels of elements of a type.
func (p *panels) layerAt(start unsafe.Pointer, dtype tensor.DType) layer {
	size := dtype.Size()
	return layer{matrix{start, p.width * size, size, dtype}, p.depth * p.width * size}
}

// pack copies part of B into a layer.
func (p *panels) pack(dst layer, src matrix, depth, columns int) {
	count := ceilDiv(columns, p.width)
	if p.pairs != nil && depth%(2*p.pairs.Grain) != 0 {
		for i := range count {
			dst.panel(i).from(depth&^1, 0).zero(p.depth-depth&^1, p.width)
		}
	}
	if columns%p.set.Lanes != 0 {
		dst.panel(count-1).zero(p.depth, p.width)
	}
	// Memory likes long runs, so gapless rows are read a few at a time across all the panels.
	run := depth
	if src.gapless() && count > 1 {
		run = 16
	}
	for k := 0; k < depth; k += run {
		for i := range count {
			to, from := dst.panel(i).from(k, 0), src.from(k, i*p.width)
			rows, width := min(run, depth-k), min(p.width, columns-i*p.width)
			switch {
			case p.pairs != nil:
				p.packPairs(to, from, rows, width)
			case to.dtype == p.real:
				p.loadRoughly(to, from, rows, width)
			default:
				move(to, from, rows, width)
			}
		}
	}
}

// loadRoughly is load, but may fill the rest of each row's vector with whatever follows in src.
func (p *panels) loadRoughly(dst, src matrix, rows, columns int) {
	if short := p.set.Narrowest(); columns < short.Lanes && src.gapless() {
		if done := src.overrunnable(rows, columns, short.Lanes); done > 0 {
			widen(short, dst, src, done, short.Lanes)
			dst, src, rows = dst.from(done, 0), src.from(done, 0), rows-done
		}
	}
	load(p.set, dst, src, rows, columns)
}

// weightsLayer is a layer of packed weights with n columns, from the panel that holds a column on.
func (p *panels) weightsLayer(weights matrix, n, k, column int) layer {
	offset := k*roundUp(n, p.width) + column*p.depth
	return p.layerAt(unsafe.Add(weights.start, offset*weights.dtype.Size()), weights.dtype)
}

// Pack copies B into panels. It also returns the name of the kernel family whose layout that is.
func (d *device) Pack(p *problem.Pack) (*tensor.Buffer, string, error) {
	family, name, err := d.family(&p.Call)
	if err != nil {
		return nil, "", err
	}
	if name == backend.Unfused {
		return nil, "", fault.New(fault.ErrUnsupported, "kernel is %q, which does not take packed weights; a kernel family is needed", name)
	}
	b, size := &p.B, p.B.DType.Size()
	w := &packer{panels: panelsFor(family, p.Input, b.DType, b.Shape[0], usualDepth), k: b.Shape[0], n: b.Shape[1]}
	layers := ceilDiv(w.k, w.depth)
	bytes := float64(layers*w.depth) * float64(roundUp(w.n, w.width)*size)
	if err := holds(bytes); err != nil {
		return nil, "", err
	}
	packed, err := d.Allocate(int(bytes))
	if err != nil || bytes == 0 {
		return packed, family.Name, err
	}
	w.dst, w.src = matrix{start: packed.Host, dtype: b.DType}, matrix{b.At(), b.Strides[0] * size, b.Strides[1] * size, b.DType}
	return packed, family.Name, new(pool.Job).Run(p.Context, w, layers*ceilDiv(w.n, packerColumns), estimate(0, 8*bytes))
}

const packerColumns = 256

type packer struct {
	panels
	dst, src matrix
	k, n     int
}

func (w *packer) Do(task int, _ *pool.Scratch) {
	across := ceilDiv(w.n, packerColumns)
	k, column := task/across*w.depth, task%across*packerColumns
	w.pack(w.weightsLayer(w.dst, w.n, k, column), w.src.from(k, column), min(w.depth, w.k-k), min(packerColumns, w.n-column))
}
