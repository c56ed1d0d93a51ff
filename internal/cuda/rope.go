package cuda

import (
	"math"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/plain"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// ropeParts is the source and destination of queries, keys and values. Any may be absent or have no heads.
type ropeParts [3]struct{ src, dst *tensor.View }

// valuesPart is not rotated.
const valuesPart = 2

var absent tensor.View

// RoPE rotates one tensor or two, in one launch for up to plain.RoPEPairs pairs.
func (d *Device) RoPE(p *problem.RoPE) error {
	arguments := p.Arguments()
	return d.rotate(p.Call, arguments[:], &p.Rotation, &ropeParts{{&p.X, &p.Out}, {&p.K, &p.KOut}, {&absent, &absent}}, nil)
}

func (d *Device) rotateAndAppend(p *problem.Append) error {
	arguments := p.Arguments()
	return d.rotate(p.Call, arguments[:], &p.Rotation, &ropeParts{{&p.Q, &p.QOut}, {&p.K, &p.KCache}, {&p.V, &p.VCache}}, p)
}

func (d *Device) rotate(call problem.Call, arguments []problem.Argument, r *problem.Rotation, parts *ropeParts, cache *problem.Append) error {
	spec, err := d.ropeSpec(r, parts)
	if err != nil {
		return err
	}
	spec.Heads = call.Tuning.PickPower("heads", spec.Heads, 1, 8)
	f, err := d.ropeKernels.Get(spec, func(spec plain.RoPESpec) (*gpu.Function, error) {
		k := spec.Generate()
		return d.Load(k.String(), k.Name, 0)
	})
	if err != nil {
		return err
	}
	op, err := d.Begin(call, arguments)
	if err != nil {
		return err
	}
	defer op.End()

	var params plain.RoPEParams
	setAngles(&params, r)
	if cache != nil {
		params.Slots = slotsOf(cache)
	}
	params.Slots.Fault = op.FaultAddress()
	lanes := r.Dim / 2 / spec.Width
	for first, count := 0, lanes; first < lanes && err == nil; first += count {
		if r.Frequencies != nil {
			count = min(lanes-first, plain.RoPEPairs/spec.Width)
			spec.Arrange(params.Turns[:count*spec.Width], r.Frequencies.Turns, first)
		}
		params.FirstLane, params.AllLanes = int32(first), int32(lanes)
		err = op.Launch(f, gpu.Launch{
			Grid: [3]int{parts.describe(&params, spec, count)}, Block: plain.Threads, Overlap: spec.Overlap,
			Params: unsafe.Pointer(&params), ParamBytes: int(unsafe.Sizeof(params)),
		})
	}
	return err
}

func (d *Device) ropeSpec(r *problem.Rotation, parts *ropeParts) (plain.RoPESpec, error) {
	dtype := max(parts[0].src.DType, parts[1].src.DType) // one may be absent
	spec := plain.RoPESpec{
		DType: dtype, Tables: r.Cos.DType, Width: min(plain.WidestBytes/dtype.Size(), r.Dim/2&-(r.Dim/2)), Heads: 4,
		Interleaved: r.Interleaved, Overlap: d.Major >= 9,
	}
	if r.Cos.Present() {
		spec.Width = widestUnit(spec.Width, &r.Cos, &r.Sin)
	}
	elements := 0
	for _, part := range parts {
		if part.src.Shape[1] > 0 {
			spec.Width = widestUnit(spec.Width, part.src, part.dst)
			elements = max(elements, part.src.Len())
		}
	}
	if most := math.MaxInt32 * spec.Width; elements > most {
		return spec, fault.New(fault.ErrUnsupported, "a tensor has %d elements; in its layout, a GPU rotates at most %d in one call", elements, most)
	}
	return spec, nil
}

func setAngles(params *plain.RoPEParams, r *problem.Rotation) {
	params.Positions, params.Offset = kernels.VectorOf(&r.Positions), int64(r.Offset)
	params.PositionsBatch = kernels.TensorOf(&r.Positions).Batch
	gain := 1.0
	if r.Frequencies != nil {
		gain = r.Frequencies.Gain
	} else {
		params.Cos, params.Sin, params.TableRows = plain.TableOf(&r.Cos), plain.TableOf(&r.Sin), int64(r.Cos.Shape[0])
	}
	if params.CosGain, params.SinGain = kernels.RealOf(gain), kernels.RealOf(gain); r.Inverse {
		params.SinGain = kernels.RealOf(-gain)
	}
}

// describe sets the parts of a launch in which so many lanes turn, and returns its blocks.
// The first launch of a call does all the copying.
func (parts *ropeParts) describe(params *plain.RoPEParams, spec plain.RoPESpec, turning int) (blocks int) {
	for n, part := range parts {
		src, out := part.src, &params.Parts[n]
		units, copied := src.Shape[3]/spec.Width, 2*int(params.AllLanes)
		if n == valuesPart {
			turning, copied = 0, 0
		}
		lanes := turning
		if params.FirstLane == 0 && !problem.InPlace(part.dst, src) {
			lanes += plain.Blocks(units-copied, 2)
		}
		inner, outer := src.Shape[2], plain.Blocks(src.Shape[1], spec.Heads)
		if threads := src.Shape[0] * inner * outer * lanes; threads > 0 {
			// Neighbouring threads take neighbouring memory.
			headsInner := max(src.Strides[1], -src.Strides[1]) < max(src.Strides[2], -src.Strides[2])
			if headsInner {
				inner, outer = outer, inner
			}
			*out = plain.RoPEPart{
				Src: unitsOf(src, spec.Width), Dst: unitsOf(part.dst, spec.Width),
				Lanes: ptx.NewDivisor(lanes), Inner: ptx.NewDivisor(inner), Outer: ptx.NewDivisor(outer), HeadsInner: kernels.Flag(headsInner),
				Heads: int32(src.Shape[1]), Threads: int32(threads), Turning: int32(turning), Copied: int32(copied), Units: int32(units),
			}
			blocks += plain.Blocks(threads, plain.Threads)
		}
		out.EndBlock = int32(blocks)
	}
	return blocks
}
