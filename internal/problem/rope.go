package problem

import (
	"cmp"
	"math"

	"github.com/flashcore-go/flashcore/internal/rotary"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// DefaultBase is the base of the frequencies unless the caller gives one.
	DefaultBase = 10000
	// maxOffset keeps every position within 64 bits.
	maxOffset = 1 << 62
)

// Rotation says how the tokens of RoPE or Append turn. A pair (x, y) becomes (x·cos − y·sin, y·cos + x·sin).
// The comments hold once the problem is checked.
type Rotation struct {
	// Token s of entry b stands at Positions[b, s] if that is present. Otherwise it stands at Offset+s,
	// and in Append at Lengths[b]+Offset+s. Any position is valid, even a negative one, unless there are tables.
	Offset    int
	Positions tensor.View // [B, S], or absent

	// Dim is even and at least 2. The elements from Dim on pass through.
	Dim int
	// Interleaved pairs elements 2i and 2i+1, rather than i and i+Dim/2.
	Interleaved bool
	// Inverse negates the sines.
	Inverse bool

	// Cos and Sin are [positions, Dim/2], of one type, or absent. Positions that depend on a device's memory are
	// not checked against them: its kernels must do so, and report a fault.
	Cos, Sin tensor.View
	// Frequencies is nil if there are tables. Check finds it from Base and Scaling, which back ends need not read.
	Frequencies *rotary.Frequencies
	Base        float64
	Scaling     rotary.Scaling
	Scaled      bool
}

// Position is that of token s of entry b, whose cache holds length tokens. Positions must be in CPU memory.
func (r *Rotation) Position(b, s, length int) int {
	if r.Positions.Present() {
		return r.Positions.Int(b, s)
	}
	return length + r.Offset + s
}

// check takes the tensor that is rotated, whose rank is known to be 4.
func (r *Rotation) check(c *checker, x *tensor.View) {
	b, s, d := x.Shape[0], x.Shape[2], x.Shape[3]
	c.integer("positions", &r.Positions)
	c.within("offset", r.Offset, -maxOffset, maxOffset)
	if r.Positions.Present() && r.Offset != 0 {
		c.invalid("offset is %d and positions is given; only one of them is allowed", r.Offset)
	}
	if r.Positions.Present() && !r.Positions.Broadcast(b, s) {
		c.invalid("positions has shape %v; one that broadcasts to [B, S] = %v is needed", r.Positions.Dims(), []int{b, s})
	}
	if share := r.Scaling.PartialRotaryFactor; share != 0 {
		dim := int(float64(d) * share)
		if !(share > 0 && share <= 1) || dim == 0 || r.Dim != 0 && r.Dim != dim {
			c.invalid("scaling has partial_rotary_factor %v for head size %d; one above 0 and up to 1 that agrees with rotary_dim is needed", share, d)
		}
		r.Dim = dim
	}
	if r.Dim = cmp.Or(r.Dim, d); r.Dim < 2 || r.Dim > d || r.Dim%2 != 0 {
		c.invalid("rotary_dim is %d; an even number from 2 to the head size, %d, is needed", r.Dim, d)
	}
	if r.Cos.Present() || r.Sin.Present() {
		r.checkTables(c, x.DType)
	} else {
		r.findFrequencies(c)
	}
}

func (r *Rotation) checkTables(c *checker, dtype tensor.DType) {
	if !r.Cos.Present() || !r.Sin.Present() {
		c.invalid("only one of cos and sin is given; both or neither are needed")
	}
	if r.Base != 0 || r.Scaled {
		c.invalid("cos and sin are given with a base or scaling; tables replace both, so leave them out")
	}
	c.dtype("cos", &r.Cos, tensor.Float32, dtype)
	c.sameType("sin", &r.Sin, "cos", &r.Cos)
	c.shape("cos", &r.Cos, "[positions, rotary_dim/2]", r.Cos.Shape[0], r.Dim/2)
	c.shape("sin", &r.Sin, "[positions, rotary_dim/2]", r.Cos.Shape[0], r.Dim/2)
	c.within("the length of cos", r.Cos.Shape[0], 0, MaxLength)
}

func (r *Rotation) findFrequencies(c *checker) {
	if theta := r.Scaling.Theta; r.Base != 0 && theta != 0 && r.Base != theta {
		c.invalid("base is %v but scaling has rope_theta %v; they must agree", r.Base, theta)
	}
	base := cmp.Or(r.Base, r.Scaling.Theta, DefaultBase)
	if !(base > 0 && base <= math.MaxFloat64) {
		c.invalid("base is %v; a finite number above 0 is needed", base)
	}
	var scaling *rotary.Scaling
	if r.Scaled {
		scaling = &r.Scaling
	}
	if c.err == nil {
		r.Frequencies, c.err = rotary.Find(r.Dim, base, scaling)
	}
}

// checkPositions checks that the tables hold the first tokens of entry b.
func (r *Rotation) checkPositions(c *checker, b, tokens, length int) {
	last := r.Cos.Shape[0] - 1
	if r.Positions.Present() {
		for s := 0; s < tokens && c.err == nil; s++ {
			if position := r.Positions.Int(b, s); position < 0 || position > last {
				c.invalid("positions[%d %d] is %d, but cos and sin hold positions 0 to %d", b, s, position, last)
			}
		}
	} else if first := length + r.Offset; tokens > 0 && (first < 0 || first+tokens-1 > last) {
		c.invalid("the tokens stand at positions %d to %d, but cos and sin hold 0 to %d", first, first+tokens-1, last)
	}
}

// InPlace reports whether two views are the same elements in the same order.
func InPlace(out, x *tensor.View) bool {
	if !out.Present() || !x.Present() || out.Address() != x.Address() ||
		!out.Buffer.SharesMemory(x.Buffer) || out.DType != x.DType || out.Shape != x.Shape {
		return false
	}
	for axis, length := range x.Shape[:x.Rank] {
		if length > 1 && out.Strides[axis] != x.Strides[axis] {
			return false
		}
	}
	return true
}

// allowInPlace takes an input out of the memory checks if it is its own output, which then stands for it.
func allowInPlace(out, in *Argument) {
	if InPlace(out.View, in.View) && !in.View.Buffer.Closed() {
		in.View, in.Role = &absent, Optional
	}
}

var absent tensor.View

// RoPE rotates X into Out, and K into KOut if Paired. The caller fills the views and the options and calls Check,
// after which the comments here hold. An output is either InPlace or apart from every input.
type RoPE struct {
	Call
	Rotation

	X, Out  tensor.View // [B, H, S, D]
	K, KOut tensor.View // [B, Hk, S, D], or absent
	Paired  bool

	// Hk is 0 without K. One of H and Hk may be 0.
	B, H, Hk, S, D int
}

// Empty reports whether there is nothing to write.
func (p *RoPE) Empty() bool { return p.B == 0 || p.H+p.Hk == 0 || p.S == 0 }

// Arguments lists the tensors.
func (p *RoPE) Arguments() [7]Argument {
	x, out, second := "x", "out", Optional
	if p.Paired {
		x, out, second = "q", "q_out", 0
	}
	return [...]Argument{
		{out, &p.Out, Output}, {x, &p.X, 0}, {"k_out", &p.KOut, Output | second}, {"k", &p.K, second},
		{"positions", &p.Positions, Optional}, {"cos", &p.Cos, Optional}, {"sin", &p.Sin, Optional},
	}
}

// Check is like Attention's.
func (p *RoPE) Check() error {
	arguments := p.Arguments()
	allowInPlace(&arguments[0], &arguments[1])
	allowInPlace(&arguments[2], &arguments[3])
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	x, out := "x", "out"
	if p.Paired {
		x, out = "q", "q_out"
	}
	var c checker
	c.float(x, &p.X)
	c.sameType(out, &p.Out, x, &p.X)
	c.sameType("k", &p.K, x, &p.X)
	c.sameType("k_out", &p.KOut, x, &p.X)
	c.rank(x, &p.X, 4, "[B, H, S, D]")
	p.B, p.H, p.Hk, p.S, p.D = p.X.Shape[0], p.X.Shape[1], p.K.Shape[1], p.X.Shape[2], p.X.Shape[3]
	c.shape(out, &p.Out, "[B, H, S, D]", p.B, p.H, p.S, p.D)
	c.shape("k", &p.K, "[B, Hk, S, D]", p.B, p.Hk, p.S, p.D)
	c.shape("k_out", &p.KOut, "[B, Hk, S, D]", p.B, p.Hk, p.S, p.D)
	c.within("the head size", p.D, 2, MaxHeadSize)
	c.within("the number of tokens", p.S, 0, MaxLength)
	c.within("the number of heads", p.H+p.Hk, 0, MaxLength)
	c.within("the batch size", p.B, 0, MaxLength)
	p.check(&c, &p.X)
	if !p.Cos.Present() || p.Empty() {
		return c.err
	}
	if !p.Positions.Present() {
		p.checkPositions(&c, 0, p.S, 0)
	} else if p.X.Buffer.Host != nil {
		for b := 0; b < p.B && c.err == nil; b++ {
			p.checkPositions(&c, b, p.S, 0)
		}
	}
	return c.err
}
