package cpu

import (
	"slices"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

type normaliser struct {
	patching
	*problem.Norm
	// arguments holds what all patches share, and shared the rows that it points to.
	arguments micro.Norm
	shared    pool.Scratch
}

var normalisers recycler[normaliser]

func (d *device) Norm(p *problem.Norm) error {
	family, _, err := d.family(&p.Call)
	if err != nil {
		return err
	}
	n := normalisers.get()
	defer normalisers.put(n)
	n.Norm = p
	n.cut(family, &p.Out, p.D)
	n.prepare()
	err = n.job.Run(p.Context, n, n.tasks, passCost(&p.Out, 2))
	n.Norm, n.arguments = nil, micro.Norm{}
	return err
}

// prepare stands a row of zeros or of ones in for what is absent.
func (n *normaliser) prepare() {
	n.shared.Reset()
	s := stager{n.set, n.real, &n.shared, 1, n.D}
	zero := s.output(matrix{})
	zero.zero(1, s.length())
	rowOr := func(v *tensor.View, row matrix) unsafe.Pointer {
		if v.Present() {
			row = matrix{v.At(), 0, v.Strides[0] * v.DType.Size(), v.DType}
		}
		return s.input(row).start
	}
	n.arguments = micro.Norm{
		Weight: rowOr(&n.Weight, ones(n.real).transposed()), Bias: rowOr(&n.Bias, zero), Residual: zero.start,
		Kept: leadingOnes(n.real, n.D-s.length()+n.set.Lanes), Columns: s.length(), Share: 1 / float64(n.D), Epsilon: n.Epsilon,
	}
	if n.Centred {
		n.arguments.Centred = 1
	}
}

func (n *normaliser) Do(task int, scratch *pool.Scratch) {
	p, a := n.patch(task, scratch), n.arguments
	out, sum := p.of(&n.Out), p.of(&n.Sum)
	x, written := p.input(p.of(&n.X)), p.output(out)
	summed := written // unless it is wanted, the sum waits where the result will go
	if n.Sum.Present() {
		summed = p.output(sum)
	}
	if n.Residual.Present() {
		residual := p.input(p.of(&n.Residual))
		a.Residual, a.ResidualStride = residual.start, residual.stride
	}
	a.X, a.XStride, a.Out, a.OutStride, a.Sum, a.SumStride = x.start, x.stride, written.start, written.stride, summed.start, summed.stride
	a.Rows = p.rows
	n.set.Normalise(a)
	if p.deliver(out, written); n.Sum.Present() {
		p.deliver(sum, summed)
	}
}

var singleSteps, doubleSteps = step[float32](), step[float64]()

func step[T micro.Real]() []T {
	return append(slices.Repeat([]T{1}, micro.MaxLanes), make([]T, micro.MaxLanes)...)
}

// leadingOnes is a vector of so many ones, and then zeros.
func leadingOnes(real tensor.DType, count int) unsafe.Pointer {
	if real == tensor.Float64 {
		return pointer(doubleSteps, micro.MaxLanes-count)
	}
	return pointer(singleSteps, micro.MaxLanes-count)
}
