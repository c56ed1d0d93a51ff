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

func (l *Library) planDirect(plan *productPlan, p *problem.MatMul) (err error) {
	// A sharer sums at least fewestTerms, and neighbours read in runs of up to runItems.
	const mostRows, fewestTerms, runItems = 8, 16, 32
	rows, quads := plan.out.Shape[2], ceilDiv(plan.out.Shape[3], 4)
	d := directSums{AType: plan.a.DType, BType: plan.b.DType, BDeep: !denseLast(&plan.b)}
	d.AAligned, d.BAligned = inQuads(&plan.a), inQuads(&plan.b)
	d.Rows = p.Tuning.PickPower("rows", min(powerFrom(rows), mostRows), 1, min(powerFrom(rows), mostRows))
	d.Items, d.Steps = p.Tuning.PickPower("items", 128, 32, 128), p.Tuning.PickPower("steps", 2, 1, 4)
	if plan.kernel, d, err = fit(l, directSource, p.Out.DType, d); err != nil {
		return err
	}
	pieces := p.Batch() * ceilDiv(rows, d.Rows) * quads
	sharers := d.Items / min(powerFrom(quads), runItems, d.Items)
	if d.BDeep {
		sharers = max(sharers, runItems)
	}
	sharers = min(sharers, powerFrom(p.K/fewestTerms), d.Items)
	plan.items, plan.sharers = d.Items, p.Tuning.PickPower("sharers", sharers, 1, d.Items)

	across := plan.items / plan.sharers
	wanted := min(l.splitsFor(ceilDiv(pieces, across), plan.items, 1), p.K/(fewestTerms*plan.sharers), p.K/shortestSplit*4)
	plan.split(p, wanted, longestSplit*plan.sharers, 4*plan.sharers)
	plan.groups = ceilDiv(pieces*plan.splits, across)
	plan.detail = directDetail{d.Rows, plan.sharers}
	return nil
}

type directDetail struct{ rows, sharers int }

func (d directDetail) String() string {
	return fmt.Sprintf("%d rows read directly, %d items to a sum", d.rows, d.sharers)
}
