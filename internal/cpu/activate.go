package cpu

import (
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
)

type activator struct {
	patching
	*problem.Activate
}

var activators recycler[activator]

func (d *device) Activate(p *problem.Activate) error {
	family, _, err := d.family(&p.Call)
	if err != nil {
		return err
	}
	a := activators.get()
	defer activators.put(a)
	a.Activate = p
	a.cut(family, &p.Out, patchElements)
	err = a.job.Run(p.Context, a, a.tasks, passCost(&p.Out, 2))
	a.Activate = nil
	return err
}

func (a *activator) Do(task int, scratch *pool.Scratch) {
	p := a.patch(task, scratch)
	p.activate(a.Activation, p.of(&a.Out), p.of(&a.X), p.of(&a.Gate))
}

// activate sets dst = activation(src)·gate, where gate may have no start.
func (s *stager) activate(activation problem.Activation, dst, src, gate matrix) {
	defer s.scratch.Release(s.scratch.Mark())
	kernels, gated := &s.set.GELU, 0
	if activation == problem.SiLU {
		kernels = &s.set.SiLU
	}
	if gate.start != nil {
		gate, gated = s.input(gate), 1
	}
	out, in := s.output(dst), s.input(src)
	kernels[gated](micro.Elements{
		Dst: out.start, Src: in.start, Gate: gate.start, DstStride: out.stride, SrcStride: in.stride, GateStride: gate.stride,
		Rows: s.rows, Columns: s.length(),
	})
	s.deliver(dst, out)
}
