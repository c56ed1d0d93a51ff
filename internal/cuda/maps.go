package cuda

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/tile"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// mostMapStride is cuTensorMapEncodeTiled's limit.
	mostMapStride = 1<<40 - 1
	// boxRowMultiple keeps each box of a paged cache in whole rounds of the swizzle.
	boxRowMultiple = 8
)

// mappable reports whether TMA can fetch a problem's inputs.
func mappable(p *problem.Attention) bool {
	paged := p.BlockTable.Present()
	return mappableRows(&p.Q, false, p.Group() > 1) && mappableRows(&p.K, paged, false) && mappableRows(&p.V, paged, false) &&
		(!paged || p.PageSize%boxRowMultiple == 0)
}

// mappableRows is mappable for one tensor. An axis along which it repeats is left out of its map, which works unless
// a box or a bounds check needs it.
func mappableRows(v *tensor.View, needsBatch, needsHeads bool) bool {
	for axis, needed := range [...]bool{needsBatch, needsHeads, true} {
		if s := step(v, axis); s < 0 || s > mostMapStride || s == 0 && needed && v.Shape[axis] > 1 {
			return false
		}
	}
	return true
}

// boxKeys is the largest power of two that divides both a step and a page.
func boxKeys(step, pageSize int) int { return min(step&-step, pageSize&-pageSize) }

// setMaps fills the tensor maps and what goes with them.
func (pl *plan) setMaps(op *gpu.Op, a *kernels.Arguments, p *problem.Attention) error {
	keys := pl.Keys()
	if pl.Paged {
		keys = boxKeys(keys, p.PageSize)
		a.PageKeys = int32(keys)
	}
	err := setMap(op, &a.QMap, &a.QAxes, &p.Q, pl.QLayout(), pl.tileHeads, pl.tileQueries)
	if err == nil {
		err = setMap(op, &a.KMap, &a.KAxes, &p.K, pl.KLayout(), 1, keys)
	}
	if err == nil {
		err = setMap(op, &a.VMap, &a.VAxes, &p.V, pl.VLayout(), 1, keys)
	}
	return err
}

// setMap describes a view [batch, heads, rows, D] as [batch, rows, heads, D], which is the order of a tile's rows.
func setMap(op *gpu.Op, m *tile.TensorMap, axes *kernels.Axes, v *tensor.View, layout tile.Layout, boxHeads, boxRows int) error {
	size := v.DType.Size()
	spec := gpu.TensorMapSpec{
		Address: v.Address(), Rank: 4, ElementBytes: uint32(size), SwizzleBytes: uint32(layout.ChunkWidth()),
		Dims: [5]uint64{uint64(v.Shape[3]), 1, 1, 1}, Strides: [4]uint64{16, 16, 16},
		Box: [5]uint32{uint32(layout.ChunkWidth() / size), uint32(boxHeads), uint32(boxRows), 1},
	}
	for i, axis := range [...]int{1, 2, 0} {
		if s := step(v, axis); s != 0 {
			spec.Dims[i+1], spec.Strides[i] = uint64(v.Shape[axis]), uint64(s)
		}
	}
	*axes = kernels.Axes{Batch: kernels.Flag(step(v, 0) != 0), Head: kernels.Flag(step(v, 1) != 0)}
	return op.EncodeTensorMap((*[128]byte)(m), spec)
}
