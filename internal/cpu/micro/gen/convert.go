package main

// convert moves rows from one type to another. For each row, begin returns how to store its vectors.
// A row that ends inside a vector has its last vector moved back to overlap the one before.
func (k kernel) convert(to, from Type, begin func() func(Mem, Vec)) {
	dstRow, srcRow := k.Argument("Dst"), k.Argument("Src")
	dstStride, srcStride := k.Argument("DstStride"), k.Argument("SrcStride")
	dstSize, srcSize := k.lanes()*to.Size, k.lanes()*from.Size
	k.Repeat(k.Argument("Rows"), func() {
		store, dst, src, columns := begin(), k.Copy(dstRow), k.Copy(srcRow), k.Argument("Columns")
		move := func(v int) { store(dst.At(v*dstSize), k.Load(from, src.At(v*srcSize))) }
		k.Cover(columns, k.lanes(), []int{4, 1}, func(vectors int) {
			for v := range vectors {
				move(v)
			}
			k.Advance(dst, vectors*dstSize)
			k.Advance(src, vectors*srcSize)
		})
		k.If(columns, 1, func() {
			k.AdvanceBy(dst, columns, to.Size)
			k.AdvanceBy(src, columns, from.Size)
			move(-1)
		})
		k.AdvanceBy(dstRow, dstStride, 1)
		k.AdvanceBy(srcRow, srcStride, 1)
	})
}

func (k kernel) widen(t Type) {
	k.convert(k.real, t, func() func(Mem, Vec) { return func(to Mem, v Vec) { k.Store(k.real, to, v) } })
}

func (k kernel) narrow(t Type) { k.narrowWith(t, func(to Mem, v Vec) { k.Store(t, to, v) }) }

func (k kernel) narrowWith(t Type, store func(Mem, Vec)) {
	factors := k.Argument("Factors")
	k.convert(t, k.real, func() func(Mem, Vec) {
		factor := k.Broadcast(factors.At(0))
		k.AdvanceBy(factors, k.Argument("FactorStride"), 1)
		return func(to Mem, v Vec) { store(to, k.Mul(v, factor)) }
	})
}

func (k kernel) transpose() {
	k.transposeWith(1, k.real, func(row, _ Reg) Vec { return k.Load(k.real, row.At(0)) })
}

// transposeWith turns one square of vectors at a time. load makes each vector from so many rows of a type.
func (k kernel) transposeWith(rows int, t Type, load func(row, stride Reg) Vec) {
	dstColumn, srcRow := k.Argument("Dst"), k.Argument("Src")
	dstStride, srcStride := k.Argument("DstStride"), k.Argument("SrcStride")
	k.While(k.Argument("Rows"), k.lanes(), func() {
		dst, srcColumn := k.Copy(dstColumn), k.Copy(srcRow)
		k.While(k.Argument("Columns"), k.lanes(), func() {
			src := k.Copy(srcColumn)
			square := each(k.lanes(), func(int) Vec {
				v := load(src, srcStride)
				k.AdvanceBy(src, srcStride, rows)
				return v
			})
			for span := 1; span < len(square); span *= 2 {
				for i := range square {
					if i&span == 0 {
						square[i], square[i+span] = k.Exchange(square[i], square[i+span], span)
					}
				}
			}
			for _, v := range square {
				k.Store(k.real, dst.At(0), v)
				k.AdvanceBy(dst, dstStride, 1)
			}
			k.Advance(srcColumn, k.lanes()*t.Size)
		})
		k.Advance(dstColumn, k.bytes)
		k.AdvanceBy(srcRow, srcStride, rows*k.lanes())
	})
}
