package starpu

import (
	"fmt"
	"hash/crc32"
	"slices"
	"unsafe"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

// Tensor is cut into tiles, each of which one rank owns and StarPU moves to wherever a task needs it.
type Tensor struct {
	grid
	cluster *Cluster
	dtype   flashcore.DType
	owners  []int
	// data has the tiles that this rank has met. Their tags count up from firstTag.
	data            []engine.Data
	firstTag        int64
	written, closed bool
}

// New makes a tensor, which must be written before it is read. It lasts until it, or the cluster, is closed.
func (c *Cluster) New(dtype flashcore.DType, shape []int, layout Layout) (t *Tensor, err error) {
	err = c.locked(func() error {
		g, owners, err := c.cut(dtype, shape, layout)
		ownerBytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(owners))), len(owners)*int(unsafe.Sizeof(0)))
		if err = c.agree(err, "New", dtype, shape, g.tile, crc32.ChecksumIEEE(ownerBytes)); err == nil {
			t = c.newTensor(dtype, g, owners)
		}
		return err
	})
	return t, err
}

func (c *Cluster) cut(dtype flashcore.DType, shape []int, layout Layout) (g grid, owners []int, err error) {
	if _, err = tensor.Layout(dtype, shape...); err == nil {
		g, err = newGrid(shape, layout.Tile, max(dtype.Size(), 4))
	}
	if err != nil {
		return g, nil, err
	}
	owners = make([]int, g.tiles)
	var own int64
	for index := range owners {
		origin, extent := g.box(index)
		if owners[index] = g.usualOwner(index, c.Ranks()); layout.Owner != nil {
			owners[index] = layout.Owner(slices.Clone(origin))
		}
		if owners[index] < 0 || owners[index] >= c.Ranks() {
			return g, nil, fault.Invalid("the owner of the tile at %v is %d; a rank from 0 to %d is needed", origin, owners[index], c.Ranks()-1)
		}
		if owners[index] == c.Rank() {
			own += int64(volume(extent) * dtype.Size())
		}
	}
	if memory := int64(flashcore.CPU.Info().Memory); memory > 0 && own > memory {
		return g, nil, fault.New(fault.ErrOutOfMemory, "this rank's tiles of %v take %d bytes, but its machine has %d", shape, own, memory)
	}
	return g, owners, nil
}

func volume(shape []int) int {
	elements := 1
	for _, length := range shape {
		elements *= length
	}
	return elements
}

func (c *Cluster) newTensor(dtype flashcore.DType, g grid, owners []int) *Tensor {
	t := &Tensor{grid: g, cluster: c, dtype: dtype, owners: owners, data: make([]engine.Data, g.tiles), firstTag: c.nextTag}
	c.nextTag += int64(g.tiles)
	c.tensors[t] = struct{}{}
	return t
}

// single makes a tensor of one tile.
func (c *Cluster) single(dtype flashcore.DType, shape []int, owner int) (*Tensor, error) {
	g, err := newGrid(shape, slices.Repeat([]int{MaxTileBytes}, len(shape)), dtype.Size())
	if err != nil {
		return nil, err
	}
	return c.newTensor(dtype, g, []int{owner}), nil
}

// Like makes a tensor whose rows are tiled and owned as those of t are, with the given axes in place of its last.
// From q, Like(dtype, Dv) makes attention's out, Like(Float32) its lse and Like(Float32, 2) its saved statistics.
func (t *Tensor) Like(dtype flashcore.DType, last ...int) (*Tensor, error) {
	rows := max(len(t.shape)-1, 0)
	tile := slices.Concat(t.tile[:rows], slices.Repeat([]int{MaxTileBytes}, len(last)))
	return t.cluster.New(dtype, slices.Concat(t.shape[:rows], last), Layout{tile, func(origin []int) int {
		return t.owners[t.holding(origin[:rows]...)]
	}})
}

// DType is the element type.
func (t *Tensor) DType() flashcore.DType { return t.dtype }

// Shape is a copy of the axes' lengths.
func (t *Tensor) Shape() []int { return slices.Clone(t.shape) }

// Tile is a copy of the shape of a whole tile.
func (t *Tensor) Tile() []int { return slices.Clone(t.tile) }

// String gives the type, shape and tile.
func (t *Tensor) String() string {
	if t == nil {
		return "none"
	}
	return fmt.Sprintf("%v %v in tiles of %v (tag %d)", t.dtype, t.shape, t.tile, t.firstTag)
}

// Close frees the tiles once the tasks that use them have ended. Closing twice does nothing.
func (t *Tensor) Close() error {
	t.cluster.turn.Lock()
	defer t.cluster.turn.Unlock()
	t.free()
	return nil
}

func (t *Tensor) free() {
	if t == nil || t.closed {
		return
	}
	for _, data := range t.data {
		if data != (engine.Data{}) {
			data.Unregister()
		}
	}
	t.closed, t.data = true, nil
	delete(t.cluster.tensors, t)
}

// tile is one tile of a tensor. One of a nil tensor stands for an option that is not given.
type tile struct {
	of    *Tensor
	index int
}

func (t *Tensor) at(index int) tile { return tile{t, index} }

func (t tile) owner() int { return t.of.owners[t.index] }

func (t tile) shape() []int {
	_, shape := t.of.box(t.index)
	return shape
}

func (t tile) bytes() int { return volume(t.shape()) * t.of.dtype.Size() }

// data registers the tile on first use, since a rank meets only some of them.
func (t tile) data() engine.Data {
	data := &t.of.data[t.index]
	if *data == (engine.Data{}) {
		*data = engine.Register(t.bytes(), t.of.firstTag+int64(t.index), t.owner())
	}
	return *data
}
