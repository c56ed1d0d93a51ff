package problem

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// MaxHeadSize is the largest D and Dv.
	MaxHeadSize = 1024
	// MaxLength bounds sequence lengths, |q_offset|, the batch and the head count,
	// so that kernels can hold a position plus a window in 32 bits.
	MaxLength = 1 << 29
	// Open is a window side that hides no key.
	Open = 2 * MaxLength
)

// Attention is a forward attention problem. The caller fills the fields down to Causal and calls Check,
// after which the comments here hold whatever layout the caller used.
type Attention struct {
	Call

	// Q is [B, H, Sq, D], Out [B, H, Sq, Dv] and LSE, if present, [B, H, Sq]. When queries are packed,
	// Sq counts all tokens, the batch stride is zero and entry b starts at row CumulativeQ[b].
	Q, Out, LSE tensor.View
	// Saved, if present, is [B, H, Sq, 2] with the type and rows of LSE. It holds a reference score m in natural units
	// and log Σ exp(s − m), the sink included, so that a weight is exp((s − m) − logsum) even beside a huge mask.
	// Any m serves that keeps this accurate. A row that sees no key has (0, −inf), or a pair that sums to its sink.
	Saved tensor.View
	// K is [B, Hkv, Sk, D] and V [B, Hkv, Sk, Dv], packed in the same way under CumulativeKV.
	// Under a BlockTable they are [pages, Hkv, PageSize, D or Dv].
	K, V tensor.View

	// These may be absent.
	Mask                      tensor.View // [B, H, Sq, Sk]
	Slopes, Sinks             tensor.View // [H]
	QLengths, KVLengths       tensor.View // [B]
	CumulativeQ, CumulativeKV tensor.View // [B+1]
	BlockTable                tensor.View // [B, Sk/PageSize]

	Dropout Dropout
	// Resumes says that the results already hold those over other keys, and so have the accumulator's type and rows
	// without gaps. The forward pass merges into Out and Saved, and the backward pass adds to DQ, DK and DV.
	// It takes no lengths, packing, sinks or LSE, and CUDA lacks it.
	Resumes bool

	Scale    float64
	HasScale bool
	Softcap  float64 // 0 for none
	// QOffset is the first query's position if HasQOffset, which otherwise is L − Lq.
	QOffset    int
	HasQOffset bool
	// A query at position p sees keys p−Left to p+Right. Check folds Causal into Right.
	Left, Right int
	Causal      bool

	B, H, Hkv, Sq, Sk, D, Dv, PageSize int
}

// Group is the number of query heads that share a KV head.
func (p *Attention) Group() int { return p.H / p.Hkv }

// Empty reports whether there is nothing to write.
func (p *Attention) Empty() bool {
	return p.H == 0 || p.Sq == 0 || (p.B == 0 && !p.CumulativeQ.Present())
}

// Trains reports whether the problem needs a device that has a backward pass.
func (p *Attention) Trains() bool { return p.Saved.Present() && !p.Resumes || p.Dropout.Active() }

const attentionArguments = 15

// Arguments lists the tensors.
func (p *Attention) Arguments() [attentionArguments]Argument {
	return [...]Argument{
		{"q", &p.Q, 0}, {"k", &p.K, 0}, {"v", &p.V, 0}, {"out", &p.Out, Output}, {"lse", &p.LSE, Output | Optional},
		{"mask", &p.Mask, Optional}, {"alibi_slopes", &p.Slopes, Optional}, {"sinks", &p.Sinks, Optional},
		{"q_lengths", &p.QLengths, Optional}, {"kv_lengths", &p.KVLengths, Optional},
		{"cumulative_q", &p.CumulativeQ, Optional}, {"cumulative_kv", &p.CumulativeKV, Optional},
		{"block_table", &p.BlockTable, Optional},
		{"saved", &p.Saved, Output | Optional}, {"dropout_seed", &p.Dropout.SeedTensor, Optional},
	}
}

// Check checks the arguments and brings them to the one form that back ends see.
// It reads lengths and tables only if they are in CPU memory; elsewhere the kernel checks them.
func (p *Attention) Check() error {
	arguments := p.Arguments()
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	return p.checkMeaning(p.Resumes)
}

func (p *Attention) checkMeaning(summedOut bool) error {
	var c checker
	if p.checkTypes(&c, summedOut); c.err == nil {
		p.checkCombination(&c)
	}
	if c.err == nil {
		p.checkQueries(&c)
	}
	if c.err == nil {
		p.checkKeys(&c)
	}
	if c.err == nil {
		p.checkOptions(&c)
	}
	if c.err == nil && p.Q.Buffer.Host != nil {
		p.checkLengths(&c)
	}
	return c.err
}

func (p *Attention) checkTypes(c *checker, summedOut bool) {
	c.float("q", &p.Q)
	c.sameType("k", &p.K, "q", &p.Q)
	c.sameType("v", &p.V, "q", &p.Q)
	c.resultType("out", &p.Out, "q", &p.Q, summedOut)
	c.dtype("lse", &p.LSE, p.Q.DType.Accumulator())
	c.dtype("saved", &p.Saved, p.Q.DType.Accumulator())
	c.dtype("mask", &p.Mask, tensor.Bool, tensor.Float32, p.Q.DType)
	c.dtype("alibi_slopes", &p.Slopes, tensor.Float32, p.Q.DType)
	c.dtype("sinks", &p.Sinks, tensor.Float32, p.Q.DType)
	c.integer("q_lengths", &p.QLengths)
	c.integer("kv_lengths", &p.KVLengths)
	c.integer("cumulative_q", &p.CumulativeQ)
	c.integer("cumulative_kv", &p.CumulativeKV)
	c.integer("block_table", &p.BlockTable)
}

func (c *checker) resultType(name string, v *tensor.View, otherName string, other *tensor.View, summed bool) {
	if summed {
		c.dtype(name, v, other.DType.Accumulator())
	} else {
		c.sameType(name, v, otherName, other)
	}
}

func (p *Attention) checkCombination(c *checker) {
	packedQ, packedKV := p.CumulativeQ.Present(), p.CumulativeKV.Present()
	switch {
	case packedQ && p.QLengths.Present():
		c.invalid("q_lengths and cumulative_q are both given; packed queries take their lengths from cumulative_q alone")
	case packedKV && p.KVLengths.Present():
		c.invalid("kv_lengths and cumulative_kv are both given; packed keys take their lengths from cumulative_kv alone")
	case packedKV && p.BlockTable.Present():
		c.invalid("block_table and cumulative_kv are both given; a paged cache takes kv_lengths")
	case (packedQ || packedKV) && p.Mask.Present():
		c.invalid("mask is given with a packed batch; a mask needs tensors of shape [B, H, S, D]")
	}
}

func (p *Attention) checkQueries(c *checker) {
	if !p.CumulativeQ.Present() {
		c.rank("q", &p.Q, 4, "[B, H, Sq, D]")
		p.B, p.H, p.Sq, p.D = p.Q.Shape[0], p.Q.Shape[1], p.Q.Shape[2], p.Q.Shape[3]
	} else {
		c.rank("q", &p.Q, 3, "[tokens, H, D], as cumulative_q is given,")
		if c.rank("cumulative_q", &p.CumulativeQ, 1, "[B+1]"); p.CumulativeQ.Len() == 0 {
			c.invalid("cumulative_q is empty; [B+1] entries that start with 0 are needed")
		}
		p.B, p.H, p.Sq, p.D = p.CumulativeQ.Shape[0]-1, p.Q.Shape[1], p.Q.Shape[0], p.Q.Shape[2]
	}
	c.within("the head size of q", p.D, 1, MaxHeadSize)
	c.within("the length of q", p.Sq, 0, MaxLength)
	c.within("the number of heads in q", p.H, 0, MaxLength)
	c.within("the batch size of q", p.B, 0, MaxLength)
}

func (p *Attention) checkKeys(c *checker) {
	k := &p.K.Shape
	switch {
	case p.BlockTable.Present():
		c.rank("k", &p.K, 4, "[pages, page size, Hkv, D], as block_table is given,")
		c.rank("v", &p.V, 4, "[pages, page size, Hkv, Dv], as block_table is given,")
		p.PageSize, p.Hkv, p.Dv = k[1], k[2], p.V.Shape[3]
		c.shape("k", &p.K, "[pages, page size, Hkv, D]", k[0], p.PageSize, p.Hkv, p.D)
		c.shape("v", &p.V, "[pages, page size, Hkv, Dv]", k[0], p.PageSize, p.Hkv, p.Dv)
		p.Sk = c.pagedCapacity(&p.BlockTable, p.B, k[0], p.PageSize)
		p.K.Swap(1, 2)
		p.V.Swap(1, 2)
	case p.CumulativeKV.Present():
		c.rank("k", &p.K, 3, "[tokens, Hkv, D], as cumulative_kv is given,")
		c.rank("v", &p.V, 3, "[tokens, Hkv, Dv], as cumulative_kv is given,")
		p.Sk, p.Hkv, p.Dv = k[0], k[1], p.V.Shape[2]
		c.shape("k", &p.K, "[tokens, Hkv, D]", p.Sk, p.Hkv, p.D)
		c.shape("v", &p.V, "[tokens, Hkv, Dv]", p.Sk, p.Hkv, p.Dv)
		c.shape("cumulative_kv", &p.CumulativeKV, "[B+1]", p.B+1)
		unpack(&p.K, p.B)
		unpack(&p.V, p.B)
	default:
		c.rank("k", &p.K, 4, "[B, Hkv, Sk, D]")
		c.rank("v", &p.V, 4, "[B, Hkv, Sk, Dv]")
		p.Hkv, p.Sk, p.Dv = k[1], k[2], p.V.Shape[3]
		c.shape("k", &p.K, "[B, Hkv, Sk, D]", p.B, p.Hkv, p.Sk, p.D)
		c.shape("v", &p.V, "[B, Hkv, Sk, Dv]", p.B, p.Hkv, p.Sk, p.Dv)
	}
	c.within("the head size of v", p.Dv, 1, MaxHeadSize)
	c.within("the length of k", p.Sk, 0, MaxLength)
	if p.H > 0 && (p.Hkv == 0 || p.H%p.Hkv != 0) {
		c.invalid("k has %d heads; a divisor of the %d heads of q is needed", p.Hkv, p.H)
	}

	if !p.CumulativeQ.Present() {
		c.shape("out", &p.Out, "[B, H, Sq, Dv]", p.B, p.H, p.Sq, p.Dv)
		c.shape("lse", &p.LSE, "[B, H, Sq]", p.B, p.H, p.Sq)
		c.shape("saved", &p.Saved, "[B, H, Sq, 2]", p.B, p.H, p.Sq, 2)
		return
	}
	c.shape("out", &p.Out, "[tokens, H, Dv]", p.Sq, p.H, p.Dv)
	c.shape("lse", &p.LSE, "[tokens, H]", p.Sq, p.H)
	c.shape("saved", &p.Saved, "[tokens, H, 2]", p.Sq, p.H, 2)
	if c.err == nil {
		unpack(&p.Q, p.B)
		unpack(&p.Out, p.B)
		unpack(&p.LSE, p.B)
		unpack(&p.Saved, p.B)
	}
}

// unpack turns [tokens, heads, …] into [batch, heads, tokens, …].
func unpack(v *tensor.View, batch int) {
	if v.Present() && v.Rank < tensor.MaxRank {
		v.Swap(0, 1)
		v.Repeat(0, batch)
	}
}

// pagedCapacity checks a block table's shape and returns the keys that one of its rows can hold.
func (c *checker) pagedCapacity(table *tensor.View, batch, pages, pageSize int) int {
	c.rank("block_table", table, 2, "[B, pages]")
	c.shape("block_table", table, "[B, pages]", batch, table.Shape[1])
	c.within("the page size", pageSize, 1, MaxLength)
	c.within("the number of pages", pages, 0, MaxLength)
	c.within("the number of columns in block_table", table.Shape[1], 0, MaxLength/max(pageSize, 1))
	return table.Shape[1] * pageSize
}

func (p *Attention) checkOptions(c *checker) {
	c.shape("alibi_slopes", &p.Slopes, "[H]", p.H)
	c.shape("sinks", &p.Sinks, "[H]", p.H)
	c.shape("q_lengths", &p.QLengths, "[B]", p.B)
	c.shape("kv_lengths", &p.KVLengths, "[B]", p.B)
	if p.Mask.Present() && !p.Mask.Broadcast(p.B, p.H, p.Sq, p.Sk) {
		c.invalid("mask has shape %v; one that broadcasts to [B, H, Sq, Sk] = %v is needed", p.Mask.Dims(), []int{p.B, p.H, p.Sq, p.Sk})
	}

	// Scores are kept in the accumulator type, so its range bounds the factors.
	largest, smallest := math.MaxFloat64, 0x1p-1022
	if p.Q.DType != tensor.Float64 {
		largest, smallest = math.MaxFloat32, 0x1p-126
	}
	if !p.HasScale {
		p.Scale = 1 / math.Sqrt(float64(p.D))
	}
	if !(math.Abs(p.Scale) <= largest) {
		c.invalid("scale is %v; a finite %v value is needed", p.Scale, p.Q.DType.Accumulator())
	}
	if p.Softcap != 0 && !(p.Softcap >= smallest && p.Softcap <= largest) {
		c.invalid("softcap is %v; a positive, finite %v value is needed", p.Softcap, p.Q.DType.Accumulator())
	}

	p.Dropout.check(c)
	c.within("q_offset", p.QOffset, -MaxLength, MaxLength)
	if p.Left < 0 || p.Right < 0 {
		c.invalid("window has a side of %d; each side must be 0 or more, or left unset to be open", min(p.Left, p.Right))
	}
	p.Left, p.Right = min(p.Left, Open), min(p.Right, Open)
	if p.Causal {
		p.Right = 0
	}
}
