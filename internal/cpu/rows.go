package cpu

import (
	"time"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// patchElements is the size of a patch, unless its rows must be longer.
const patchElements = 1 << 13

// patching cuts problem.Rows into patches, each within one run of evenly spaced rows. A task does one.
type patching struct {
	job  pool.Job
	set  *micro.Set
	real tensor.DType
	// A run has so many rows and columns, and a patch at most that height and width.
	run, columns, height, width, tasks int
}

func (g *patching) cut(family *micro.Family, v *tensor.View, widest int) {
	g.set, g.real = family.Set(v.DType), v.DType.Accumulator()
	g.run, g.columns = v.Shape[v.Rank-2], v.Shape[v.Rank-1]
	g.width = min(g.columns, widest)
	g.height = min(g.run, max(patchElements/g.width, 1))
	g.tasks = v.Len() / (g.run * g.columns) * ceilDiv(g.run, g.height) * ceilDiv(g.columns, g.width)
}

// passCost guesses the time of so many passes over a view.
func passCost(v *tensor.View, passes float64) time.Duration {
	return estimate(0, passes*float64(v.Len())*float64(v.DType.Accumulator().Size()))
}

// patch is the same rows and columns of each of a problem's views.
type patch struct {
	stager
	row, column int
}

func (g *patching) patch(task int, scratch *pool.Scratch) patch {
	rest, across := divide(task, ceilDiv(g.columns, g.width))
	run, down := divide(rest, ceilDiv(g.run, g.height))
	rows, columns := min(g.height, g.run-down*g.height), min(g.width, g.columns-across*g.width)
	return patch{stager{g.set, g.real, scratch, rows, columns}, run*g.run + down*g.height, across * g.width}
}

// of has no start if the view is absent.
func (p *patch) of(v *tensor.View) matrix {
	if !v.Present() {
		return matrix{}
	}
	size := v.DType.Size()
	return matrix{unsafe.Add(v.At(), problem.RowOffset(v, p.row)), v.Strides[v.Rank-2] * size, v.Strides[v.Rank-1] * size, v.DType}.from(0, p.column)
}

// stager gives kernels gapless rows of whole vectors in their precision, in place if it can.
type stager struct {
	set           *micro.Set
	real          tensor.DType
	scratch       *pool.Scratch
	rows, columns int
}

func (s *stager) length() int { return roundUp(s.columns, s.set.Lanes) }

func (s *stager) suits(m matrix) bool {
	return m.dtype == s.real && m.gapless() && s.columns == s.length()
}

// input pads with zeros.
func (s *stager) input(m matrix) matrix {
	if s.suits(m) {
		return m
	}
	return paddedCopy(s.set, s.scratch, s.real, m, s.rows, s.columns, s.set.Lanes)
}

// output is where a kernel writes what deliver then takes to m.
func (s *stager) output(m matrix) matrix {
	if s.suits(m) {
		return m
	}
	return borrow(s.scratch, s.real, s.rows, s.length())
}

func (s *stager) deliver(m, written matrix) {
	if written.start != m.start {
		narrow(s.set, m, written, ones(s.real), s.rows, s.columns)
	}
}

// paddedCopy copies part of a matrix into rows of whole grains in the set's precision.
func paddedCopy(set *micro.Set, scratch *pool.Scratch, real tensor.DType, src matrix, rows, columns, grain int) matrix {
	length := roundUp(columns, grain)
	dst := borrow(scratch, real, rows, length)
	if columns < length {
		dst.zero(rows, length)
	}
	load(set, dst, src, rows, columns)
	return dst
}
