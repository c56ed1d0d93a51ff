package workload

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// The gradients, in the order of Gradients.
const (
	DQ = iota
	DK
	DV
	DSinks
	DMask
)

var gradientNames = [...]string{"dq", "dk", "dv", "d_sinks", "d_mask"}

// Gradients holds the arrays that a backward pass writes. The last two may be absent.
type Gradients [len(gradientNames)]tensor.View

// SameBits reports whether two sets of gradients of one layout are identical.
func (g *Gradients) SameBits(other *Gradients) bool {
	return slices.EqualFunc(g[:], other[:], func(a, b tensor.View) bool { return !a.Present() || bytes.Equal(Memory(&a), Memory(&b)) })
}

// BackwardSpec is a problem's backward pass as a Problem.
type BackwardSpec struct{ Spec }

func (s BackwardSpec) String() string { return "backward " + s.Spec.String() }

// Cost counts five products for the forward pass's two, and each tensor's gradient beside it.
func (s BackwardSpec) Cost() (operations, bytes float64) {
	operations, bytes = s.Spec.Cost()
	return 2.5 * operations, 2 * bytes
}

// Draw is BuildBackward for a Problem.
func (s BackwardSpec) Draw(seed uint64) Placer {
	s.Seed = seed
	data := s.BuildBackward()
	return func(device flashcore.Device, kernel string) Trial {
		call := data.Place(device, kernel)
		_ = call.Forward.Start() // Check repeats it, and reports any error
		return call
	}
}

// Backward is the data of a forward and a backward pass. Its outputs stay poisoned, like Attention's.
type Backward struct {
	*Attention

	Saved, DOut, DLSE tensor.View
	Gradients         Gradients
	deterministic     bool
}

// BuildBackward is Build for both passes. Each gradient has the layout of its tensor, and dOut that of out.
func (s Spec) BuildBackward() *Backward {
	g := &Backward{Attention: s.Build(), deterministic: s.Deterministic}
	random, rows := rand.New(rand.NewPCG(s.Seed, 1)), g.Out.Dims()[:g.Out.Rank-1]
	incoming := func(dtype tensor.DType, layout Layout, shape []int) tensor.View {
		v := NewArray(dtype, layout, shape...)
		FillNormal(&v, random)
		if s.PackedQ {
			spare := v
			spare.Narrow(0, shape[0]-s.Spare, shape[0])
			Poison(&spare)
		} else {
			poisonPast(v, 2, s.QLengths)
		}
		return v
	}
	like := func(v tensor.View, layout Layout) tensor.View { return NewArray(v.DType, layout, v.Dims()...) }
	g.Saved = NewArray(s.DType.Accumulator(), s.Layouts.Rest, append(slices.Clone(rows), 2)...)
	g.DOut = incoming(s.DType, s.Layouts.Out, g.Out.Dims())
	g.Gradients = Gradients{like(g.Q, s.Layouts.Q), like(g.K, s.Layouts.K), like(g.V, s.Layouts.V)}
	if s.DLSE {
		g.DLSE = incoming(s.DType.Accumulator(), s.Layouts.Rest, rows)
	}
	if s.DSinks {
		g.Gradients[DSinks] = like(g.Sinks, s.Layouts.Rest)
	}
	if s.DMask {
		g.Gradients[DMask] = like(g.Mask, s.Layouts.Rest)
	}
	return g
}

// BackwardCall is both passes of a problem on a device. Forward must start before the backward pass does.
type BackwardCall struct {
	Forward *Call

	Gradients flashcore.Gradients
	DOut      flashcore.Tensor
	Options   flashcore.BackwardOptions
	data      *Backward
}

// BackwardResult holds what both passes wrote.
type BackwardResult struct {
	Forward   Result
	Saved     tensor.View
	Gradients Gradients
}

// Place is like Attention's.
func (g *Backward) Place(device flashcore.Device, kernel string) *BackwardCall {
	f := g.Attention.Place(device, kernel)
	f.Options.Saved = f.Place(g.Saved)
	place := func(gradient int) flashcore.Tensor { return f.Place(g.Gradients[gradient]) }
	return &BackwardCall{
		Forward: f, DOut: f.Place(g.DOut), data: g,
		Gradients: flashcore.Gradients{Q: place(DQ), K: place(DK), V: place(DV), Sinks: place(DSinks), Mask: place(DMask)},
		Options:   flashcore.BackwardOptions{AttentionOptions: f.Options, DLSE: f.Place(g.DLSE), Deterministic: g.deterministic},
	}
}

// Start calls AttentionBackward, which on a GPU only queues the work.
func (c *BackwardCall) Start() error {
	f := c.Forward
	return flashcore.AttentionBackward(c.Gradients, c.DOut, f.Out, f.Q, f.K, f.V, c.Options)
}

// Within is for a Trial.
func (c *BackwardCall) Within(ctx context.Context) { c.Options.Context = ctx }

// StartOn is Start for a Trial.
func (c *BackwardCall) StartOn(stream flashcore.Stream) error {
	c.Options.Stream = stream
	return c.Start()
}

// Close frees the tensors of both passes.
func (c *BackwardCall) Close() error { return c.Forward.Close() }

// Describe says which kernel the backward pass runs on.
func (c *BackwardCall) Describe() (flashcore.KernelInfo, error) {
	f := c.Forward
	return flashcore.DescribeAttentionBackward(c.Gradients, c.DOut, f.Out, f.Q, f.K, f.V, c.Options)
}

// Run runs both passes and fetches the results.
func (c *BackwardCall) Run() (r BackwardResult, err error) {
	if r.Forward, err = c.Forward.Run(); err == nil {
		r.Saved, err = c.Forward.Fetch(c.data.Saved)
	}
	if err == nil {
		err = c.Start()
	}
	for i := 0; i < len(r.Gradients) && err == nil; i++ {
		r.Gradients[i], err = c.Forward.Fetch(c.data.Gradients[i])
	}
	return r, err
}

// Check runs both passes and judges the results.
func (c *BackwardCall) Check() (Accuracy, error) {
	result, err := c.Run()
	if err != nil {
		return Accuracy{}, err
	}
	return c.data.Judge(&result)
}

// Judge compares both passes with the oracle, and returns the accuracy of the worst gradient. Gradients get twice
// the tolerance. In a large problem their oracle starts from the device's forward results, once a sample of those has passed.
func (g *Backward) Judge(r *BackwardResult) (worst Accuracy, err error) {
	if _, err = g.Attention.Judge(r.Forward); err != nil {
		return worst, err
	}
	if err = g.judgeSaved(&r.Saved); err != nil {
		return worst, err
	}
	oracle := reference.Backward{Attention: g.Attention.Attention, DOut: g.DOut, DLSE: g.DLSE}
	const affordable = 1 << 26
	cost := g.rowCost() * (g.Saved.Len() / 2)
	if cost > affordable {
		oracle.Out, oracle.Saved = r.Forward.Out, r.Saved
	}
	for i, row := range [...]func(...int) reference.Row{oracle.DQ, oracle.DK, oracle.DV, oracle.DSink, oracle.DMask} {
		gradient := r.Gradients[i]
		if !gradient.Present() {
			continue
		}
		if i >= DSinks {
			gradient.Repeat(int(gradient.Rank), 1)
		}
		// The gradient of a float32 mask or sink is no more accurate than the inputs' type makes it.
		tolerance := 2 * max(Tolerance(g.Q.DType), Tolerance(gradient.DType))
		rows := max(gradient.Len()/gradient.Shape[gradient.Rank-1], 1)
		accuracy, err := Result{Out: gradient, Slack: tolerance - Tolerance(gradient.DType), Cancels: true}.Judge(row, sampleSize(4*cost/rows))
		if err != nil {
			return accuracy, fmt.Errorf("with %s as out: %w", gradientNames[i], err)
		}
		worst = slices.MaxFunc([]Accuracy{worst, accuracy}, func(a, b Accuracy) int { return cmp.Compare(a.Relative, b.Relative) })
	}
	return worst, nil
}

// judgeSaved checks that each pair is written and sums to lse, which is all that is fixed about it.
func (g *Backward) judgeSaved(saved *tensor.View) error {
	random, total, sample := rand.New(rand.NewPCG(0, 1)), saved.Len()/2, sampleSize(4*g.rowCost())
	for index := range reference.Indices(saved.Dims()[:saved.Rank-1]) {
		got := saved.Float(index...) + saved.Float(append(slices.Clip(index), 1)...)
		if random.IntN(total) >= sample && !math.IsNaN(got) {
			continue
		}
		if want := g.Row(index...).LSE; !Near(got, want, Tolerance(g.Q.DType)*(1+math.Abs(want))) {
			return fmt.Errorf("saved%v sums to %v; the oracle's lse is %v", index, got, want)
		}
	}
	return CheckGuards("saved", saved)
}
