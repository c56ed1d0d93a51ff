package tile

import "github.com/flashcore-go/flashcore/internal/cuda/ptx"

// Tile is a warp's matrix in registers, in the layout that every tensor-core instruction gives its result.
// Tile[r][c] is this thread's element at row Row(r) and column Column(c); four neighbouring lanes share a row.
type Tile [][]ptx.Value

// New declares a tile, which holds nothing yet. Rows are a multiple of 16, and columns of 8.
func New(k *ptx.Kernel, t ptx.Type, rows, columns int) Tile {
	tile := make(Tile, rows/8)
	for r := range tile {
		tile[r] = k.Registers(t, columns/4)
	}
	return tile
}

// Row is the row of this thread's elements Tile[r].
func Row(k *ptx.Kernel, r int) ptx.Value { return k.Lane().Shr(2).Add(8 * r) }

// FirstColumn is the column of this thread's element 0. Element c is ColumnStep(c) further on.
func FirstColumn(k *ptx.Kernel) ptx.Value { return k.Thread().And(3).Shl(1) }

// ColumnStep is the distance from a thread's element 0 to its element c.
func ColumnStep(c int) int { return c/2*8 + c%2 }

// Columns is the tile's width.
func (t Tile) Columns() int { return 4 * len(t[0]) }

func (t Tile) kernel() *ptx.Kernel { return t[0][0].Kernel() }

// Fill sets every element.
func (t Tile) Fill(x any) {
	for _, row := range t {
		for _, element := range row {
			element.Set(x)
		}
	}
}

// Update replaces each element by a function of it.
func (t Tile) Update(f func(x ptx.Value, r, c int) ptx.Value) {
	for c := range t[0] {
		for r := range t {
			t[r][c].Set(f(t[r][c], r, c))
		}
	}
}

// Map is Update into new registers.
func (t Tile) Map(f func(x ptx.Value, r, c int) ptx.Value) Tile {
	result := New(t.kernel(), t[0][0].Type, 8*len(t), t.Columns())
	result.Update(func(_ ptx.Value, r, c int) ptx.Value { return f(t[r][c], r, c) })
	return result
}

// ScaleRows multiplies each row by its factor.
func (t Tile) ScaleRows(factors []ptx.Value) {
	t.Update(func(x ptx.Value, r, _ int) ptx.Value { return x.Mul(factors[r]) })
}

// Fold combines this thread's elements of a row, in a few independent chains.
func (t Tile) Fold(r int, combine func(ptx.Value, any) ptx.Value) ptx.Value {
	even, odd := t[r][0], t[r][1]
	for c := 2; c < len(t[r]); c += 2 {
		even, odd = combine(even, t[r][c]), combine(odd, t[r][c+1])
	}
	return combine(even, odd)
}

// AcrossRow combines a value over the four threads that share a row.
func AcrossRow(x ptx.Value, combine func(ptx.Value, any) ptx.Value) ptx.Value {
	return x.Across(4, combine)
}

// fragment is the 16×8 block (m, n), in the order that the instructions take it.
func (t Tile) fragment(m, n int) []ptx.Value {
	return []ptx.Value{t[2*m][2*n], t[2*m][2*n+1], t[2*m+1][2*n], t[2*m+1][2*n+1]}
}
