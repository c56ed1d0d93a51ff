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
	gates := s.loadOr(1, &p.Gate, rows[2], unit)
	for i, x := range values {
		values[i] = x.Activate(s.Activation).Mul(gates[i])
	}
	step(rows[0], unit, &p.Out.Unit).At(0).StoreFloats(ptx.Global, s.DType, values...)
	return k
}
