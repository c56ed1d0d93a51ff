package conformance

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// Layers tests Gather, the norms and Activate on one of the CPU's kernel families or, if that is "", on the device's choice.
func (s Suite) Layers(t *testing.T, kernel string) {
	r := &runner{Suite: s, kernel: kernel}
	if !r.hasLayers() {
		r.layersRefused(t)
		return
	}
	r.gatherOutOfRange(t)
	for n := range 96 * (s.Rounds + 1) {
		r.layer(t, "norm", n, (*layerCase).checkNorm)
		r.layer(t, "activate", n, (*layerCase).checkActivate)
		r.layer(t, "gather", n, (*layerCase).checkGather)
	}
	for _, dtype := range floatTypes {
		r.parallel(t, fmt.Sprint("activate-range-", dtype), 0, func(t *testing.T) { r.activateRange(t, dtype) })
	}
}

func (r *runner) hasLayers() bool { return !strings.HasPrefix(r.Device.String(), "opencl") }

func (r *runner) layersRefused(t *testing.T) {
	stage := workload.Stage{Device: r.Device}
	defer closeStage(t, &stage)
	matrix := func() flashcore.Tensor { return stage.Place(workload.NewArray(f32, workload.Dense, 2, 2)) }
	out, x, indices := matrix(), matrix(), stage.Place(workload.Integers(flashcore.Int32, workload.Dense, []int{1, 0}))
	for name, err := range map[string]error{
		"Gather":    flashcore.Gather(out, x, indices, flashcore.GatherOptions{}),
		"LayerNorm": flashcore.LayerNorm(out, x, flashcore.NormOptions{}),
		"RMSNorm":   flashcore.RMSNorm(out, x, flashcore.NormOptions{}),
		"SiLU":      flashcore.Activate(out, x, flashcore.SiLU, flashcore.ActivateOptions{}),
		"GELU":      flashcore.MatMul(out, x, x, flashcore.MatMulOptions{Activation: flashcore.GELU}),
	} {
		if !errors.Is(err, flashcore.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("the error is %v; want an ErrUnsupported that names %s", err, name)
		}
	}
}

// layerCase is a seeded shape and type, with the arrays drawn for it.
type layerCase struct {
	*testing.T
	workload.Stage

	random *rand.Rand
	kernel string
	dtype  flashcore.DType
	size   []int
	slow   bool // any layout may be drawn
}

// layer draws a case. Rows end below, at and above the sizes of vectors, warps and patches.
func (r *runner) layer(t *testing.T, name string, n int, check func(*layerCase)) {
	random := rand.New(rand.NewPCG(uint64(n), 9))
	size := pick(random, []int{}, []int{1}, []int{9}, []int{2, 3}, []int{2, 1, 3, 2, 2}, []int{3, 0}, []int{3, 47}, []int{1500})
	columns := []int{1, 3, 15, 16, 17, 64, 100, 129, 384, 576, 1031, 4096, 8200, 0}
	if n%16 == 15 {
		size, columns = []int{2}, []int{1 << 18, 20001}
	} else if slices.Contains(size, 1500) {
		columns = columns[:10]
	}
	c := layerCase{Stage: workload.Stage{Device: r.Device}, random: random, kernel: r.kernel, dtype: floatTypes[(n+n/16)%4], slow: n%3 == 0}
	c.size = slices.Concat(size, []int{pick(random, columns...)})
	const operations = 200 // about as slow as an element, on the emulator
	work := float64(operations)
	for _, length := range c.size {
		work *= float64(length)
	}
	r.parallel(t, fmt.Sprintf("%s-%03d", name, n), work, func(t *testing.T) {
		c.T = t
		defer closeStage(t, &c.Stage)
		check(&c)
	})
}

func (c *layerCase) array(dtype flashcore.DType, size ...int) tensor.View {
	return workload.NewArray(dtype, randomLayouts(c.random, c.slow).Out, size...)
}

func (c *layerCase) normal(dtype flashcore.DType, size ...int) tensor.View {
	v := c.array(dtype, size...)
	workload.FillNormal(&v, c.random)
	return v
}

// sometimes is a normal array, or else absent.
func (c *layerCase) sometimes(dtype flashcore.DType, size ...int) tensor.View {
	if c.random.IntN(3) == 0 {
		return tensor.View{}
	}
	return c.normal(dtype, size...)
}

// output is a new array, or one of the inputs.
func (c *layerCase) output(inputs ...tensor.View) tensor.View {
	if input := pick(c.random, inputs...); input.Present() && c.random.IntN(2) == 0 {
		return input
	}
	return c.array(c.dtype, c.size...)
}

func (c *layerCase) judge(name string, out tensor.View, oracle func(index ...int) reference.Row) {
	c.Helper()
	result, err := c.Result(out, tensor.View{})
	if err == nil && out.Len() > 0 {
		_, err = result.Judge(oracle, 64)
	}
	if err != nil {
		c.Errorf("%s, %v with strides %v: %v", name, &out, out.Strides[:out.Rank], err)
	}
}

func (c *layerCase) checkNorm() {
	d := c.size[len(c.size)-1]
	n := reference.Norm{
		X: c.normal(c.dtype, c.size...), Residual: c.sometimes(c.dtype, c.size...), Centred: c.random.IntN(2) == 0,
		Weight: c.sometimes(pick(c.random, c.dtype, f32), d), Bias: c.sometimes(pick(c.random, c.dtype, f32), d),
	}
	if level := pick(c.random, 0.0, 0, 8); level != 0 && d > 16 { // a mean that the variance must not be taken from squares beside
		workload.Fill(&n.X, func(index []int) float64 { return n.X.Float(index...) + level })
	}
	out, sum := c.output(n.X, n.Residual), pick(c.random, tensor.View{}, c.output(n.X, n.Residual))
	if sum.Buffer == out.Buffer {
		sum = tensor.View{}
	}
	options := flashcore.NormOptions{
		Weight: c.Place(n.Weight), Bias: c.Place(n.Bias), Residual: c.Place(n.Residual), Sum: c.Place(sum), Kernel: c.kernel,
		Epsilon: pick(c.random, flashcore.Optional[float64]{}, flashcore.Some(1e-12), flashcore.Some(0.5)),
	}
	name, norm := "RMSNorm", flashcore.RMSNorm
	if n.Epsilon = options.Epsilon.Or(1e-5); n.Centred {
		name, norm = "LayerNorm", flashcore.LayerNorm
	}
	must(c.T, norm(c.Place(out), c.Place(n.X), options))
	if c.judge(name, out, n.Row); sum.Present() {
		c.judge("the sum of "+name, sum, n.Sum)
	}
}

func (c *layerCase) checkActivate() {
	x, gate, activation := c.normal(c.dtype, c.size...), c.sometimes(c.dtype, c.size...), pick(c.random, flashcore.GELU, flashcore.SiLU)
	if c.random.IntN(6) == 0 {
		x.Strides[0] = 0
	}
	out := c.output(gate)
	if x.Strides[0] != 0 {
		out = c.output(x, gate)
	}
	must(c.T, flashcore.Activate(c.Place(out), c.Place(x), activation, flashcore.ActivateOptions{Gate: c.Place(gate), Kernel: c.kernel}))
	c.judge(activation.String(), out, func(index ...int) reference.Row { return reference.Activate(activation, &x, &gate, index...) })
}

// activateRange sweeps both tails, and takes the values that are not finite.
func (r *runner) activateRange(t *testing.T, dtype flashcore.DType) {
	values := []float64{math.NaN(), math.Inf(1), 6e4, -6e4, 800, -800, 100, -100, 0x1p-14, -0x1p-14}
	for x := -20.0; x <= 20; x += 1.0 / 32 {
		values = append(values, x)
	}
	x, out := workload.NewArray(dtype, workload.Dense, len(values)), workload.NewArray(dtype, workload.Dense, len(values))
	workload.Fill(&x, func(index []int) float64 { return values[index[0]] })
	c := layerCase{T: t, Stage: workload.Stage{Device: r.Device}}
	defer closeStage(t, &c.Stage)
	for _, activation := range []flashcore.Activation{flashcore.GELU, flashcore.SiLU} {
		must(t, flashcore.Activate(c.Place(out), c.Place(x), activation, flashcore.ActivateOptions{Kernel: r.kernel}))
		got, err := c.Fetch(out)
		must(t, err)
		for i, want := range reference.Activate(activation, &x, &tensor.View{}).Out {
			if !workload.Near(got.Float(i), want, workload.Tolerance(dtype)*max(math.Abs(want), 0.1)) {
				t.Fatalf("%v(%v) is %v; the oracle has %v", activation, x.Float(i), got.Float(i), want)
			}
		}
	}
}

func (c *layerCase) checkGather() {
	leading, d, count := c.size[:len(c.size)-1], c.size[len(c.size)-1], pick(c.random, 1, 5)
	from := pick(c.random, c.dtype, pick(c.random, floatTypes...))
	if c.random.IntN(6) == 0 {
		c.dtype = pick(c.random, flashcore.Bool, flashcore.Int32, flashcore.Int64)
		from = c.dtype
	}
	table, indices, out := c.array(from, count, d), c.array(pick(c.random, flashcore.Int32, flashcore.Int64), leading...), c.array(c.dtype, c.size...)
	workload.Fill(&table, func([]int) float64 { return float64(c.random.IntN(1<<14)-1<<13) / 1024 })
	workload.Fill(&indices, func([]int) float64 { return float64(c.random.IntN(count)) })
	must(c.T, flashcore.Gather(c.Place(out), c.Place(table), c.Place(indices), flashcore.GatherOptions{}))

	workload.Fill(&out, func(index []int) float64 {
		return table.Float(indices.Int(index[:len(leading)]...), index[len(leading)])
	})
	if err := matchExactly(&c.Stage, "out", out); err != nil {
		c.Errorf("gathering %v from %v: %v", &out, &table, err)
	}
}

func (r *runner) gatherOutOfRange(t *testing.T) {
	r.serial(t, "gather-out-of-range", func(t *testing.T) {
		stage := workload.Stage{Device: r.Device}
		defer closeStage(t, &stage)
		table, out := workload.NewArray(f32, workload.Dense, 5, 8), workload.NewArray(f32, workload.Dense, 2, 8)
		for _, index := range []int{-1, 5, 1 << 30, 1<<32 + 1} {
			indices := workload.Integers(flashcore.Int64, workload.Dense, []int{4, index})
			r.wantInvalid(t, fmt.Sprint("index ", index), flashcore.Gather(stage.Place(out), stage.Place(table), stage.Place(indices), flashcore.GatherOptions{}))
			r.wantGuardsIntact(t, &stage, out)
		}
	})
}
