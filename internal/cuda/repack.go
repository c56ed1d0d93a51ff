package cuda

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// repacked pairs a view that a kernel cannot use as it is with a stand-in in the workspace.
// The stand-in's rows are padded with zeros, up to a multiple of 16 bytes.
type repacked struct{ original, standIn tensor.View }

func needsNoPadding(v *tensor.View) bool { return v.Shape[3]*v.DType.Size()%16 == 0 }

// repack turns v into a view of the stand-in, which has no address until it is placed.
// Those of the first axes along which the view repeats are left out of it.
func repack(v *tensor.View, axes int) repacked {
	r := repacked{original: *v}
	for axis := range axes {
		if v.Strides[axis] == 0 {
			r.original.Narrow(axis, 0, 1)
		}
	}
	size, unit := v.Shape[3], 16/v.DType.Size()
	padded := ceilDiv(size, unit) * unit
	r.standIn, _ = tensor.Layout(v.DType, r.original.Shape[0], r.original.Shape[1], r.original.Shape[2], padded)
	r.standIn.Buffer = &tensor.Buffer{Owner: v.Buffer.Owner, Bytes: r.standIn.Len() * v.DType.Size()}
	shape := v.Shape
	*v = r.standIn
	v.Broadcast(shape[0], shape[1], shape[2], padded)
	return r
}

// place gives the stand-in its memory.
func (r *repacked) place(op *gpu.Op) (err error) {
	r.standIn.Buffer.Address, err = op.Workspace(r.standIn.Buffer.Bytes)
	return err
}

// repacking is the stand-ins of one operation.
type repacking struct{ inputs, outputs []repacked }

func (r *repacking) repackUnless(usable func(*tensor.View) bool, axes int, inputs, outputs []*tensor.View) {
	for i, views := range [...][]*tensor.View{inputs, outputs} {
		list := [...]*[]repacked{&r.inputs, &r.outputs}[i]
		for _, v := range views {
			if !usable(v) {
				*list = append(*list, repack(v, axes))
			}
		}
	}
}

// around queues work between the copies to and from the stand-ins.
func (r *repacking) around(d *Device, op *gpu.Op, work func() error) (err error) {
	for i := 0; i < len(r.inputs) && err == nil; i++ {
		if err = r.inputs[i].place(op); err == nil {
			err = d.copyRows(op, r.inputs[i].standIn, r.inputs[i].original)
		}
	}
	for i := 0; i < len(r.outputs) && err == nil; i++ {
		err = r.outputs[i].place(op)
	}
	if err == nil {
		err = work()
	}
	for i := 0; i < len(r.outputs) && err == nil; i++ {
		out := r.outputs[i]
		out.standIn.Narrow(3, 0, out.original.Shape[3])
		err = d.copyWithin(op, out.original, out.standIn)
	}
	return err
}

func (r *repacking) describe() string {
	if r.inputs == nil && r.outputs == nil {
		return ""
	}
	return ", on repacked tensors"
}
