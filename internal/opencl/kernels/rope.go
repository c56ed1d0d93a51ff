package kernels

import (
	"slices"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/rotary"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

type ropeParams struct {
	Q, QOut, K, KOut, V, VOut                                  tensorParams
	Lengths, NewLengths, BlockTable, Positions, Cosines, Sines tensorParams

	Offset, CosGain, SinGain int64

	Batch, QHeads, KHeads, Tokens, HeadSize, ValueSize     int32
	Dim, Interleaved, TableRows, Capacity, Pages, PageSize int32
	// Units counts the items of a token, each of which takes a run of RunHeads. The Runs are those of q, k and v.
	Units, RunHeads, QRuns, KRuns, Runs int32
	// Quads says that every piece of every tensor is two aligned quads.
	Quads int32
}

var ropeSource = newSource[ropeParams]("rope", "rope")

// RoPE queues a rotation, which is an append without a cache or values.
func (q *Queue) RoPE(p *problem.RoPE) error {
	return q.Append(&problem.Append{
		Call: p.Call, Q: p.X, QOut: p.Out, K: p.K, KCache: p.KOut, Rotates: true, Rotation: p.Rotation, B: p.B, H: p.H, Hkv: p.Hk, S: p.S, D: p.D,
	})
}

// An item takes at most longestRun heads, and fewer while that leaves the device short of items.
const longestRun = 16

// Append queues the writing of keys and values, and any rotation, as one launch.
func (q *Queue) Append(p *problem.Append) error {
	dtype, r := max(p.Q.DType, p.K.DType), &p.Rotation
	k, err := q.load(spec{source: ropeSource, dtype: dtype})
	if err != nil {
		return err
	}
	if !p.Rotates {
		r = &problem.Rotation{}
	}
	params := ropeParamsOf(p, r, dtype)
	units := max(ceilDiv(r.Dim, 8)+ceilDiv(p.D-r.Dim, 8), ceilDiv(p.Dv, 8))
	runsOf := func(heads int) int { return ceilDiv(p.H, heads) + ceilDiv(p.Hkv, heads)*int(1+flag(p.V.Present())) }
	heads := longestRun
	for heads > 1 && p.B*p.S*units*runsOf(heads) < q.device.Units*residentItems {
		heads /= 2
	}
	heads = p.Tuning.PickPower("heads", heads, 1, 2*longestRun)
	runs := runsOf(heads)
	params.RunHeads, params.QRuns, params.KRuns = int32(heads), int32(ceilDiv(p.H, heads)), int32(ceilDiv(p.Hkv, heads))
	params.Units, params.Runs = int32(units), int32(runs)
	return q.do(func(o *op) error {
		mems := o.mems(&p.Q, &p.QOut, &p.K, &p.KCache, &p.V, &p.VCache, &p.Lengths, &p.NewLengths, &p.BlockTable, &r.Positions, &r.Cos, &r.Sin)
		launchEach(o, k, p.B*p.S*units*runs, params, append(mems, o.turnsOf(r.Frequencies), o.faultWord(&p.Lengths, &r.Cos)))
		return nil
	})
}

func ropeParamsOf(p *problem.Append, r *problem.Rotation, dtype tensor.DType) *ropeParams {
	gain, sign := 1.0, 1.0
	if r.Frequencies != nil {
		gain = r.Frequencies.Gain
	}
	if r.Inverse {
		sign = -1
	}
	params := &ropeParams{
		Q: tensorOf(&p.Q), QOut: tensorOf(&p.QOut), K: tensorOf(&p.K), KOut: tensorOf(&p.KCache), V: tensorOf(&p.V), VOut: tensorOf(&p.VCache),
		Lengths: tensorOf(&p.Lengths), NewLengths: tensorOf(&p.NewLengths), BlockTable: tensorOf(&p.BlockTable),
		Positions: tensorOf(&r.Positions), Cosines: tensorOf(&r.Cos), Sines: tensorOf(&r.Sin),
		Offset: int64(r.Offset), CosGain: scalarOf(gain, dtype), SinGain: scalarOf(sign*gain, dtype),
		Batch: int32(p.B), QHeads: int32(p.H), KHeads: int32(p.Hkv), Tokens: int32(p.S), HeadSize: int32(p.D), ValueSize: int32(p.Dv),
		Dim: int32(r.Dim), Interleaved: flag(r.Interleaved), TableRows: int32(r.Cos.Shape[0]),
		Capacity: int32(p.Capacity), Pages: int32(p.KCache.Shape[0]), PageSize: int32(p.PageSize),
		Quads: flag((r.Dim|p.D|p.Dv)%8 == 0),
	}
	for _, t := range [...]*tensorParams{&params.Q, &params.QOut, &params.K, &params.KOut, &params.V, &params.VOut} {
		params.Quads &= t.Quads | flag(t.Type == 0)
	}
	return params
}

// angleCache keeps on the device the frequencies that were sent last. Each takes at most 4 KB.
type angleCache struct {
	frequencies [32]*rotary.Frequencies
	mems        [32]driver.Mem
	next        int
}

// turnsOf returns the buffer of f.Turns, in whole quads, or 0 for nil.
func (o *op) turnsOf(f *rotary.Frequencies) driver.Mem {
	c := &o.angles
	if f == nil || o.err != nil {
		return 0
	}
	if i := slices.Index(c.frequencies[:], f); i >= 0 {
		return c.mems[i]
	}
	turns := make([]uint64, 4*ceilDiv(len(f.Turns), 4))
	copy(turns, f.Turns)
	mem, err := o.context.NewConstant(unsafe.Slice((*byte)(unsafe.Pointer(&turns[0])), 8*len(turns)))
	if o.err = err; err != nil {
		return 0
	}
	if oldest := c.mems[c.next]; oldest != 0 {
		o.err = oldest.Release()
	}
	c.frequencies[c.next], c.mems[c.next], c.next = f, mem, (c.next+1)%len(c.mems)
	return mem
}
