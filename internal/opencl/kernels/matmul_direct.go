package kernels

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var directSource = newSource[productParams]("direct", "epilogue", "direct")

// directSums is the form of cl/direct.cl.
type directSums struct {
	// An item has Steps blocks of b under way. All three are powers of two.
	Items, Rows, Steps int
	AType, BType       tensor.DType
	// BDeep says that b is densest along the depth. An aligned operand is made of quads.
	BDeep, AAligned, BAligned bool
}

func (d directSums) items() int                   { return d.Items }
func (d directSums) localBytes(realBytes int) int { return d.Rows * d.Items * 4 * realBytes }

func (d directSums) fewerItems() (directSums, bool) {
	possible := halve(&d.Items, 1)
	return d, possible
}

func (d directSums) lessMemory() (directSums, bool) {
	possible := halve(&d.Items, 64) || halve(&d.Rows, 1) || halve(&d.Items, 1)
	return d, possible
}

// bestDirectSums is the form for a device without limits. It turns b.
func (plan *productPlan) bestDirectSums(p *problem.MatMul) directSums {
	const mostRows = 8
	d := directSums{AType: plan.a.DType, BType: plan.b.DType, BDeep: !denseLast(&plan.b)}
	d.AAligned, d.BAligned = inQuads(&plan.a), inQuads(&plan.b)
	rows := min(powerFrom(plan.out.Shape[2]), mostRows)
	if d.Steps = max(2/rows, 1); d.BDeep {
		d.Steps = max(4/rows, 1)
	}
	d.Rows, d.Steps = p.Tuning.PickPower("rows", rows, 1, rows), p.Tuning.PickPower("steps", d.Steps, 1, 4)
	d.Items = p.Tuning.PickPower("items", 128, 32, 128)
	return d
}

func (l *Library) planDirect(plan *productPlan, p *problem.MatMul) (err error) {
	// A sharer sums at least fewestTerms, and neighbours read in runs of up to runItems.
	const fewestTerms, runItems = 16, 32
	var d directSums
	if plan.kernel, d, err = fit(l, directSource, p.Out.DType, plan.bestDirectSums(p)); err != nil {
		return err
	}
	quads := ceilDiv(plan.out.Shape[3], 4)
	pieces := p.Batch() * ceilDiv(plan.out.Shape[2], d.Rows) * quads
	waves := 1.0
	if d.Rows == 1 {
		waves = 2 // since it needs few registers
	}
	splitsWith := func(sharers int, waves float64) int {
		return l.splitsFor(ceilDiv(pieces*sharers, d.Items), d.Items, waves)
	}
	sharers, most := d.Items/min(powerFrom(quads), runItems, d.Items), d.Items/2
	if d.BDeep {
		sharers, most = max(sharers, runItems), d.Items
	}
	for sharers < most && splitsWith(sharers, waves) > 1 { // splits would cost a second kernel
		sharers *= 2
	}
	sharers = min(sharers, powerFrom(p.K/fewestTerms), d.Items)
	sharers = d.Items / p.Tuning.PickPower("pieces", d.Items/sharers, 1, d.Items)

	plan.split(p, min(splitsWith(sharers, 1), p.K/max(fewestTerms*sharers, shortestSplit)), longestSplit*sharers, 4*sharers)
	plan.detail, plan.sharers = directDetail{d.Rows, sharers}, sharers
	plan.items, plan.groups = d.Items, ceilDiv(pieces*plan.splits*sharers, d.Items)
	return nil
}

type directDetail struct{ rows, sharers int }

func (d directDetail) String() string {
	return fmt.Sprintf("%d rows read directly, %d items to a sum", d.rows, d.sharers)
}
