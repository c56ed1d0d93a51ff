package cuda

import (
	"cmp"
	"strings"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

var _ backend.Trainer = (*Device)(nil)

// pass is a backward problem as one kernel sees it, which kernels.Pass explains.
type pass struct {
	problem.Attention
	kind        kernels.Pass
	partner, dv tensor.View
	walks       int
	// maskSums, if present, is where the pass adds up the mask's gradient.
	maskSums tensor.View
	// plan has no clusters if the general kernel runs the pass.
	plan plan
}

func passOf(p *problem.AttentionBackward, kind kernels.Pass) pass {
	s := pass{Attention: p.Attention, kind: kind, partner: p.DOut, walks: 1}
	if s.Out = p.DQ; !kind.Turned() {
		return s
	}
	s.Q, s.K, s.V, s.Out, s.partner, s.dv = p.K, p.Q, p.DOut, p.DK, p.V, p.DV
	s.H, s.walks, s.Sq, s.Sk = p.Hkv, p.Group(), p.Sk, p.Sq
	s.QLengths, s.KVLengths, s.CumulativeQ, s.CumulativeKV = p.KVLengths, p.QLengths, p.CumulativeKV, p.CumulativeQ
	s.QOffset, s.Left, s.Right = -p.QOffset, p.Right, p.Left
	if s.Mask.Present() {
		s.Mask.Swap(2, 3)
	}
	return s
}

// backwardRoute is the way that a backward problem takes.
type backwardRoute struct {
	repacking
	passes []pass
}

// chooseBackward turns p into the problem on any stand-ins.
func (d *Device) chooseBackward(r *backwardRoute, p *problem.AttentionBackward) error {
	family, err := backend.Family("cuda", p.Kernel, &d.info)
	if err != nil {
		return err
	}
	family = cmp.Or(family, d.info.Kernels[0])
	tiled := (family == familyWGMMA || family == familyMMA) && coverable(&p.Attention) && max(p.D, p.Dv) <= widestHead
	if tiled {
		// A gradient that was broadcast, as that of a sum is, must be written out for TMA.
		r.repackUnless(func(v *tensor.View) bool { return rowsAligned(v) && mappableRows(v, false, true) }, 1, []*tensor.View{&p.DOut}, nil)
		r.repackUnless(rowsAligned, 3, []*tensor.View{&p.Q, &p.K, &p.V}, []*tensor.View{&p.DQ, &p.DK, &p.DV})
		r.repackUnless(needsNoPadding, 3, []*tensor.View{&p.Out}, nil)
		p.D, p.Dv = p.Q.Shape[3], p.V.Shape[3]
	}
	planned := func(kind kernels.Pass) pass {
		s := passOf(p, kind)
		if kind == kernels.QueryPass && maskGradientFitsPass(p) {
			s.maskSums, _ = tensor.Layout(p.Q.DType.Accumulator(), p.DMask.Dims()...) // as large as a view that exists
			s.maskSums.Buffer = &tensor.Buffer{Owner: d, Bytes: s.maskSums.Len() * s.maskSums.DType.Size()}
		}
		if tiled {
			d.planPass(&s, family == familyWGMMA)
		}
		return s
	}
	r.passes = append(r.passes, planned(kernels.QueryPass))
	if p.Sk == 0 || p.B == 0 && !p.CumulativeKV.Present() {
		return nil
	}
	if both := planned(kernels.KeyValuePass); both.plan.clusters > 0 {
		r.passes = append(r.passes, both)
	} else {
		r.passes = append(r.passes, planned(kernels.KeyPass), planned(kernels.ValuePass))
	}
	return nil
}

// AttentionBackward queues the records, then a kernel for each pass.
func (d *Device) AttentionBackward(p *problem.AttentionBackward) error {
	arguments := p.Arguments()
	op, err := d.Begin(p.Call, arguments[:])
	if err != nil {
		return err
	}
	defer op.End()
	var r backwardRoute
	if err = d.chooseBackward(&r, p); err != nil {
		return err
	}
	records, bytes := kernels.RecordsFor(&p.Attention)
	if records.Address, err = op.Workspace(bytes); err != nil {
		return err
	}
	return r.around(d, op, func() error {
		err := d.makeRecords(op, p, &records)
		for i := 0; i < len(r.passes) && err == nil; i++ {
			switch s := &r.passes[i]; {
			case s.plan.MaskGradient:
				err, p.DMask = d.launchWithMaskGradient(op, s, &records, p.DMask), tensor.View{}
			case s.plan.clusters > 0:
				err = d.launchPass(op, s, &records)
			default:
				err = d.generalPass(op, s, &records)
			}
		}
		if err == nil {
			err = d.optionGradients(op, p, &records)
		}
		return err
	})
}

// maskGradientFitsPass rules out sums in no fixed order if the caller does, and sums on which a whole tile would contend.
func maskGradientFitsPass(p *problem.AttentionBackward) bool {
	shape := p.DMask.Shape
	return p.DMask.Present() && shape[2] == p.Sq && shape[3] == p.Sk && (!p.Deterministic || shape[0] == p.B && shape[1] == p.H)
}

func (d *Device) launchWithMaskGradient(op *gpu.Op, s *pass, records *kernels.Records, dMask tensor.View) (err error) {
	sums := s.maskSums
	if sums.Buffer.Address, err = op.Workspace(sums.Buffer.Bytes); err == nil {
		err = d.zeroWithin(op, sums)
	}
	if s.maskSums.Broadcast(s.B, s.H, s.Sq, s.Sk); err == nil {
		err = d.launchPass(op, s, records)
	}
	if err == nil {
		err = d.copyWithin(op, dMask, sums)
	}
	return err
}

func (d *Device) launchPass(op *gpu.Op, s *pass, records *kernels.Records) error {
	pl := &s.plan
	f, err := d.function(&pl.Variant)
	if err != nil {
		return err
	}
	a := kernels.BackwardArguments{
		Partner: kernels.TensorOf(&s.partner), DV: kernels.TensorOf(&s.dv), MaskSums: kernels.TensorOf(&s.maskSums), Records: *records,
		Scale: kernels.RealOf(s.Scale), Walks: int32(s.walks),
	}
	if pl.TMA && s.kind.NeedsScoreGradients() {
		if err = setMap(op, &a.PartnerMap, &a.PartnerAxes, &s.partner, pl.PartnerLayout(), pl.tileHeads, pl.tileQueries); err != nil {
			return err
		}
	}
	return d.launch(op, f, pl, &s.Attention, &a.Arguments, unsafe.Pointer(&a), int(unsafe.Sizeof(a)))
}

// DescribeAttentionBackward names the kernels that AttentionBackward would run, with the resources of the last.
func (d *Device) DescribeAttentionBackward(p *problem.AttentionBackward) (kernel backend.Kernel, err error) {
	var r backwardRoute
	err = d.chooseBackward(&r, p)
	var details []string
	for i := 0; i < len(r.passes) && err == nil; i++ {
		if s := &r.passes[i]; s.plan.clusters > 0 {
			kernel, err = d.describePlan(&s.plan)
		} else {
			kernel, err = d.describeGeneralPass(s)
		}
		details = append(details, kernel.Detail)
	}
	kernel.Detail = strings.Join(details, "; ") + r.describe()
	return kernel, err
}
