package starpu

import (
	"cmp"
	"errors"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

// Visitor is lent one contiguous tile in CPU memory, and the index of its first element. It must not call the cluster,
// nor keep the tile.
type Visitor func(origin []int, tile flashcore.Tensor) error

// Fill has each rank write all of the tiles that it owns.
func (t *Tensor) Fill(write Visitor) error {
	return t.access("Fill", engine.Write, nil, func() error { return t.fill(write) })
}

// Load has each rank copy the tiles that it owns from a tensor of the whole shape, converting between floating types.
// No other element is touched, so of a mapped file a rank reads only its own part.
func (t *Tensor) Load(whole flashcore.Tensor) error {
	err := whole.Err()
	if err == nil && !slices.Equal(whole.Shape(), t.shape) {
		err = fault.Invalid("the source has shape %v; that of the tiled tensor, %v, is needed", whole.Shape(), t.shape)
	}
	return t.access("Load", engine.Write, err, func() error { return t.load(whole) })
}

// Visit has each rank read the tiles that it owns, once all tasks have ended. It returns their error as Wait does.
func (t *Tensor) Visit(read Visitor) error {
	return t.access("Visit", engine.Read, nil, func() error { return t.cluster.agree(t.eachOwn(engine.Read, read)) })
}

// Gather is Visit with every tile read on rank 0, one at a time and in row-major order.
func (t *Tensor) Gather(read Visitor) error {
	c := t.cluster
	return t.access("Gather", engine.Read, nil, func() (err error) {
		for index := 0; index < t.tiles && err == nil; index++ {
			tile := t.at(index)
			if c.Rank() == 0 || c.Rank() == tile.owner() {
				tile.data().Bring(0)
				if c.Rank() == 0 {
					err = tile.lend(engine.Read, read)
				}
				tile.data().Forget()
			}
			err = c.agree(err) // which also keeps the senders from running ahead
		}
		return err
	})
}

// access runs a call that lends tiles to the program, and leaves the workers as it found them.
func (t *Tensor) access(name string, mode engine.Mode, err error, call func() error) error {
	c := t.cluster
	return c.locked(func() error {
		err = c.agree(cmp.Or(checkArguments(argument{"the tensor", t, mode, false}), err), name, t)
		if err == nil && mode == engine.Read {
			err = c.drain()
		}
		if err != nil {
			return err
		}
		defer c.wakeBriefly()()
		return call()
	})
}

// wakeBriefly wakes the workers if they are needed to move tiles, until the function that it returns is called.
func (c *Cluster) wakeBriefly() (undo func()) {
	if c.awake || c.openCLWorkers == 0 {
		return func() {}
	}
	engine.Resume()
	return engine.Pause
}

func (t *Tensor) fill(write Visitor) error {
	err := t.cluster.agree(t.eachOwn(engine.Write, write))
	t.written = err == nil
	return err
}

func (t *Tensor) load(whole flashcore.Tensor) error {
	return t.fill(func(origin []int, tile flashcore.Tensor) error {
		return flashcore.Copy(tile, partAt(whole, origin, tile), flashcore.CopyOptions{})
	})
}

func partAt(whole flashcore.Tensor, origin []int, tile flashcore.Tensor) flashcore.Tensor {
	for axis, first := range origin {
		whole = whole.Slice(axis, first, first+tile.Dim(axis))
	}
	return whole
}

func (t *Tensor) eachOwn(mode engine.Mode, visit Visitor) error {
	for index, owner := range t.owners {
		if owner == t.cluster.Rank() || owner == engine.EveryRank {
			if err := t.at(index).lend(mode, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tile) lend(mode engine.Mode, visit Visitor) error {
	origin, shape := t.of.box(t.index)
	return t.data().Use(mode, func(address uintptr) error {
		view := flashcore.CPU.Foreign(address, t.of.dtype, shape, nil)
		return errors.Join(visit(origin, view), view.Close())
	})
}
