package main

import (
	"maps"
	"slices"
)

var bandHeight = func() int {
	maps.Copy(contract, parse("../matmul.go"))
	return constant("Height")
}()

// describeMatMuls is the micro.MatMul of each instruction set and precision, and each micro.PairedMatMul.
func describeMatMuls() (files []*file) {
	for _, t := range []*target{avx2Target, avx512Target, neonTarget} {
		f := newFile(t, t.name+"matmul")
		describeMatMul(f, "Single", float32Type, float16Type, bfloat16Type, float32Type)
		describeMatMul(f, "Double", float64Type, float64Type)
		if t == avx512Target {
			describePairedMatMul(f, "Pairs", func(k kernel, vectors int, add bool) {
				product{vectors: vectors, multiply: k.dotPairs, finish: k.storeSums(add)}.describe(k)
			})
			describePairedMatMul(f, "Tiles", func(k kernel, vectors int, add bool) { amx{k}.product(vectors, wholeTerm, add) })
		}
		files = append(files, f)
	}
	return files
}

func describeMatMul(f *file, name string, real Type, stored ...Type) {
	s := f.begin(name, real, "MatMul{}")
	for h := range bandHeight {
		for n := range f.vectors {
			multiply := band{stored: real, height: h + 1, vectors: n + 1, steps: 1}
			if n+1 == f.vectors && h+1 > bandHeight/2 {
				multiply.steps, multiply.prefetches = 4, 1
			}
			s.add("Band", multiply.describe, "Multiply", h, n)
		}
		for _, t := range stored {
			row := f.vectors * f.bytes / real.Size * t.Size
			steps := max(cacheLine/row, 1)
			s.add("Band", band{stored: t, height: h + 1, vectors: f.vectors, steps: steps, prefetches: steps * row / cacheLine}.describe, "Stream", t, h)
		}
	}
	for _, t := range stored {
		s.add("Convert", func(k kernel) { k.transposeWith(1, t, func(row, _ Reg) Vec { return k.Load(t, row.At(0)) }) }, "Turn", t)
	}
	s.add("Blend", kernel.blend, "Blend")
	s.add("Lanewise", kernel.lanewise, "Lanewise")
	s.end()
}

func describePairedMatMul(f *file, name string, describe func(k kernel, vectors int, add bool)) {
	s := f.begin(name, float32Type, "PairedMatMul{}")
	for n := range f.vectors {
		s.add("Product", func(k kernel) { describe(k, n+1, false) }, "Start", n)
		s.add("Product", func(k kernel) { describe(k, n+1, true) }, "Continue", n)
	}
	s.add("Convert", kernel.interleave, "Interleave")
	s.end()
}

// band describes a micro.Band. A turn of its inner loop takes so many steps along k, and prefetches so many times.
type band struct {
	stored                             Type
	height, vectors, steps, prefetches int
}

func (d band) describe(k kernel) {
	b, column, ahead := k.Argument("B"), k.Integer(0), k.Argument("Ahead")
	eachRowOfC := func(visit func(i int, row Mem)) {
		rows := k.cursor(k.Address(k.Argument("C").Plus(column, 1)), k.Argument("CStride"), d.height)
		for i := range d.height {
			visit(i, rows.row(i))
		}
	}
	k.Repeat(k.Argument("Panels"), func() {
		eachRowOfC(func(_ int, row Mem) {
			for offset := 0; offset < d.vectors*k.bytes; offset += cacheLine {
				k.Prefetch(row.At(offset + min(d.vectors*k.bytes, cacheLine) - 1))
			}
		})
		sums := d.tile(k, k.Copy(b), k.Copy(ahead))

		alpha, bias := k.Parameter("Alpha"), k.Address(k.Argument("Bias").Plus(column, 1))
		for v := range d.vectors {
			added := k.Load(k.real, bias.At(v*k.bytes))
			for i := range sums {
				sums[i][v] = k.MulAdd(sums[i][v], alpha, added)
			}
		}
		k.If(k.Argument("Reads"), 1, func() {
			beta := k.Parameter("Beta")
			eachRowOfC(func(i int, row Mem) {
				for v, sum := range sums[i] {
					k.Accumulate(sum, k.Load(k.real, row.At(v*k.bytes)), beta)
				}
			})
		})
		eachRowOfC(func(i int, row Mem) {
			for v, sum := range sums[i] {
				k.Store(k.real, row.At(v*k.bytes), sum)
			}
		})
		k.Advance(column, d.vectors*k.bytes)
		k.AdvanceBy(b, k.Argument("PanelStride"), 1)
		k.AdvanceBy(ahead, k.Argument("AheadStride"), 1)
	})
}

// tile returns sums[i][v] = Σₖ A[i][k]·B[k][v].
func (d band) tile(k kernel, b, ahead Reg) [][]Vec {
	sums, a := k.zeros(d.height, d.vectors), k.cursor(k.Argument("A"), k.Argument("AStride"), d.height)
	bStride, aheadStep := k.Argument("BStride"), k.Argument("AheadStep")
	k.Cover(k.Argument("Depth"), 1, slices.Compact([]int{d.steps, 1}), func(steps int) {
		for step := range steps {
			k.outerProduct(sums,
				func(i int) Vec { return k.Multiplier(a.row(i).At(step * k.real.Size)) },
				func(v int) Vec { return k.Load(d.stored, b.At(v*k.lanes()*d.stored.Size)) })
			k.AdvanceBy(b, bStride, 1)
		}
		a.advance(k, steps*k.real.Size)
		for range d.prefetches * steps / d.steps {
			k.Prefetch(ahead.At(0))
			k.AdvanceBy(ahead, aheadStep, 1)
		}
	})
	return sums
}

// storeSums is the finish of Start, or of Continue.
func (k kernel) storeSums(add bool) func([]Vec, func(int) Mem, Mem) {
	return func(sums []Vec, c func(int) Mem, _ Mem) {
		for i, sum := range sums {
			if add {
				sum = k.Add(sum, k.Load(k.real, c(i)))
			}
			k.Store(k.real, c(i), sum)
		}
	}
}

// rewrite stores a new value in each vector of Dst. A row of Dst goes with so many rows of Src, which has a given type.
func (k kernel) rewrite(rows int, t Type, value func(dst, src, srcStride Reg) Vec) {
	dstRow, srcRow, srcStride := k.Argument("Dst"), k.Argument("Src"), k.Argument("SrcStride")
	k.Repeat(k.Argument("Rows"), func() {
		dst, src := k.Copy(dstRow), k.Copy(srcRow)
		k.While(k.Argument("Columns"), k.lanes(), func() {
			k.Store(k.real, dst.At(0), value(dst, src, srcStride))
			k.Advance(dst, k.bytes)
			k.Advance(src, k.lanes()*t.Size)
		})
		k.AdvanceBy(dstRow, k.Argument("DstStride"), 1)
		k.AdvanceBy(srcRow, srcStride, rows)
	})
}

func (k kernel) blend() {
	x, y := k.Parameter("X"), k.Parameter("Y")
	k.rewrite(1, k.real, func(dst, src, _ Reg) Vec {
		return k.MulAdd(k.Load(k.real, dst.At(0)), x, k.Mul(k.Load(k.real, src.At(0)), y))
	})
}

func (k kernel) lanewise() {
	vectors := constant("LineVectors")
	line := vectors * k.bytes
	column, c, bStride := k.Argument("B"), k.Argument("C"), k.Times(k.Argument("Columns"), line)
	k.Repeat(k.Argument("Columns"), func() {
		sums, a, b := k.zeros(1, vectors)[0], k.Argument("A"), k.Copy(column)
		k.Repeat(k.Argument("Depth"), func() {
			for v, sum := range sums {
				k.Accumulate(sum, k.Load(k.real, a.At(v*k.bytes)), k.Load(k.real, b.At(v*k.bytes)))
			}
			k.Advance(a, line)
			k.AdvanceBy(b, bStride, 1)
		})
		for v, sum := range sums {
			k.Store(k.real, c.At(v*k.bytes), sum)
		}
		k.Advance(column, line)
		k.Advance(c, line)
	})
}

func (k kernel) interleave() {
	k.rewrite(2, bfloat16Type, func(_, src, stride Reg) Vec { return k.loadPairs(src, stride) })
}
