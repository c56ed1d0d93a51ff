package kernels

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var directSource = newSource[productParams]("direct", "epilogue", "direct")

// directSums is the form of cl/direct.cl.
type directSums struct {
	// Sharers is the most items that share a sum, or 0 for a product that needs tiles.
	Sharers      int
	AType, BType tensor.DType
}

func (d directSums) String() string {
	return fmt.Sprintf("no tiles, sums in groups of %d items", d.Sharers)
}

func directSumsOf(p *problem.MatMul) directSums {
	const mostQuads = 4
	d := directSums{AType: p.A.DType, BType: p.B.DType}
	if p.K <= shortestSplit && p.IsTinyBatch() {
		d.Sharers = 1
	} else if p.K > shortestSplit && p.M*ceilDiv(p.N, 4) <= mostQuads {
		d.Sharers = usefulItems
	}
	return d
}

func (l *Library) planDirect(plan *productPlan, p *problem.MatMul) (err error) {
	const fewestTerms = 16
	if plan.kernel, err = l.load(spec{directSource, p.Out.DType, plan.direct}); err != nil {
		return err
	}
	quads := p.Batch() * p.M * ceilDiv(p.N, 4)
	plan.items = min(plan.kernel.items, usefulItems)
	plan.splits, plan.groups = 1, ceilDiv(quads, plan.items)
	if plan.direct.Sharers > 1 {
		splits := min(l.splitsFor(quads, plan.items), ceilDiv(p.K, fewestTerms*plan.items))
		plan.splitDepth = min(ceilDiv(p.K, splits), longestSplit*plan.items)
		plan.splits = ceilDiv(p.K, plan.splitDepth)
		plan.groups = quads * plan.splits
	}
	return nil
}
