package tile

import "github.com/flashcore-go/flashcore/internal/cuda/ptx"

// Shared is a matrix in shared memory.
type Shared struct {
	Layout
	Base ptx.Value
}

// Stage is one of several such matrices that lie one after another.
func (s Shared) Stage(index ptx.Value) Shared {
	return Shared{s.Layout, index.MulAdd(s.Bytes(), s.Base)}
}

// FromRow is the part of the matrix that starts at a multiple of eight rows.
func (s Shared) FromRow(row ptx.Value) Shared {
	return Shared{s.Layout, row.MulAdd(s.ChunkWidth(), s.Base)}
}

// cursor is a thread's own place in a matrix, from which it reaches others by constant steps.
type cursor struct {
	Layout
	address ptx.Value
}

// cursor starts at a byte of the first chunk.
func (s Shared) cursor(row, column ptx.Value) cursor {
	plain := row.MulAdd(s.ChunkWidth(), column)
	return cursor{s.Layout, plain.Xor(plain.Shr(3).And(s.swizzleMask())).Add(s.Base)}
}

// at steps by rows and bytes. Within eight rows and within a chunk, a step flips bits of the cursor's own place.
func (c cursor) at(rows, bytes int) ptx.Address {
	within := bytes % c.ChunkWidth()
	return c.address.Xor(c.Offset(rows%8, within)).At(c.Offset(rows&^7, bytes-within))
}

// CopyRows starts an asynchronous copy of every row, shared out among the first threads of the block. source gives
// a row's address and whether it exists. Rows that do not, and bytes past width, become zero.
func (s Shared) CopyRows(threads int, width ptx.Value, source func(row ptx.Value) (address, exists ptx.Value)) {
	k := s.Base.Kernel()
	units := s.ChunkWidth() / 16
	thread := k.Thread()
	first, column, step := thread.Div(units), thread.Rem(units).Shl(4), threads/units
	to := s.cursor(first, column)

	// All the addresses come first, since finding one may take a load.
	var addresses, exist []ptx.Value
	for row := 0; row < s.Rows; row += step {
		address, exists := source(first.Add(row))
		addresses, exist = append(addresses, address.Add(column.To(ptx.S64))), append(exist, exists)
	}
	for i, address := range addresses {
		row := i * step
		for bytes := 0; bytes < s.RowBytes; bytes += s.ChunkWidth() {
			absent := exist[i].And(column.Add(bytes).Lt(width)).Not()
			emit := func() { k.Emit("cp.async.cg.shared.global", to.at(row, bytes), address.At(bytes), 16, absent) }
			if row+step <= s.Rows {
				emit()
			} else {
				k.When(first.Lt(s.Rows-row), emit)
			}
		}
	}
}

// CopyBytes is CopyRows for one plain run of memory, of at most 16 bytes for each thread.
func CopyBytes(to ptx.Address, from ptx.Value, bytes int) {
	k := from.Kernel()
	own := k.Thread().Shl(4)
	source := from.Add(own.To(ptx.S64)).At(0)
	k.When(own.Lt(bytes), func() { k.Emit("cp.async.cg.shared.global", to.Base.Add(own).At(to.Offset), source, 16) })
}

// PrefetchRows asks the second-level cache for what CopyRows would copy. It reads no value, so the rows may yet change.
func (s Shared) PrefetchRows(threads int, width ptx.Value, source func(row ptx.Value) (address, exists ptx.Value)) {
	k := s.Base.Kernel()
	for first := 0; first < s.Rows*s.Chunks(); first += threads {
		line := k.Thread().Add(first)
		row, column := line.Div(s.Chunks()), line.Rem(s.Chunks()).Mul(s.ChunkWidth())
		address, exists := source(row)
		at := address.Add(column.To(ptx.S64)).At(0)
		k.When(exists.And(row.Lt(s.Rows)).And(column.Lt(width)), func() { k.Emit("prefetch.global.L2", at) })
	}
}

// CommitCopies closes a group of the copies that CopyRows started.
func CommitCopies(k *ptx.Kernel) { k.Emit("cp.async.commit_group") }

// AwaitCopies waits until at most the given number of this thread's groups are pending.
func AwaitCopies(k *ptx.Kernel, pending int) { k.Emit("cp.async.wait_group", pending) }

// ZeroFromRow has one warp clear the matrix from a row on.
func (s Shared) ZeroFromRow(row ptx.Value) {
	k := s.Base.Kernel()
	zero := k.Var(ptx.U32, 0)
	k.Divergent().For(row.MulAdd(s.ChunkWidth(), k.Lane().Shl(4)), s.ChunkBytes(), 32*16, func(offset ptx.Value) {
		for chunk := range s.Chunks() {
			s.Base.Add(offset).At(chunk*s.ChunkBytes()).Store(ptx.Shared, zero, zero, zero, zero)
		}
	})
}

// FenceForAsync orders this thread's accesses to shared memory before those of wgmma and TMA after the next barrier.
func FenceForAsync(k *ptx.Kernel) { k.Emit("fence.proxy.async.shared::cta") }
