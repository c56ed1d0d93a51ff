package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
)

// CopyBaseline is the kernel name under which a RoPESpec copies x into out without turning it.
const CopyBaseline = "copy"

// String describes the problem on one line.
func (s RoPESpec) String() string {
	line := words{fmt.Sprintf("rope %v %d,%d,%d,%d", s.DType, s.B, s.H, s.S, s.D)}
	line.add(s.Hk != 0, "key_heads=%d", s.Hk)
	line.add(s.Offset != 0, "offset=%d", s.Offset)
	line.add(s.Dim != 0, "rotary_dim=%d", s.Dim)
	line.add(s.Base != 0, "base=%v", s.Base)
	if s.Scaling != nil {
		line = append(line, s.Scaling.Type)
	}
	line.add(s.Interleaved, "interleaved")
	line.add(s.Inverse, "inverse")
	line.add(s.InPlace, "in_place")
	line.add(s.Positions != 0, "positions=%v", s.Positions)
	line.add(s.Tables != 0, "tables=%v", s.Tables)
	line.add(s.Layouts != Layouts{}, "layouts=%+v", s.Layouts)
	return line.String()
}

// Cost counts three operations for each element that turns, and a read and a write of each that moves.
func (s RoPESpec) Cost() (operations, bytes float64) {
	rows, turned, moved := float64(s.B)*float64(s.H+s.Hk)*float64(s.S), cmp.Or(s.Dim, s.D), s.D
	if s.InPlace {
		moved = turned
	}
	return 3 * rows * float64(turned), 2 * rows * float64(moved*s.DType.Size())
}

// Draw is Build for a Problem.
func (s RoPESpec) Draw(seed uint64) Placer {
	s.Seed = seed
	data := s.Build()
	return func(device flashcore.Device, kernel string) Trial {
		if kernel == CopyBaseline {
			return copyTrial{data.Place(device, "")}
		}
		return data.Place(device, kernel)
	}
}

// Describe names the kernel family, if one is forced.
func (c *RoPECall) Describe() (flashcore.KernelInfo, error) {
	info := flashcore.KernelInfo{Family: cmp.Or(c.Options.Kernel, "rope"), Detail: "angles computed in the kernel"}
	if c.data.Cos.Present() {
		info.Detail = "angles from tables"
	}
	return info, nil
}

// Within is for a Trial.
func (c *RoPECall) Within(ctx context.Context) { c.Options.Context = ctx }

// StartOn is Start for a Trial.
func (c *RoPECall) StartOn(stream flashcore.Stream) error {
	c.Options.Stream = stream
	return c.Start()
}

type copyTrial struct{ *RoPECall }

func (copyTrial) Describe() (flashcore.KernelInfo, error) {
	return flashcore.KernelInfo{Family: CopyBaseline, Detail: "the same tensors, not turned"}, nil
}

func (c copyTrial) StartOn(stream flashcore.Stream) error {
	err := flashcore.Copy(c.Out, c.X, flashcore.CopyOptions{Stream: stream})
	if c.data.K.Present() {
		err = errors.Join(err, flashcore.Copy(c.KOut, c.K, flashcore.CopyOptions{Stream: stream}))
	}
	return err
}

func (c copyTrial) Check() (Accuracy, error) {
	if err := c.StartOn(nil); err != nil {
		return Accuracy{}, err
	}
	out, err := c.Fetch(c.data.Out)
	if err != nil {
		return Accuracy{}, err
	}
	var still reference.Rotation
	return c.data.Judge(out, func(i ...int) reference.Row { return still.Row(&c.data.X, i[0], i[1], i[2], 0) })
}
