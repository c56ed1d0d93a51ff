package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// MatMulSpec describes a product.
type MatMulSpec struct {
	// BType is that of b if it is not DType, and Bias that of the bias if there is one.
	DType, BType, Bias tensor.DType
	M, N, K            int
	// ABatch and BBatch are the leading axes of each operand.
	ABatch, BBatch []int
	// AVector and BVector pass an operand that has one row or column, and no batch, without that axis.
	AVector, BVector bool
	// Packed passes b, which is one matrix, as Weights.
	Packed          bool
	Alpha           flashcore.Optional[float64]
	Beta            float64
	Activation      flashcore.Activation
	A, B, Out, Rest Layout
	Seed            uint64
}

// String describes the problem on one line.
func (s MatMulSpec) String() string {
	line := words{fmt.Sprintf("matmul %v %d,%d,%d", s.DType, s.M, s.N, s.K)}
	alpha, hasAlpha := s.Alpha.Get()
	line.add(s.BType != 0, "b=%v", s.BType)
	line.add(s.ABatch != nil || s.BBatch != nil, "batches=%v,%v", s.ABatch, s.BBatch)
	line.add(s.AVector, "a_vector")
	line.add(s.BVector, "b_vector")
	line.add(s.Packed, "packed")
	line.add(hasAlpha, "alpha=%v", alpha)
	line.add(s.Beta != 0, "beta=%v", s.Beta)
	line.add(s.Activation != 0, "activation=%v", s.Activation)
	line.add(s.Bias != 0, "bias=%v", s.Bias)
	line.add([...]Layout{s.A, s.B, s.Out, s.Rest} != [4]Layout{}, "layouts=%v", []Layout{s.A, s.B, s.Out, s.Rest})
	return line.String()
}

// Batch is the leading axes of out.
func (s MatMulSpec) Batch() []int {
	long, short := slices.Clone(s.ABatch), s.BBatch
	if len(long) < len(short) {
		long, short = slices.Clone(s.BBatch), s.ABatch
	}
	for i, length := range short {
		if length != 1 {
			long[len(long)-len(short)+i] = length
		}
	}
	return long
}

// Cost counts two operations for each multiply-add, and each tensor's bytes once.
func (s MatMulSpec) Cost() (operations, bytes float64) {
	elements := func(batch []int, rows, columns int) float64 {
		count := float64(rows) * float64(columns)
		for _, length := range batch {
			count *= float64(length)
		}
		return count
	}
	a, b, out := elements(s.ABatch, s.M, s.K), elements(s.BBatch, s.K, s.N), elements(s.Batch(), s.M, s.N)
	return 2 * out * float64(s.K), (a+out)*float64(s.DType.Size()) + b*float64(cmp.Or(s.BType, s.DType).Size())
}

// Draw is Build for a Problem.
func (s MatMulSpec) Draw(seed uint64) Placer {
	s.Seed = seed
	data := s.Build()
	return func(device flashcore.Device, kernel string) Trial { return data.Place(device, kernel) }
}

// MatMul is a product's data in CPU memory. Old is poisoned unless beta needs it.
type MatMul struct {
	reference.MatMul

	spec MatMulSpec
}

// Build makes the data, which is standard normal.
func (s MatMulSpec) Build() *MatMul {
	random := rand.New(rand.NewPCG(s.Seed, 1))
	normal := func(dtype tensor.DType, layout Layout, batch []int, shape ...int) tensor.View {
		v := NewArray(dtype, layout, slices.Concat(batch, shape)...)
		FillNormal(&v, random)
		return v
	}
	m := &MatMul{spec: s}
	m.Alpha, m.Beta, m.Activation = s.Alpha.Or(1), s.Beta, s.Activation
	m.A, m.B = normal(s.DType, s.A, s.ABatch, s.M, s.K), normal(cmp.Or(s.BType, s.DType), s.B, s.BBatch, s.K, s.N)
	if s.A == Repeated {
		m.A.Strides[m.A.Rank-2] = 0
	}
	if s.B == Repeated {
		m.B.Strides[m.B.Rank-2] = 0
	}
	if s.Beta == 0 {
		m.Old = NewArray(s.DType, s.Out, append(s.Batch(), s.M, s.N)...)
	} else {
		m.Old = normal(s.DType, s.Out, s.Batch(), s.M, s.N)
	}
	if s.Bias != 0 {
		m.Bias = normal(s.Bias, s.Rest, nil, s.N)
	}
	return m
}

// MatMulCall is a product on a device.
type MatMulCall struct {
	Stage

	Out, A, B flashcore.Tensor
	Options   flashcore.MatMulOptions
	data      *MatMul
}

// Place copies the product to a device, to run on a kernel family or, if that is "", on the device's choice.
func (m *MatMul) Place(device flashcore.Device, kernel string) *MatMulCall {
	a, b, out := m.A, m.B, m.Old
	if m.spec.AVector {
		a.Select(0, 0)
		out.Select(int(out.Rank)-2, 0)
	}
	if m.spec.BVector {
		b.Select(1, 0)
		out.Select(int(out.Rank)-1, 0)
	}
	c := &MatMulCall{Stage: Stage{Device: device}, data: m}
	c.Out, c.A, c.B = c.Place(out), c.Place(a), c.Place(b)
	c.Options = flashcore.MatMulOptions{Alpha: m.spec.Alpha, Beta: m.Beta, Bias: c.Place(m.Bias), Activation: m.Activation, Kernel: kernel}
	return c
}

// Start calls MatMul, which on a GPU only queues the work.
func (c *MatMulCall) Start() error {
	if !c.data.spec.Packed {
		return flashcore.MatMul(c.Out, c.A, c.B, c.Options)
	}
	if err := c.pack(); err != nil {
		return err
	}
	return c.weights.MatMul(c.Out, c.A, c.Options)
}

// Within is for a Trial.
func (c *MatMulCall) Within(ctx context.Context) { c.Options.Context = ctx }

// StartOn is Start for a Trial.
func (c *MatMulCall) StartOn(stream flashcore.Stream) error {
	c.Options.Stream = stream
	return c.Start()
}

func (c *MatMulCall) pack() error {
	if c.weights != nil {
		return nil
	}
	weights, err := flashcore.Pack(c.B, flashcore.PackOptions{Input: c.A.DType(), Kernel: c.Options.Kernel})
	if err == nil {
		c.weights = &weights
	}
	return err
}

// Fetch waits for the device, and returns what out holds.
func (c *MatMulCall) Fetch() (Result, error) { return c.Result(c.data.Old, tensor.View{}) }

// Run calls MatMul and fetches the result.
func (c *MatMulCall) Run() (Result, error) {
	if err := c.Start(); err != nil {
		return Result{}, err
	}
	return c.Fetch()
}

// Check calls MatMul and judges the result.
func (c *MatMulCall) Check() (Accuracy, error) {
	result, err := c.Run()
	if err != nil {
		return Accuracy{}, err
	}
	return c.data.Judge(result)
}

// Describe says which kernel the product runs on.
func (c *MatMulCall) Describe() (flashcore.KernelInfo, error) {
	if !c.data.spec.Packed {
		return flashcore.DescribeMatMul(c.Out, c.A, c.B, c.Options)
	}
	if err := c.pack(); err != nil {
		return flashcore.KernelInfo{}, err
	}
	return c.weights.Describe(c.Out, c.A, c.Options)
}

// Judge compares a result with the oracle: on every row of a small product, and on a sample of a large one.
func (m *MatMul) Judge(result Result) (Accuracy, error) {
	const products, fewestRows = 1 << 23, 4
	if result.Out.Len() == 0 {
		return Accuracy{}, CheckGuards("out", &result.Out)
	}
	return result.Judge(m.Row, max(products/(m.spec.N+8)/(m.spec.K+1), fewestRows))
}
