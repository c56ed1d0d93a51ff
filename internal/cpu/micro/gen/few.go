package main

const (
	addressSize = 8
	cacheLine   = 64
)

// strip is some vectors' worth of a row's elements. If it is unzipped, each two hold the even and the odd elements.
type strip struct {
	kernel
	t        Type
	unzipped Alternator
}

func (k kernel) strip(t Type, mayUnzip bool) strip {
	s := strip{kernel: k, t: t}
	if mayUnzip && t == bfloat16Type {
		s.unzipped, _ = k.Machine.(Alternator)
	}
	return s
}

func (s strip) load(start Mem, v int) Vec {
	if s.unzipped != nil {
		return s.unzipped.LoadAlternate(start.At(v/2*s.bytes), v%2)
	}
	return s.Load(s.t, start.At(v*s.lanes()*s.t.Size))
}

// dot fills one vector of Weights at a time. Each of its lanes starts as a whole vector of partial sums.
func (k kernel) dot(t Type, rows int) {
	entry, weights, count := k.Integer(0), k.Argument("Weights"), k.Argument("Count")
	listed := func(table string, j int) Reg { return k.Fetch(k.Argument(table).Plus(entry, 1).At(j * addressSize)) }
	stride := k.Times(k.Argument("Columns"), k.real.Size)

	// products returns sums[j·rows + r] for the table's next keys.
	products := func(keys int) []Vec {
		sums := k.zeros(1, keys*rows)[0]
		key := each(keys, func(j int) Reg { return listed("Table", j) })
		dense, column := k.cursor(k.Argument("Dense"), stride, rows), k.Integer(0)
		k.Cover(k.Argument("Columns"), k.lanes(), halvings(k.real.Size/t.Size), func(vectors int) {
			for j := range keys {
				k.Prefetch(listed("Ahead", j).Plus(column, 1))
			}
			// With more rows, unzipping them costs as much as it saves.
			s := k.strip(t, vectors == 2 && rows == 1)
			query := func(r, v int) Vec { return k.Load(k.real, dense.row(r).At(v*k.bytes)) }
			if s.unzipped != nil {
				even, odd := s.unzipped.Unzip(query(0, 0), query(0, 1))
				query = func(_, v int) Vec { return []Vec{even, odd}[v] }
			}
			for v := range vectors {
				loaded := each(keys, func(j int) Vec { return s.load(key[j].Plus(column, 1), v) })
				for r := range rows {
					q := query(r, v)
					for j := range keys {
						k.Accumulate(sums[j*rows+r], loaded[j], q)
					}
				}
			}
			dense.advance(k, vectors*k.bytes)
			k.Advance(column, vectors*k.lanes()*t.Size)
		})
		k.Advance(entry, keys*addressSize)
		return sums
	}

	keys := k.lanes() / rows
	together := min(keys, 4)
	k.While(count, keys, func() {
		parts := each(keys/together, func(int) Vec { return k.fold(products(together), 1) })
		k.Store(k.real, weights.At(0), k.fold(parts, together*rows))
		k.Advance(weights, k.bytes)
	})
}

// fold adds across lanes. Each of n vectors holds partial sums of span quantities, repeating along its lanes,
// and so does the result of n·span quantities.
func (k kernel) fold(vectors []Vec, span int) Vec {
	if len(vectors) == 1 {
		return vectors[0]
	}
	return k.fold(each(len(vectors)/2, func(i int) Vec { return k.Add(k.Exchange(vectors[2*i], vectors[2*i+1], span)) }), 2*span)
}

// mix passes over the table once for each strip of columns whose sums fit the registers.
func (k kernel) mix(t Type, rows int) {
	dense, columns, column := k.Argument("Dense"), k.Argument("Columns"), k.Integer(0)
	stride, size := k.Times(columns, k.real.Size), k.lanes()*t.Size

	// Prefetching keeps pace with the strips, but goes row by row, as memory likes it.
	ahead, left := k.Argument("Ahead"), k.Argument("Columns")
	next := k.Fetch(ahead.At(0))
	prefetch := func(vectors int) {
		for offset := 0; offset < vectors*size; offset += cacheLine {
			k.Prefetch(next.At(offset))
		}
		k.Advance(next, vectors*size)
		k.Advance(left, -vectors*k.lanes())
		within := k.newLabel("within")
		k.Branch(left, atLeast, 1, within)
		k.Advance(ahead, addressSize)
		k.Point(next, k.Fetch(ahead.At(0)).At(0))
		k.Point(left, k.Argument("Columns").At(0))
		k.define(within)
	}

	k.Cover(columns, k.lanes(), halvings(min(k.registers/2/rows, 8)), func(vectors int) {
		sums, table, weights := k.zeros(rows, vectors), k.Argument("Table"), k.Argument("Weights")
		s := k.strip(t, vectors > 1)
		k.Repeat(k.Argument("Count"), func() {
			row := k.Address(k.Fetch(table.At(0)).Plus(column, 1))
			prefetch(vectors)
			k.outerProduct(sums,
				func(r int) Vec { return k.Multiplier(weights.At(r * k.real.Size)) },
				func(v int) Vec { return s.load(row.At(0), v) })
			k.Advance(table, addressSize)
			k.Advance(weights, rows*k.real.Size)
		})

		out, rescales := k.cursor(dense, stride, rows), k.Argument("Rescale")
		for r := range rows {
			for v := 0; s.unzipped != nil && v < vectors; v += 2 {
				sums[r][v], sums[r][v+1] = s.unzipped.Zip(sums[r][v], sums[r][v+1])
			}
			rescale := k.Broadcast(rescales.At(r * k.real.Size))
			for v, sum := range sums[r] {
				k.Accumulate(sum, k.Load(k.real, out.row(r).At(v*k.bytes)), rescale)
				k.Store(k.real, out.row(r).At(v*k.bytes), sum)
			}
		}
		k.Advance(dense, vectors*k.bytes)
		k.Advance(column, vectors*size)
	})
}

// outerProduct adds weight(r)·vector(v) to sums[r][v]. Only the shorter side is held in registers.
func (k kernel) outerProduct(sums [][]Vec, weight, vector func(int) Vec) {
	if len(sums) < len(sums[0]) {
		weights := each(len(sums), weight)
		for v := range sums[0] {
			loaded := vector(v)
			for r := range sums {
				k.Accumulate(sums[r][v], loaded, weights[r])
			}
		}
		return
	}
	vectors := each(len(sums[0]), vector)
	for r := range sums {
		loaded := weight(r)
		for v := range vectors {
			k.Accumulate(sums[r][v], vectors[v], loaded)
		}
	}
}
