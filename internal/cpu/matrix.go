package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// matrix is two axes of a tensor, or of scratch memory. Its strides are in bytes.
type matrix struct {
	start        unsafe.Pointer
	stride, step int // between rows, and within one
	dtype        tensor.DType
}

// matrixAt is the last two axes of a view with four, from row [a, b, c] on.
func matrixAt(v *tensor.View, a, b, c int) matrix {
	size := v.DType.Size()
	offset := v.Offset + (a*v.Strides[0]+b*v.Strides[1]+c*v.Strides[2])*size
	return matrix{unsafe.Add(v.Buffer.Host, offset), v.Strides[2] * size, v.Strides[3] * size, v.DType}
}

// dense describes rows of T that start a given number of elements apart.
func dense[T micro.Real](start *T, stride int) matrix {
	size, dtype := sizeOf[T](), tensor.Float32
	if size == 8 {
		dtype = tensor.Float64
	}
	return matrix{unsafe.Pointer(start), stride * size, size, dtype}
}

// from is the part of the matrix that starts at an element.
func (m matrix) from(row, column int) matrix {
	m.start = unsafe.Add(m.start, row*m.stride+column*m.step)
	return m
}

// gapless reports whether the elements of a row are neighbours.
func (m matrix) gapless() bool { return m.step == m.dtype.Size() }

// unbroken reports whether the rows, too, follow each other without gaps.
func (m matrix) unbroken(columns int) bool { return m.gapless() && m.stride == columns*m.step }

// overrunnable counts the first rows whose elements can be taken to a greater length without passing the last row's end.
func (m matrix) overrunnable(rows, columns, length int) int {
	if m.stride <= 0 {
		return 0
	}
	return max(rows-ceilDiv((length-columns)*m.step, m.stride), 0)
}

// listRows fills a table with the addresses of rows from an element on, which may lie outside the matrix.
func listRows(table []uintptr, m matrix, row, column int) {
	address, stride := uintptr(m.start)+uintptr(row*m.stride+column*m.step), uintptr(m.stride)
	for ; len(table) > 4; table = table[4:] { // decoding spends up to a tenth of its time here
		table[0], table[1], table[2], table[3] = address, address+stride, address+2*stride, address+3*stride
		address += 4 * stride
	}
	for i := range table {
		table[i] = address
		address += stride
	}
}

// move copies elements as they are.
func move(dst, src matrix, rows, columns int) {
	switch size := src.dtype.Size(); {
	case dst.step == size && src.step == size:
		for i := range rows {
			copy(unsafe.Slice((*byte)(dst.from(i, 0).start), columns*size), unsafe.Slice((*byte)(src.from(i, 0).start), columns*size))
		}
	case size == 1:
		moveEach[uint8](dst, src, rows, columns)
	case size == 2:
		moveEach[uint16](dst, src, rows, columns)
	case size == 4:
		moveEach[uint32](dst, src, rows, columns)
	default:
		moveEach[uint64](dst, src, rows, columns)
	}
}

func moveEach[E any](dst, src matrix, rows, columns int) {
	for i := range rows {
		to, from := dst.from(i, 0).start, src.from(i, 0).start
		for j := range columns {
			*(*E)(unsafe.Add(to, j*dst.step)) = *(*E)(unsafe.Add(from, j*src.step))
		}
	}
}

// widen converts src into gapless rows of the set's precision.
func widen(set *micro.Set, dst, src matrix, rows, columns int) {
	if src.gapless() {
		if columns < set.Lanes && src.unbroken(columns) && dst.unbroken(columns) {
			rows, columns = 1, rows*columns
		}
		set.For(columns).Widen[src.dtype](micro.Convert{
			Dst: dst.start, Src: src.start, DstStride: dst.stride, SrcStride: src.stride, Rows: rows, Columns: columns,
		})
		return
	}
	if src.dtype == dst.dtype {
		move(dst, src, rows, columns)
		return
	}
	inPieces(src.dtype, rows, columns, func(piece matrix, row, column, rows, columns int) {
		move(piece, src.from(row, column), rows, columns)
		widen(set, dst.from(row, column), piece, rows, columns)
	})
}

// narrow multiplies gapless rows of the set's precision by a column of factors, and rounds them into dst.
func narrow(set *micro.Set, dst, src, factors matrix, rows, columns int) {
	if dst.gapless() {
		// Rows shorter than a vector are written as whole ones, whose excess the next rows overwrite.
		if short := set.Narrowest(); columns < short.Lanes && short.Narrower != nil && rows > 2 && dst.unbroken(columns) {
			if done := min(dst.overrunnable(rows, columns, short.Lanes), src.overrunnable(rows, columns, short.Lanes)); done > 0 {
				narrow(short, dst, src, factors, done, short.Lanes)
				dst, src, factors, rows = dst.from(done, 0), src.from(done, 0), factors.from(done, 0), rows-done
			}
		}
		set.For(columns).Narrow[dst.dtype](micro.Convert{
			Dst: dst.start, Src: src.start, Factors: factors.start,
			DstStride: dst.stride, SrcStride: src.stride, FactorStride: factors.stride, Rows: rows, Columns: columns,
		})
		return
	}
	inPieces(dst.dtype, rows, columns, func(piece matrix, row, column, rows, columns int) {
		narrow(set, piece, src.from(row, column), factors.from(row, 0), rows, columns)
		move(dst.from(row, column), piece, rows, columns)
	})
}

const pieceRows, pieceColumns = 16, 64

var pieces recycler[[pieceRows * pieceColumns]uint64]

// inPieces covers a matrix with small pieces, and lends gapless memory of a given type for each.
func inPieces(dtype tensor.DType, rows, columns int, visit func(piece matrix, row, column, rows, columns int)) {
	memory := pieces.get()
	defer pieces.put(memory)
	piece := matrix{unsafe.Pointer(memory), pieceColumns * dtype.Size(), dtype.Size(), dtype}
	for row := 0; row < rows; row += pieceRows {
		for column := 0; column < columns; column += pieceColumns {
			visit(piece, row, column, min(pieceRows, rows-row), min(pieceColumns, columns-column))
		}
	}
}

// transpose takes gapless rows of the set's precision, in whole vectors both ways.
func transpose(set *micro.Set, dst, src matrix, rows, columns int) {
	set.Transpose(micro.Convert{Dst: dst.start, Src: src.start, DstStride: dst.stride, SrcStride: src.stride, Rows: rows, Columns: columns})
}
