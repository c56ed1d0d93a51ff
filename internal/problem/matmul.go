package problem

import (
	"math"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// MaxSide bounds M, N, K and each batch axis of a product, so that kernels can count in 32 bits.
const MaxSide = 1 << 30

// MatMul is Out = Alpha·A·B + Beta·Out + Bias. The caller fills the fields down to Epilogue and calls Check,
// and then hands the problem to a device through Each.
type MatMul struct {
	Call

	// A device sees A as [B0, B1, M, K], B as [B0, B1, K, N] and Out as [B0, B1, M, N]. A broadcast axis has stride 0,
	// and so has any axis of length 1. B0 is 1 unless the batch needs two strides. K alone may be 0.
	// A and Out have one type. So has B, or else it has half precision and they are Float32.
	A, B, Out tensor.View
	Epilogue
	// Packed says that B is one matrix whose buffer the CPU has packed for the kernel family named in Call.
	Packed bool

	M, N, K int
}

// Epilogue is what becomes of each sum on its way to Out.
type Epilogue struct {
	// With a Beta of 0, Out is not read.
	Alpha, Beta float64
	// Bias is absent, or [N] in Float32 or the type of A or B.
	Bias tensor.View
	// Activation, if not zero, is applied last.
	Activation Activation
}

// Empty reports whether there is nothing to write.
func (p *MatMul) Empty() bool { return p.Out.Len() == 0 }

// Batch is the number of matrices in Out.
func (p *MatMul) Batch() int { return p.Out.Shape[0] * p.Out.Shape[1] }

// Arguments lists the tensors.
func (p *MatMul) Arguments() [4]Argument {
	return [...]Argument{{"a", &p.A, 0}, {"b", &p.B, 0}, {"out", &p.Out, Output}, {"bias", &p.Bias, Optional}}
}

// Check checks the arguments, and brings them to the fewest batch axes, at least two.
func (p *MatMul) Check() error {
	arguments := p.Arguments()
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	var c checker
	c.float("a", &p.A)
	if p.A.DType != tensor.Float32 || p.B.DType.Size() != 2 {
		c.sameType("b", &p.B, "a", &p.A)
	}
	c.sameType("out", &p.Out, "a", &p.A)
	c.dtype("bias", &p.Bias, tensor.Float32, p.A.DType, p.B.DType)
	c.factor("alpha", p.Alpha, p.A.DType)
	c.factor("beta", p.Beta, p.A.DType)
	c.activation(p.Activation, 0)
	if c.err == nil {
		p.checkShapes(&c)
	}
	if c.err == nil && !p.Empty() {
		p.simplifyBatch()
	}
	return c.err
}

// factor checks a number by which sums of a type are multiplied.
func (c *checker) factor(name string, value float64, dtype tensor.DType) {
	largest := math.MaxFloat32
	if dtype == tensor.Float64 {
		largest = math.MaxFloat64
	}
	if !(math.Abs(value) <= largest) {
		c.invalid("%s is %v; a finite %v value is needed", name, value, dtype.Accumulator())
	}
}

// ResultShape is the shape that Out must have, given A and B.
func (p *MatMul) ResultShape() ([]int, error) {
	var c checker
	a, b := p.A, p.B
	shape := p.stack(&c, &a, &b, make([]int, tensor.MaxRank))
	return shape, c.err
}

// stack applies NumPy's rules to copies of A and B, which leaves two stacks of matrices with the same batch axes.
// It returns the result's shape, at the start of room.
func (p *MatMul) stack(c *checker, a, b *tensor.View, room []int) []int {
	if p.A.Rank == 0 || p.B.Rank == 0 {
		c.invalid("a has shape %v and b has shape %v; each needs at least one axis", p.A.Dims(), p.B.Dims())
		return nil
	}
	if a.Rank == 1 {
		a.Repeat(0, 1)
	}
	if b.Rank == 1 {
		b.Repeat(1, 1)
	}
	p.M, p.K, p.N = a.Shape[a.Rank-2], a.Shape[a.Rank-1], b.Shape[b.Rank-1]
	if depth := b.Shape[b.Rank-2]; depth != p.K {
		c.invalid("a has shape %v and b has shape %v; the %d columns of a must match the %d rows of b", p.A.Dims(), p.B.Dims(), p.K, depth)
	}

	batch := room[:max(a.Rank, b.Rank)-2]
	for axis := range batch {
		batch[axis] = 1
		for _, v := range [...]*tensor.View{a, b} {
			if own := axis - len(batch) + int(v.Rank) - 2; own >= 0 && v.Shape[own] != 1 {
				batch[axis] = v.Shape[own]
			}
		}
		c.within("the length of a batch axis", batch[axis], 0, MaxSide)
	}
	if c.err == nil && !(a.Broadcast(append(batch, p.M, p.K)...) && b.Broadcast(append(batch, p.K, p.N)...)) {
		c.invalid("a has shape %v and b has shape %v; the axes before their last two must broadcast together", p.A.Dims(), p.B.Dims())
	}
	result := batch
	if p.A.Rank > 1 {
		result = append(result, p.M)
	}
	if p.B.Rank > 1 {
		result = append(result, p.N)
	}
	return result
}

func (p *MatMul) checkShapes(c *checker) {
	var room [tensor.MaxRank]int
	a, b := p.A, p.B
	result := p.stack(c, &a, &b, room[:])
	c.shape("out", &p.Out, "the shape of a·b", result...)
	c.shape("bias", &p.Bias, "[N]", p.N)
	c.within("the number of rows in a", p.M, 0, MaxSide)
	c.within("the number of columns in a", p.K, 0, MaxSide)
	c.within("the number of columns in b", p.N, 0, MaxSide)
	if c.err != nil {
		return
	}
	if p.A.Rank == 1 {
		p.Out.Repeat(int(a.Rank)-2, 1)
	}
	if p.B.Rank == 1 {
		p.Out.Repeat(int(a.Rank)-1, 1)
	}
	p.A, p.B = a, b
}

func (p *MatMul) operands() [3]*tensor.View { return [...]*tensor.View{&p.A, &p.B, &p.Out} }

// simplifyBatch joins each batch axis to the next where strides allow. Matrices that share B become more rows.
func (p *MatMul) simplifyBatch() {
	for axis := int(p.Out.Rank) - 3; axis >= 0; axis-- {
		p.join(axis)
	}
	for _, v := range p.operands() {
		for v.Rank < 4 {
			v.Repeat(0, 1)
		}
		for axis, length := range v.Shape[:v.Rank] {
			if length == 1 {
				v.Strides[axis] = 0
			}
		}
	}
	p.M = p.Out.Shape[p.Out.Rank-2]
}

func (p *MatMul) join(axis int) {
	outer, inner, rows := p.Out.Shape[axis], p.Out.Shape[axis+1], axis == int(p.Out.Rank)-3
	follows := func(v *tensor.View) bool { return inner == 1 || v.Strides[axis] == inner*v.Strides[axis+1] }
	joins := outer*inner <= MaxSide && follows(&p.A) && follows(&p.Out) && (rows && p.B.Strides[axis] == 0 || !rows && follows(&p.B))
	if outer > 1 && !joins {
		return
	}
	for _, v := range p.operands() {
		if !rows || v != &p.B {
			if inner == 1 {
				v.Strides[axis+1] = v.Strides[axis]
			}
			v.Shape[axis+1] *= outer
		}
		v.Select(axis, 0)
	}
}

// Each calls run with the problem, or if that has more than two batch axes, with each part of it that has two.
func (p *MatMul) Each(run func(*MatMul) error) error {
	if p.Out.Rank == 4 {
		return run(p)
	}
	whole := *p
	for index := range whole.Out.Shape[0] {
		*p = whole
		for _, v := range p.operands() {
			v.Select(0, index)
		}
		if err := p.Each(run); err != nil {
			return err
		}
	}
	return nil
}

// IsTinyBatch reports whether each matrix would fill a mere corner of a GPU's tile, and there are enough of them to
// keep it busy while threads walk whole sums.
func (p *MatMul) IsTinyBatch() bool {
	const fewestMatrices, mostTerms = 16, 4096
	return p.Batch() >= max(fewestMatrices, p.K/4) && float64(p.M)*float64(p.N)*float64(max(p.K, 1)) <= mostTerms
}
