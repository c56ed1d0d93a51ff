package cuda

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/plain"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Copy copies between views of one shape, and converts between floating types.
func (d *Device) Copy(call problem.Call, dst, src tensor.View) error {
	op, err := d.Begin(call, []problem.Argument{{Name: "dst", View: &dst, Role: problem.Output}, {Name: "src", View: &src}})
	if err != nil {
		return err
	}
	defer op.End()
	return d.copyWithin(op, dst, src)
}

// copyWithin is Copy as one step of an operation.
func (d *Device) copyWithin(op *gpu.Op, dst, src tensor.View) error {
	tensor.Simplify(&dst, &src)
	return d.copyRows(op, dst, src)
}

// copyRows is copyWithin into rows that may be longer, whose rest becomes zero.
func (d *Device) copyRows(op *gpu.Op, dst, src tensor.View) error {
	spec, unit := copySpec(&dst, &src)
	f, err := d.loadPlain(spec)
	var zeros uint64
	if err == nil && dst.Len() > src.Len() {
		zeros, err = op.Counters(plain.WidestBytes / 4)
	}
	if err != nil {
		return err
	}
	for _, v := range [...]*tensor.View{&dst, &src} {
		v.Shape[v.Rank-1] /= unit
		v.Strides[v.Rank-1] *= unit
	}
	return launchCopy(op, f, dst, src, zeros)
}

// zeroWithin clears a view as one step of an operation.
func (d *Device) zeroWithin(op *gpu.Op, dst tensor.View) (err error) {
	zeros := tensor.View{Buffer: &tensor.Buffer{Owner: d}, Shape: dst.Shape, Rank: dst.Rank, DType: dst.DType}
	if zeros.Buffer.Address, err = op.Counters(2); err != nil {
		return err
	}
	return d.copyWithin(op, dst, zeros)
}

// copySpec is the kernel that copies rows of src to rows of dst, and the elements that it takes at once.
func copySpec(dst, src *tensor.View) (spec plain.Spec, unit int) {
	if dst.DType != src.DType {
		unit = wideOrSingle(dst, src)
		return plain.Spec{Kind: plain.Convert, DType: dst.DType, From: src.DType, Width: uint8(unit)}, unit
	}
	size := dst.DType.Size()
	unit = widestUnit(plain.WidestBytes/size, dst, src)
	return plain.Spec{Kind: plain.Move, Width: uint8(unit * size)}, unit
}

// launchCopy copies views whose last axis counts the kernel's units, in halves if one launch cannot count them.
func launchCopy(op *gpu.Op, f *gpu.Function, dst, src tensor.View, zeros uint64) error {
	count := dst.Len()
	if count > plain.MaxCopies {
		axis := 0
		for dst.Shape[axis] == 1 {
			axis++
		}
		length := dst.Shape[axis]
		for _, half := range [...][2]int{{0, length / 2}, {length / 2, length}} {
			to, from := dst, src
			to.Narrow(axis, half[0], half[1])
			from.Narrow(axis, half[0], half[1])
			if err := launchCopy(op, f, to, from, zeros); err != nil {
				return err
			}
		}
		return nil
	}
	p := plain.CopyParams{Dst: dst.Address(), Src: src.Address(), Count: int32(count), Rank: dst.Rank, Zeros: zeros, Columns: int32(src.Shape[src.Rank-1])}
	for axis := range dst.Rank {
		a := &p.Axes[dst.Rank-1-axis]
		a.Dst, a.Src = int64(dst.Strides[axis]*dst.DType.Size()), int64(src.Strides[axis]*src.DType.Size())
		a.Length = ptx.NewDivisor(dst.Shape[axis])
	}
	return launchPlain(op, f, plain.Blocks(count, plain.CopiesPerBlock), &p)
}
