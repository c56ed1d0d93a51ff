package cuda

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/plain"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// The parts of the backward pass that run without tensor cores.

// plainParams also returns the number of tiles.
func (s *pass) plainParams(op *gpu.Op, records *kernels.Records) (a plain.BackwardParams, tiles int) {
	a = plain.BackwardParams{
		Partner: kernels.TensorOf(&s.partner), Partnered: kernels.TensorOf(&s.V), Depth: int32(s.Dv),
		Turned: kernels.Flag(s.kind.Turned()), Walks: int32(s.walks), Records: *records,
	}
	return a, a.Set(&s.Attention, op.FaultAddress())
}

func (d *Device) launchBackward(op *gpu.Op, spec plain.Spec, blocks int, a *plain.BackwardParams) error {
	f, err := d.loadPlain(spec)
	if err != nil {
		return err
	}
	return launchPlain(op, f, blocks, a)
}

func (d *Device) makeRecords(op *gpu.Op, p *problem.AttentionBackward, records *kernels.Records) error {
	s := pass{Attention: p.Attention, partner: p.DOut}
	a, tiles := s.plainParams(op, records)
	a.DLSE, a.Parts = kernels.TensorOf(&p.DLSE), ptx.NewDivisor(1)
	width := plain.WidestBytes / p.Q.DType.Size()
	if widestUnit(width, &p.Out, &p.DOut) < width {
		width = 1
	}
	return d.launchBackward(op, plain.Spec{Kind: plain.Records, DType: p.Q.DType, Width: uint8(width)}, tiles, &a)
}

// generalPass runs any pass that gives one gradient.
func (d *Device) generalPass(op *gpu.Op, s *pass, records *kernels.Records) error {
	a, tiles := s.plainParams(op, records)
	if s.kind == kernels.ValuePass {
		a.Out, a.Depth = kernels.TensorOf(&s.dv), 0
	} else {
		a.V, a.Dv, a.Parts = a.K, a.D, ptx.NewDivisor(plain.Blocks(s.D, plain.TileValues))
	}
	return d.launchBackward(op, plain.Spec{Kind: plain.Gradient, DType: s.Q.DType}, tiles*int(a.Parts.Value), &a)
}

func (d *Device) describeGeneralPass(s *pass) (backend.Kernel, error) {
	kernel, err := d.describePlain(plain.Spec{Kind: plain.Gradient, DType: s.Q.DType}, familyGeneral)
	kernel.Detail = fmt.Sprintf("%v: %s", s.kind, kernel.Detail)
	return kernel, err
}

// optionGradients gives those of the sinks and the mask, if they are asked for.
func (d *Device) optionGradients(op *gpu.Op, p *problem.AttentionBackward, records *kernels.Records) error {
	if !p.DSinks.Present() && !p.DMask.Present() {
		return nil
	}
	s := passOf(p, kernels.QueryPass)
	a, _ := s.plainParams(op, records)
	if p.DSinks.Present() {
		a.DSinks = kernels.VectorOf(&p.DSinks)
		if err := d.launchBackward(op, plain.Spec{Kind: plain.SinkGradient, DType: p.Q.DType}, p.H, &a); err != nil {
			return err
		}
	}
	if !p.DMask.Present() || p.DMask.Len() == 0 {
		return nil
	}
	blocks := 1
	for axis, tile := range [...]int{1, 1, plain.TileQueries, plain.TileKeys} {
		tiles := plain.Blocks(p.DMask.Shape[axis], tile)
		a.MaskTiles[axis], blocks = ptx.NewDivisor(tiles), blocks*tiles
	}
	a.Out = kernels.TensorOf(&p.DMask)
	return d.launchBackward(op, plain.Spec{Kind: plain.MaskGradient, DType: p.Q.DType}, blocks, &a)
}
