package main

import (
	"encoding/binary"
	"fmt"
)

// The tile configuration belongs to a thread, and a goroutine may change threads anywhere but inside assembly.
// So each kernel configures the tiles itself, and releases them before it returns.

// tileRows is the rows in every tile. Each row is one vector.
const tileRows = 16

// Tiles 0 to 3 hold a square of sums, and two each hold A and B.
const (
	firstA = 4
	firstB = 6
)

// term is a product of one part of A and one of B. A bfloat16 has only the high part.
type term struct{ a, b int }

const (
	high = iota
	low
)

var wholeTerm = []term{{high, high}}

// describeTiles is the products of the micro.Pairs of AMX.
func describeTiles() *file {
	f := newFile(avx512Target, "amx")
	s := f.begin("Pairs", float32Type, fmt.Sprintf("Pairs{Grain: %d, PairedMatMul: avx512matmulTiles()}", tileRows))
	for n := range f.vectors {
		s.add("Product", func(k kernel) { amx{k}.scores(n+1, wholeTerm) }, "Scores", n)
		s.add("Product", func(k kernel) { amx{k}.values(n+1, wholeTerm) }, "Values", n)
	}
	s.add("Rounds", func(k kernel) { amx{k}.burn() }, "Burn")
	s.end()
	describeParts(f)
	return f
}

type amx struct{ kernel }

// vex emits an instruction of opcode map 0F38 on tiles. Fields that it does not use are 0.
func (m amx) vex(comment string, prefix, opcode, reg, rm, v int) {
	m.emit(func() string { return raw(comment, 0xc4, 0xe2, ^v&15<<3|prefix, opcode, 0xc0|reg<<3|rm) })
}

// vexMemory emits one with an address. For a tile's rows, the index is the stride.
func (m amx) vexMemory(name string, prefix, opcode, tile int, at Mem) {
	m.emit(func() string {
		const noIndex = 4
		base, index := at.Base.number, noIndex
		if at.Scale != 0 {
			index = at.Index.number
		}
		return raw(name+" "+m.x86().spell(at),
			0xc4, ^(index>>3<<6|base>>3<<5)&0xe0|2, 0x78|prefix, opcode, 0x84|tile<<3, index&7<<3|base&7,
			at.Offset, at.Offset>>8, at.Offset>>16, at.Offset>>24)
	}, at)
}

func (m amx) load(tile int, from Mem) {
	m.vexMemory(fmt.Sprintf("tileloadd tmm%d,", tile), prefixF2, 0x4b, tile, from)
}

func (m amx) store(tile int, to Mem) {
	m.vexMemory(fmt.Sprintf("tilestored tmm%d,", tile), prefixF3, 0x4b, tile, to)
}

func (m amx) zero(tile int) { m.vex(fmt.Sprint("tilezero tmm", tile), prefixF2, 0x49, tile, 0, 0) }

func (m amx) multiply(sum, a, b int) {
	m.vex(fmt.Sprintf("tdpbf16ps tmm%d, tmm%d, tmm%d", sum, a, b), prefixF3, 0x5c, sum, a, b)
}

// withTiles configures eight full tiles around the body.
func (m amx) withTiles(body func()) {
	const palette, widths, heights = 0, 16, 48
	config := make([]byte, 64)
	config[palette] = 1
	for tile := range 8 {
		binary.LittleEndian.PutUint16(config[widths+2*tile:], uint16(m.bytes))
		config[heights+tile] = tileRows
	}
	address := newReg()
	m.x86().op("LEAQ", fmt.Sprintf("%s+%d(SB)", m.constants.symbol, m.constants.place(config)), address)
	m.vexMemory("ldtilecfg", noPrefix, 0x49, 0, address.At(0))
	body()
	m.vex("tilerelease", noPrefix, 0x49, 0, 0, 0)
}

// product sets C to A·B, or adds that to it.
func (m amx) product(vectors int, terms []term, add bool) {
	parts := min(len(terms), 2)
	a, c := m.Argument("A"), m.Argument("C")
	aStride, bStride, cStride := m.Argument("AStride"), m.Argument("BStride"), m.Argument("CStride")
	under := func(start, stride Reg) Reg { return m.Address(m.Address(start.Plus(stride, 8)).Plus(stride, 8)) }
	// below is the starts of one or two tiles, one under the other.
	below := func(start, stride Reg, height int) []Reg {
		return each(height, func(i int) Reg {
			if i == 0 {
				return m.Copy(start)
			}
			return under(start, stride)
		})
	}
	square := func(height, first, width int) {
		sums := func(visit func(tile int, at Mem)) {
			for i, row := range below(c, cStride, height) {
				for v := range width {
					visit(2*i+v, row.Plus(cStride, 1).At((first+v)*m.bytes))
				}
			}
		}
		if add {
			sums(m.load)
		} else {
			sums(func(tile int, _ Mem) { m.zero(tile) })
		}
		rows, b := below(a, aStride, height), m.Argument("B")
		m.While(m.Argument("Depth"), tileRows, func() {
			bParts := each(parts, func(part int) Reg {
				if part == high {
					return b
				}
				return under(b, bStride)
			})
			for n, t := range terms {
				for i, row := range rows {
					if n == 0 || t.a != terms[n-1].a {
						m.load(firstA+i, row.Plus(aStride, 1).At(t.a*m.bytes))
					}
					for v := range width {
						if i == 0 && (n == 0 || t.b != terms[n-1].b) {
							m.load(firstB+v, bParts[t.b].Plus(bStride, 1).At((first+v)*m.bytes))
						}
						m.multiply(2*i+v, firstA+i, firstB+v)
					}
				}
			}
			for _, row := range rows {
				m.Advance(row, parts*m.bytes)
			}
			m.AdvanceBy(b, bStride, parts*tileRows)
		})
		sums(m.store)
	}
	prefetch := m.prefetcher()
	m.withTiles(func() {
		m.Cover(m.Argument("Rows"), tileRows, halvings(2), func(height int) {
			for first := 0; first < vectors; first += 2 {
				for range height {
					prefetch()
				}
				square(height, first, min(2, vectors-first))
			}
			m.AdvanceBy(a, aStride, height*tileRows)
			m.AdvanceBy(c, cStride, height*tileRows)
		})
	})
}

// rowsOfC visits each vector of C, given its column's vector of Lane, and returns those.
func (m amx) rowsOfC(vectors int, visit func(at Mem, lane Vec)) []Vec {
	lanes := each(vectors, func(v int) Vec { return m.Load(m.real, m.Argument("Lane").At(v*m.bytes)) })
	c, stride := m.Argument("C"), m.Argument("CStride")
	m.Repeat(m.Argument("Rows"), func() {
		for v, lane := range lanes {
			visit(c.At(v*m.bytes), lane)
		}
		m.AdvanceBy(c, stride, 1)
	})
	return lanes
}

func (m amx) scores(vectors int, terms []term) {
	m.product(vectors, terms, false)
	for v, peak := range m.rowsOfC(vectors, func(at Mem, peak Vec) { m.x86().op("VMAXPS", at, peak, peak) }) {
		m.Store(m.real, m.Argument("Lane").At(v*m.bytes), peak)
	}
}

func (m amx) values(vectors int, terms []term) {
	m.rowsOfC(vectors, func(at Mem, rescale Vec) { m.Store(m.real, at, m.Mul(m.Load(m.real, at), rescale)) })
	m.product(vectors, terms, true)
}

func (m amx) burn() {
	m.withTiles(func() {
		m.Repeat(m.Argument("Count"), func() {
			for i := range burnVectors {
				m.multiply(i%4, firstA+i%4/2, firstB+i%2)
			}
		})
	})
}
