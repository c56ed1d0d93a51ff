package kernels

import (
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var tinySource = newSource[productParams]("tiny", "epilogue", "tiny")

// tinySums is the form of cl/tiny.cl.
type tinySums struct{ AType, BType tensor.DType }

func (tinySums) String() string { return "no tiles, an item to a sum" }

func (l *Library) planTiny(plan *productPlan, p *problem.MatMul) (err error) {
	sums := tinySums{p.A.DType, p.B.DType}
	if plan.kernel, err = l.load(spec{tinySource, p.Out.DType, sums}); err != nil {
		return err
	}
	plan.detail, plan.splits, plan.items = sums, 1, plan.kernel.looseItems()
	plan.groups = ceilDiv(p.Batch()*p.M*ceilDiv(p.N, 4), plan.items)
	return nil
}
