package problem

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Activation is a function of one element.
type Activation uint8

// The activations. The zero Activation is none.
const (
	GELU Activation = iota + 1
	SiLU
)

func (a Activation) String() string {
	if a > SiLU {
		return fmt.Sprintf("Activation(%d)", uint8(a))
	}
	return [...]string{"none", "GELU", "SiLU"}[a]
}

// Kernels take GELU as max(x, 0) − a·Φ(−a) with a = |x|, and Φ(−a) as 2 to the power of a polynomial in a, or as 0
// from an end on. The coefficients, lowest first, are minimax fits of the absolute error: 7e-8 and 5e-15.
// The generator of the CPU's kernels reads these as text.
var (
	SingleTailEnd, DoubleTailEnd = 6.0, 8.5

	SingleTail = []float64{
		-1, -1.15111167363533, -0.45913617304047244, -0.052753164779900774, 0.007477808894994021,
		-0.00047961183988163604, -3.6145372094165986e-05, 6.463503984286204e-06,
	}
	DoubleTail = []float64{
		-1, -1.1511040990738899, -0.4592240941898704, -0.05242119441161646, 0.006899136938643879,
		5.331665943061021e-05, -0.0003057878362332239, 7.505328945044041e-05, -2.055363966695596e-06,
		-4.39713713276638e-06, 1.5554452157521972e-06, -2.2688018607182092e-07, -1.9357270535414727e-08,
		1.8925828355355112e-08, -5.2283877912375485e-09, 8.903198979193427e-10, -1.0181011223470102e-10,
		7.674857520691284e-12, -3.4670832598739317e-13, 7.131022615834484e-15,
	}
)

// Activate is Out = Activation(X)·Gate. After Check the views are Rows, and Out is InPlace or apart from each input.
type Activate struct {
	Call

	Out, X, Gate tensor.View // Gate may be absent
	Activation   Activation
}

// Arguments lists the tensors.
func (p *Activate) Arguments() [3]Argument {
	return [...]Argument{{"out", &p.Out, Output}, {"x", &p.X, 0}, {"gate", &p.Gate, Optional}}
}

// Check checks the arguments.
func (p *Activate) Check() error {
	arguments := p.Arguments()
	allowInPlace(&arguments[0], &arguments[1])
	allowInPlace(&arguments[0], &arguments[2])
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	var c checker
	c.activation(p.Activation, GELU)
	c.float("x", &p.X)
	c.like("out", &p.Out, "x", &p.X)
	c.like("gate", &p.Gate, "x", &p.X)
	if c.err == nil {
		asRows(&p.Out, &p.X, &p.Gate)
	}
	return c.err
}

func (c *checker) activation(a, least Activation) {
	if a < least || a > SiLU {
		c.invalid("activation is %v; GELU or SiLU is needed", a)
	}
}
