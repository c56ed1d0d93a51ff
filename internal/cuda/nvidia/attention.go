package nvidia

import (
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// The tensors of an attention graph, by their numbers in it.
const (
	idQ = iota
	idK
	idV
	idOut
	idScale
	idHidden
	idLSE
	ids
)

// decodeQueries or fewer stay out of cuDNN. Its kernels for them vary in their bits, and a growing cache would need
// a new plan, which takes far longer than a token, for every call.
const decodeQueries = 16

// attentionShape is all that a plan depends on.
type attentionShape struct {
	dtype         int32
	dims, strides [idOut + 1][4]int64
	causal, lse   bool
}

// attentionShapeOf reports false for a problem to which cuDNN would give another meaning, or none.
func attentionShapeOf(p *problem.Attention) (s attentionShape, covered bool) {
	for _, v := range [...]*tensor.View{&p.Mask, &p.Slopes, &p.Sinks, &p.QLengths, &p.KVLengths, &p.CumulativeQ, &p.CumulativeKV, &p.BlockTable} {
		if v.Present() {
			return s, false
		}
	}
	position := p.Sk - p.Sq
	if p.HasQOffset {
		position = p.QOffset
	}
	hidesEarly, hidesLate := position+p.Sq-1-p.Left > 0, position+p.Right < p.Sk-1
	s.causal, s.lse = hidesLate, p.LSE.Present()
	s.dtype = map[tensor.DType]int32{tensor.Float16: cudnnDataHalf, tensor.BFloat16: cudnnDataBFloat16}[p.Q.DType]
	covered = s.dtype != 0 && !p.Trains() && p.Softcap == 0 && p.Scale > 1e-20 && p.Scale < 1e20 && p.Sk > 1 && p.Sq > decodeQueries &&
		!hidesEarly && (!hidesLate || position+p.Right == 0) && (!s.lse || p.LSE.Contiguous() && p.LSE.Address()%alignment == 0)

	for i, v := range [...]*tensor.View{idQ: &p.Q, idK: &p.K, idV: &p.V, idOut: &p.Out} {
		low, high := v.Span()
		covered = covered && v.Strides[3] == 1 && v.Address()%alignment == 0 && v.Shape[3]*v.DType.Size()%alignment == 0 && high-low < math.MaxInt32
		for axis := range s.dims[i] {
			s.dims[i][axis], s.strides[i][axis] = int64(v.Shape[axis]), int64(v.Strides[axis])
		}
		for axis, usual := range contiguous(s.dims[i]) {
			if v.Shape[axis] == 1 {
				s.strides[i][axis] = usual
			} else if axis < 3 {
				covered = covered && v.Strides[axis] > 0 && v.Strides[axis]*v.DType.Size()%alignment == 0
			}
		}
	}
	return s, covered && max(p.B, p.H) <= math.MaxUint16
}

// attentionPlan is cuDNN's kernel for a shape.
type attentionPlan struct {
	graph
	execution
	// ids lists the tensors that are not virtual.
	ids []int64
}

func (s attentionShape) plan(h *Handles) plan {
	pl := s.describe(h.libraries)
	if pl.execution = pl.compile(h.CuDNN); pl.descriptor == 0 {
		pl.destroy()
		return nil
	}
	return pl
}

func (s attentionShape) describe(l *libraries) *attentionPlan {
	pl := new(attentionPlan)
	pl.libraries, pl.lastID = l, ids
	given := func(id int64, where place, dtype int32, dims, strides [4]int64) node {
		pl.ids = append(pl.ids, id)
		return pl.tensor(id, where, dtype, dims, strides)
	}
	main := func(id int64) node { return given(id, onDevice, s.dtype, s.dims[id], s.strides[id]) }
	scalar := func(id int64) node {
		return given(id, onHost, cudnnDataFloat, [4]int64{1, 1, 1, 1}, [4]int64{1, 1, 1, 1})
	}
	q, v, out, scale := main(idQ), main(idV), main(idOut), scalar(idScale)
	rows := [4]int64{q.dims[0], q.dims[1], q.dims[2], 1}
	lse := pl.between(cudnnDataFloat, rows)
	if s.lse {
		lse = given(idLSE, onDevice, cudnnDataFloat, rows, contiguous(rows))
	}
	if !s.causal {
		attributes := []attribute{
			links(cudnnAttrOperationSDPAFwdQDesc, q.descriptor), links(cudnnAttrOperationSDPAFwdKDesc, main(idK).descriptor),
			links(cudnnAttrOperationSDPAFwdVDesc, v.descriptor), links(cudnnAttrOperationSDPAFwdODesc, out.descriptor),
			links(cudnnAttrOperationSDPAFwdScaleDesc, scale.descriptor),
		}
		if s.lse {
			attributes = append(attributes, links(cudnnAttrOperationSDPAFwdStatsDesc, lse.descriptor))
		}
		pl.add(cudnnBackendOperationSDPAFwdDescriptor, attributes...)
		return pl
	}

	// That one operation has no mask. cuDNN recognises the formula, and fuses it into the same kind of kernel.
	swapLast := func(x [4]int64) [4]int64 { return [4]int64{x[0], x[1], x[3], x[2]} }
	k := given(idK, onDevice, s.dtype, swapLast(s.dims[idK]), swapLast(s.strides[idK]))
	all := [4]int64{rows[0], rows[1], rows[2], k.dims[3]}
	scores := pl.apply(cudnnPointwiseMul, pl.product(pl.between(cudnnDataFloat, all), q, k), scale)
	positions := []node{pl.index(scores, 2), pl.index(scores, 3)}
	visible := pl.pointwise(pl.between(cudnnDataBoolean, all), cudnnPointwiseCmpGe, cudnnDataBoolean, positions)
	scores = pl.apply(cudnnPointwiseBinarySelect, scores, scalar(idHidden), visible)
	top := pl.reduceRows(cudnnReduceTensorMax, scores)
	weights := pl.apply(cudnnPointwiseExp, pl.apply(cudnnPointwiseSub, scores, top))
	total := pl.reduceRows(cudnnReduceTensorAdd, weights)
	pl.pointwise(lse, cudnnPointwiseAdd, cudnnDataFloat, []node{top, pl.apply(cudnnPointwiseLog, total)})
	pl.product(out, pl.pointwise(pl.between(s.dtype, all), cudnnPointwiseDiv, cudnnDataFloat, []node{weights, total}), v)
	return pl
}

func (pl *attentionPlan) kernel() backend.Kernel {
	return backend.Kernel{Family: "cudnn", Detail: fmt.Sprintf("cuDNN %s, engine %d", release(pl.cudnnVersion), pl.engine)}
}

func (pl *attentionPlan) run(op *gpu.Op, h *Handles, p *problem.Attention) error {
	workspace, err := op.Workspace(int(pl.workspace))
	if err != nil {
		return err
	}
	scalars := &[...]float32{float32(p.Scale), float32(math.Inf(-1))}
	var pinner runtime.Pinner
	pinner.Pin(scalars)
	defer pinner.Unpin()
	addresses := [ids]uint64{
		idQ: p.Q.Address(), idK: p.K.Address(), idV: p.V.Address(), idOut: p.Out.Address(), idLSE: p.LSE.Address(),
		idScale: uint64(uintptr(unsafe.Pointer(&scalars[0]))), idHidden: uint64(uintptr(unsafe.Pointer(&scalars[1]))),
	}
	pointers := make([]uint64, len(pl.ids))
	for i, id := range pl.ids {
		pointers[i] = addresses[id]
	}
	d := descriptors{sequence: sequence{libraries: h.libraries}}
	defer d.destroy()
	pack := d.finished(cudnnBackendVariantPackDescriptor, integers(cudnnAttrVariantPackUniqueIDs, pl.ids...),
		attributeOf(cudnnAttrVariantPackDataPointers, cudnnTypeVoidPtr, pointers...), attributeOf(cudnnAttrVariantPackWorkspace, cudnnTypeVoidPtr, workspace))
	d.call(&d.execute, h.CuDNN, uintptr(pl.descriptor), uintptr(pack))
	return d.err
}
