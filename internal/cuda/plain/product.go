package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Both of attention's products are left·rightᵀ, a slice of 64 deep at a time, through shared memory.
// A warp owns four rows of the result, and a lane the columns lane and lane+32.
const (
	// TileQueries is the queries that a block takes.
	TileQueries = warps * rowsPerWarp
	// TileKeys is the keys that it takes at once, which is also the depth and width of every product.
	TileKeys = 32 * columnsPerLane

	rowsPerWarp    = 4
	columnsPerLane = 2
	keysPerWarp    = TileKeys / warps
)

// pitch is the distance between rows in shared memory. The padding spreads a column over the banks.
func pitch(t ptx.Type) int { return TileKeys*t.Size() + 16 }

// patch is a thread's share of a TileQueries×TileKeys matrix.
type patch [rowsPerWarp][columnsPerLane]ptx.Value

func newPatch(element func(r, c int) ptx.Value) (p patch) {
	for r := range p {
		for c := range p[r] {
			p[r][c] = element(r, c)
		}
	}
	return p
}

func (p patch) update(f func(x ptx.Value, r, c int) ptx.Value) {
	for r := range p {
		for c, x := range p[r] {
			x.Set(f(x, r, c))
		}
	}
}

// multiplier holds the operands' places in shared memory.
type multiplier struct {
	k          *ptx.Kernel
	dtype      tensor.DType
	t          ptx.Type
	warp, lane ptx.Value
	// left is the warp's first row, and right the block's.
	left, right ptx.Value
}

func newMultiplier(k *ptx.Kernel, dtype tensor.DType) multiplier {
	m := multiplier{k: k, dtype: dtype, t: ptx.Accumulator(dtype), warp: k.Thread().Shr(5).FromLane(0), lane: k.Lane()}
	m.left, m.right = m.warp.MulAdd(rowsPerWarp*pitch(m.t), k.Shared()), k.Shared().Add(TileQueries*pitch(m.t))
	return m
}

func (m *multiplier) zeros() patch {
	return newPatch(func(int, int) ptx.Value { return m.k.Var(m.t, 0) })
}

// fetch reads a slice of some rows of a tensor, as this lane's two columns of each. Lane i of rows holds the
// address of row i. Rows whose address is 0, and columns from width on, read as zero.
func (m *multiplier) fetch(from *kernels.Tensor, rows ptx.Value, count int, first, width ptx.Value) [][columnsPerLane]ptx.Value {
	var offsets, within [columnsPerLane]ptx.Value
	for c := range offsets {
		column := first.Add(m.lane).Add(32 * c)
		offsets[c], within[c] = step(m.k.Var(ptx.S64, 0), column, &from.Column), column.Lt(width)
	}
	values := make([][columnsPerLane]ptx.Value, count)
	for r := range values {
		row := rows.FromLane(r)
		for c := range values[r] {
			address, raw := row.Add(offsets[c]), m.k.Var(m.t, 0)
			if m.dtype.Size() == 2 {
				raw = m.k.Var(ptx.B16, 0)
			}
			m.k.When(row.Ne(0).And(within[c]), func() { address.At(0).LoadInto(ptx.Global, raw) })
			if values[r][c] = raw; raw.Type == ptx.B16 {
				values[r][c] = raw.Widen(m.dtype)
			}
		}
	}
	return values
}

// putRows writes fetched rows from an address in shared memory on.
func (m *multiplier) putRows(to ptx.Value, values [][columnsPerLane]ptx.Value) {
	to = m.lane.MulAdd(m.t.Size(), to)
	for r := range values {
		for c, x := range values[r] {
			to.At(r*pitch(m.t)+32*c*m.t.Size()).Store(ptx.Shared, x)
		}
	}
}

// putRight makes the warps' fetched rows the right operand's rows, or if transposed its columns.
func (m *multiplier) putRight(values [][columnsPerLane]ptx.Value, transposed bool) {
	if !transposed {
		m.putRows(m.warp.MulAdd(keysPerWarp*pitch(m.t), m.right), values)
		return
	}
	to := m.lane.MulAdd(pitch(m.t), m.warp.MulAdd(keysPerWarp*m.t.Size(), m.right))
	for c := range columnsPerLane {
		var column []ptx.Value
		for _, row := range values {
			column = append(column, row[c])
		}
		to.At(32*c*pitch(m.t)).Store(ptx.Shared, column...)
	}
}

// acrossWarps sums a value over the same lane of every warp, in order.
func (m *multiplier) acrossWarps(x ptx.Value) ptx.Value {
	m.k.Thread().MulAdd(m.t.Size(), m.k.Shared()).At(0).Store(ptx.Shared, x)
	m.k.SyncBlock()
	sum := m.k.Var(m.t, 0)
	for warp := range warps {
		sum = sum.Add(m.lane.MulAdd(m.t.Size(), m.k.Shared()).At(32*warp*m.t.Size()).Load(ptx.Shared, m.t))
	}
	m.k.SyncBlock()
	return sum
}

// multiply adds the product of what the block has put in shared memory, over the first depth elements, to sum.
// Each slice is summed from zero, which keeps long sums accurate.
func (m *multiplier) multiply(sum patch, depth ptx.Value) {
	const atOnce = 4
	m.k.SyncBlock()
	part, right := m.zeros(), m.lane.MulAdd(pitch(m.t), m.right)
	m.k.Uniform().For(m.k.Var(ptx.S32, 0), depth.Min(TileKeys).Mul(m.t.Size()), atOnce*m.t.Size(), func(offset ptx.Value) {
		var columns [columnsPerLane][]ptx.Value
		for c := range columns {
			columns[c] = right.Add(offset).At(32*c*pitch(m.t)).LoadVector(ptx.Shared, m.t, atOnce)
		}
		for r := range part {
			for i, x := range m.left.Add(offset).At(r*pitch(m.t)).LoadVector(ptx.Shared, m.t, atOnce) {
				for c, total := range part[r] {
					m.k.Emit("fma.rn."+m.t.String(), total, x, columns[c][i], total)
				}
			}
		}
	})
	sum.update(func(x ptx.Value, r, c int) ptx.Value { return x.Add(part[r][c]) })
	m.k.SyncBlock()
}
