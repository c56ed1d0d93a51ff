package tile

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Factor is either side of a matrix product, in shared memory. Its lines are the rows of the left side or the
// columns of the right, and the product sums along them. Each row in memory is a line, unless the factor is Turned.
type Factor struct {
	Shared
	DType  tensor.DType
	Turned bool
	// First is the first line to multiply: a multiple of as many as are multiplied.
	First ptx.Value

	slices int
}

func (f Factor) depth() int {
	if f.Turned {
		return f.Rows / max(f.slices, 1)
	}
	return f.RowBytes / f.DType.Size() / max(f.slices, 1)
}

// Slice is one of count equal parts of the depth, each a whole number of chunks.
func (f Factor) Slice(index ptx.Value, count int) Factor {
	f.slices = count
	f.Base = index.MulAdd(f.Offset(f.place(0, f.depth())), f.Base)
	return f
}

// part is the matrix from the first line on, or from its chunk, with the bytes that are then left to skip.
func (f Factor) part() (s Shared, column ptx.Value) {
	if !f.Turned {
		return f.FromRow(f.First), f.Base.Kernel().Var(ptx.S32, 0)
	}
	bytes := f.First.Mul(f.DType.Size())
	return Shared{f.Layout, bytes.Div(f.ChunkWidth()).MulAdd(f.ChunkBytes(), f.Base)}, bytes.Rem(f.ChunkWidth())
}

// place turns a line and a depth into a row and a byte of it.
func (f Factor) place(line, depth int) (row, column int) {
	if f.Turned {
		line, depth = depth, line
	}
	return line, depth * f.DType.Size()
}

// reader returns the addresses of elements, counted from the thread's own line and depth.
func (f Factor) reader(line, depth ptx.Value) func(line, depth int) ptx.Address {
	if f.Turned {
		line, depth = depth, line
	}
	s, column := f.part()
	from := s.cursor(line, depth.MulAdd(f.DType.Size(), column))
	return func(line, depth int) ptx.Address { return from.at(f.place(line, depth)) }
}

// StartProduct has a warpgroup start to add a·b to dst, or to set dst to it, with wgmma. AwaitProducts ends it.
func StartProduct(dst Tile, a, b Factor, add bool) {
	k := dst.kernel()
	opcode := fmt.Sprintf("wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%[2]s", dst.Columns(), ptx.HalfName(a.DType))
	var sum []ptx.Value
	for n := range dst.Columns() / 8 {
		sum = append(sum, dst.fragment(0, n)...)
	}
	bit := map[bool]int{true: 1}
	left, _ := a.part()
	right, _ := b.part()
	k.Emit("wgmma.fence.sync.aligned")
	for depth := 0; depth < a.depth(); depth += halfStep {
		k.Emit(opcode, sum, left.descriptor(a.place(0, depth)), right.descriptor(b.place(0, depth)),
			bit[add || depth > 0], 1, 1, bit[a.Turned], bit[b.Turned])
	}
	k.Emit("wgmma.commit_group.sync.aligned")
}

// AwaitProducts waits until at most the given number of the latest products are running.
func AwaitProducts(k *ptx.Kernel, running int) { warpgroupEngine{halfEngine{k: k}}.Await(running) }

// AddProduct has a warp add a·b to dst with mma.sync. If one side is float32, the other may have half precision.
func AddProduct(dst Tile, a, b Factor) {
	if a.DType.Size() > 2 || b.DType.Size() > 2 {
		addWideProduct(dst, a, b)
		return
	}
	left, right := a.blocks(false), b.blocks(true)
	for depth := 0; depth < a.depth(); depth += halfStep {
		var operand Operand
		for m := range len(dst) / 2 {
			operand.fragments = append(operand.fragments, [][]ptx.Value{left(16*m, depth)})
		}
		halfEngine{dst.kernel(), a.DType}.accumulate(dst, operand, 1, func(_, column int) []ptx.Value { return right(column, depth) })
	}
}

// blocks returns a loader of 16×16 blocks, whose quarters go along the lines first or else along the depth.
func (f Factor) blocks(depthFirst bool) func(line, depth int) []ptx.Value {
	lane := f.Base.Kernel().Lane()
	line, depth := lane.And(8), lane.And(16).Shr(1)
	if depthFirst {
		line, depth = depth, line
	}
	transposed := ""
	if f.Turned {
		depth, transposed = depth.Add(lane.And(7)), ".trans"
	} else {
		line = line.Add(lane.And(7))
	}
	at := f.reader(line, depth)
	return func(line, depth int) []ptx.Value { return loadMatrices(at(line, depth), transposed) }
}

// StoreHalves rounds a tile into a matrix of its size.
func (t Tile) StoreHalves(to Shared, dtype tensor.DType) {
	k, at := t.kernel(), blockCursor(to)
	for m, steps := range (halfEngine{k, dtype}).Round(t, Operand{}).fragments {
		for step, block := range steps {
			k.Emit("stmatrix.sync.aligned.m8n8.x4.shared.b16", at.at(16*m, step*halfStepBytes), block)
		}
	}
}

// LoadColumnOfHalves gives each lane a column, from a multiple of 32 on.
func (s Shared) LoadColumnOfHalves(first int) []ptx.Value {
	k := s.Base.Kernel()
	from, column := s.cursor(k.Var(ptx.S32, 0), k.Lane().Shl(1)), make([]ptx.Value, s.Rows)
	for row := range column {
		column[row] = from.at(row, 2*first).Load(ptx.Shared, ptx.B16)
	}
	return column
}
