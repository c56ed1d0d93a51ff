package starpu

import (
	"errors"
	"unsafe"

	"github.com/flashcore-go/flashcore"
)

// What many tasks add to is kept in float32 or float64, and rounded once at the end.

var (
	clearing   = kind{"clear", true}
	converting = kind{"convert", true}
	adding     = kind{"add", false}
)

// sumsFor returns t if it has the type of sums, and otherwise a temporary that has, tiled and owned alike.
func (o *operation) sumsFor(t *Tensor) *Tensor {
	if t.dtype == t.dtype.Accumulator() {
		return t
	}
	return o.temporary(o.newTensor(t.dtype.Accumulator(), t.grid, t.owners), nil)
}

// elementwise runs a task where its first tile is.
func (o *operation) elementwise(k kind, run func(tiles []flashcore.Tensor) error, uses ...use) {
	o.submit(task{k, uses[0].owner(), float64(uses[0].bytes()), uses, run})
}

func (o *operation) clear(t tile) {
	o.elementwise(clearing, func(tiles []flashcore.Tensor) error {
		zero, err := tiles[0].Device().New(tiles[0].DType())
		if err != nil {
			return err
		}
		return errors.Join(copyAlone(tiles[0], zero), zero.Close())
	}, t.written())
}

func (o *operation) convert(dst, src tile) {
	o.elementwise(converting, func(tiles []flashcore.Tensor) error { return copyAlone(tiles[0], tiles[1]) }, dst.written(), src.read())
}

// convertAll copies between tensors that are tiled alike, unless they are one.
func (o *operation) convertAll(dst, src *Tensor) {
	for index := 0; dst != src && index < dst.tiles; index++ {
		o.convert(dst.at(index), src.at(index))
	}
}

func copyAlone(dst, src flashcore.Tensor) error {
	return flashcore.Copy(dst, src, flashcore.CopyOptions{Context: alone})
}

func (o *operation) add(sums, terms tile) {
	o.elementwise(adding, inPrecision(addTiles[float32], addTiles[float64]), sums.updated(), terms.read())
}

func addTiles[T float32 | float64](tiles []flashcore.Tensor) {
	sums := elements[T](tiles[0])
	for i, term := range elements[T](tiles[1]) {
		sums[i] += term
	}
}

// inPrecision runs the function that suits the type of the first tile.
func inPrecision(single, double func([]flashcore.Tensor)) func([]flashcore.Tensor) error {
	return func(tiles []flashcore.Tensor) error {
		if tiles[0].DType() == flashcore.Float64 {
			double(tiles)
		} else {
			single(tiles)
		}
		return nil
	}
}

// elements is the memory of a tile on a CPU worker.
func elements[T any](t flashcore.Tensor) []T {
	address := t.Address()
	return unsafe.Slice(*(**T)(unsafe.Pointer(&address)), t.Len())
}
