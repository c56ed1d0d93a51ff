package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

// GatherParams is a problem.Gather, whose table has Count rows.
type GatherParams struct {
	Out, Indices, Table Rows
	Fault               uint64
	Shape
	Count int32
}

func gatherKernel(s Spec) *ptx.Kernel {
	var p GatherParams
	k := s.newOverlapping("gather", &p)
	row, unit := p.ownUnit(k)
	rows := p.locate(row, &p.Out, &p.Indices)
	k.AwaitPreviousKernel()

	index := kernels.IntAt(rows[1], &p.Indices.Size)
	outside := index.As(ptx.U32).Ge(k.Param(&p.Count))
	kernels.Report(outside, &p.Fault, gpu.FaultIndices)
	k.ExitIf(outside)
	source := step(k.Param(&p.Table.Address), index, &p.Table.Strides[0])
	s.read(step(source, unit, &p.Table.Unit))(step(rows[0], unit, &p.Out.Unit))
	return k
}
