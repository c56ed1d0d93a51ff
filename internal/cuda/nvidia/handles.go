package nvidia

import (
	"math"
	"sync"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// mostPlans is how many a stream remembers, apart from those in graphs.
const mostPlans = 256

// shape is a comparable description of a problem. It has no plan if the library has no kernel for it.
type shape interface{ plan(h *Handles) plan }

type plan interface {
	kernel() backend.Kernel
	destroy()
}

// Handles are the libraries' handles for one stream, with its plans. The stream's turn guards them.
type Handles struct {
	CuDNN, CuBLAS uintptr

	libraries *libraries
	recent    *simplelru.LRU[shape, plan]
	// captured plans are never destroyed, since a graph may replay their kernels.
	captured map[shape]plan
}

// spareHandles outlive their streams: destroying a handle would wait for the whole GPU, and lose its plans.
type spareHandles struct {
	sync.Mutex
	list []*Handles
}

func (s *spareHandles) take() (h *Handles) {
	s.Lock()
	defer s.Unlock()
	if last := len(s.list) - 1; last >= 0 {
		h, s.list = s.list[last], s.list[:last]
	}
	return h
}

func (s *spareHandles) put(h *Handles) {
	s.Lock()
	defer s.Unlock()
	s.list = append(s.list, h)
}

// Handles returns those of a stream, or of the device's own if that is nil.
func (d *Device) Handles(stream problem.Stream) (*Handles, error) {
	op, err := d.Begin(problem.Call{Stream: stream}, nil)
	if err != nil {
		return nil, err
	}
	defer op.End()
	return d.handlesOf(op)
}

func (d *Device) handlesOf(op *gpu.Op) (*Handles, error) {
	if h, attached := op.Attachment().(*Handles); attached {
		return h, nil
	}
	h, s := d.spare.take(), &sequence{libraries: d.libraries}
	if h == nil {
		h = &Handles{libraries: d.libraries, captured: map[shape]plan{}}
		h.recent, _ = simplelru.NewLRU[shape, plan](math.MaxInt, nil) // planFor evicts, when it is safe to
	}
	err := op.Prepare(func() error {
		if h.CuDNN == 0 {
			s.call(&s.cudnnCreate, uintptr(unsafe.Pointer(&h.CuDNN)))
		}
		if h.CuBLAS == 0 {
			s.call(&s.cublasCreate, uintptr(unsafe.Pointer(&h.CuBLAS)))
		}
		s.call(&s.cudnnSetStream, h.CuDNN, op.Stream())
		s.call(&s.cublasSetStream, h.CuBLAS, op.Stream())
		return s.err
	})
	if err != nil {
		d.spare.put(h)
		return nil, err
	}
	op.Attach(h, func() { d.spare.put(h) })
	return h, nil
}

// planFor finds or makes the plan for a shape, which may be nil.
func (h *Handles) planFor(op *gpu.Op, s shape) (found plan, err error) {
	if found = h.captured[s]; found != nil {
		return found, nil
	}
	captured, err := op.Captured()
	found, known := h.recent.Get(s)
	if !known && err == nil {
		err = op.Prepare(func() error {
			found = s.plan(h)
			h.recent.Add(s, found)
			if captured || h.recent.Len() <= mostPlans {
				return nil
			}
			return h.evict(op)
		})
	}
	if captured && found != nil {
		h.recent.Remove(s)
		h.captured[s] = found
	}
	return found, err
}

// evict waits for the stream, whose work may still need the plans, and so drops many at once.
func (h *Handles) evict(op *gpu.Op) error {
	err := op.Drain()
	for err == nil && h.recent.Len() > mostPlans/2 {
		if _, old, _ := h.recent.RemoveOldest(); old != nil {
			old.destroy()
		}
	}
	return err
}
