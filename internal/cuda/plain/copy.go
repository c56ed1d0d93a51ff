package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	copiesPerThread = 4
	// CopiesPerBlock is the units that one block moves.
	CopiesPerBlock = copiesPerThread * Threads
	// MaxCopies bounds the units of one launch.
	MaxCopies = 1 << 30
)

// CopyParams describes a copy in units of the kernel's width.
type CopyParams struct {
	Dst, Src    uint64
	Count, Rank int32
	// Units of a row from number Columns on are padding, and are read from Zeros.
	Zeros   uint64
	Columns int32
	// Axes starts with the innermost. Strides are in bytes.
	Axes [tensor.MaxRank]struct {
		Dst, Src int64
		Length   ptx.Divisor
	}
}

func copyKernel(s Spec) *ptx.Kernel {
	var p CopyParams
	k := newKernel("copy", &p)
	first, last := k.Block().MulAdd(CopiesPerBlock, k.Thread()), k.Param(&p.Count).Sub(1)

	// Units past the end read the last one, so that a thread's loads are all in flight before its first store.
	var rest, dst, src, isPadding [copiesPerThread]ptx.Value
	for i := range copiesPerThread {
		rest[i], dst[i], src[i] = first.Add(i*Threads).Min(last), k.Param(&p.Dst), k.Param(&p.Src)
	}
	var locate func(axis int)
	locate = func(axis int) {
		a := &p.Axes[axis]
		for i := range copiesPerThread {
			outer, index := rest[i].DivMod(&a.Length)
			if rest[i].Set(outer); axis == 0 {
				isPadding[i] = index.Ge(k.Param(&p.Columns))
			}
			dst[i].Set(step(dst[i], index, &a.Dst))
			src[i].Set(step(src[i], index, &a.Src))
		}
		if axis+1 < len(p.Axes) {
			k.Uniform().If(k.Param(&p.Rank).Gt(axis+1), func() { locate(axis + 1) })
		}
	}
	locate(0)

	var stores [copiesPerThread]func(to ptx.Value)
	for i := range stores {
		stores[i] = s.read(isPadding[i].Select(k.Param(&p.Zeros), src[i]))
	}
	for i, store := range stores {
		k.When(first.Add(i*Threads).Le(last), func() { store(dst[i]) })
	}
	return k
}

// read loads one unit of a copy, and returns how to store it.
func (s Spec) read(from ptx.Value) (store func(to ptx.Value)) {
	if s.DType == 0 {
		return loadBytes(from, int(s.Width))
	}
	values := loadFloats(from, s.From, int(s.Width))
	for i := range values {
		values[i] = values[i].To(ptx.Accumulator(s.DType))
	}
	return func(to ptx.Value) { to.At(0).StoreFloats(ptx.Global, s.DType, values...) }
}
