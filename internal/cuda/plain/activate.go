package plain

import "github.com/flashcore-go/flashcore/internal/cuda/ptx"

// ActivateParams is a problem.Activate.
type ActivateParams struct {
	Out, X, Gate Rows
	Shape
}

func activateKernel(s Spec) *ptx.Kernel {
	var p ActivateParams
	k := s.newOverlapping("activate", &p)
	row, unit := p.ownUnit(k)
	rows := p.locate(row, &p.Out, &p.X, &p.Gate)
	k.AwaitPreviousKernel()

	values := loadFloats(step(rows[1], unit, &p.X.Unit), s.DType, int(s.Width))
	for i, x := range values {
		values[i] = x.Activate(s.Activation)
	}
	if s.Paired {
		for i, gate := range loadFloats(step(rows[2], unit, &p.Gate.Unit), s.DType, len(values)) {
			values[i] = values[i].Mul(gate)
		}
	}
	step(rows[0], unit, &p.Out.Unit).At(0).StoreFloats(ptx.Global, s.DType, values...)
	return k
}
