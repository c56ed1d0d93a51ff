package main

import (
	"encoding/json"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
)

type rotationFlags struct {
	Offset      int                   `help:"The position of the first token." placeholder:"N"`
	Base        positiveFlag[float64] `help:"The base of the frequencies. The default is 10000." placeholder:"X"`
	Interleaved bool                  `help:"Pair neighbours, rather than the two halves."`
	RotaryDim   positiveFlag[int]     `help:"How many elements of a head turn. The default is all." placeholder:"N"`
	Scaling     scalingFlag           `help:"A Hugging Face rope_scaling dictionary." placeholder:"JSON"`
	Inverse     bool                  `help:"Apply the transposed map."`
}

type scalingFlag struct{ value *flashcore.RoPEScaling }

func (s *scalingFlag) UnmarshalText(text []byte) error { return json.Unmarshal(text, &s.value) }

type ropeCommand struct {
	Input string `arg:"" help:"A safetensors file with x, and any of k, positions, cos and sin."`
	fileFlags
	rotationFlags
	cli.KernelFlag
}

func (r *ropeCommand) Run(c console) error {
	j, err := newJob(r.fileFlags, r.Input)
	if err != nil {
		return err
	}
	defer j.close()

	options := flashcore.RoPEOptions{
		Offset: r.Offset, Base: r.Base.value, Interleaved: r.Interleaved, RotaryDim: r.RotaryDim.value, Scaling: r.Scaling.value,
		Inverse: r.Inverse, Kernel: r.Kernel,
	}
	var k flashcore.Tensor
	x := j.load(j.inputs[0], "x")
	ignored := j.loadOptions(j.inputs[0], map[string]*flashcore.Tensor{"k": &k, "positions": &options.Positions, "cos": &options.Cos, "sin": &options.Sin}, "x")
	out, others := j.result("out", x.DType(), x.Shape()), ""
	rotate := func() error { return flashcore.RoPE(out, x, options) }
	if !k.IsZero() {
		kOut := j.result("k_out", k.DType(), k.Shape())
		rotate, others = func() error { return flashcore.RoPEQK(out, kOut, x, k, options) }, " and k_out"
	}
	if j.err == nil && j.device != flashcore.CPU {
		j.err = rotate() // compiles the kernel outside the time
	}

	summary, err := j.finish(c, "rope", rotate)
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		c.note("ignored %q in %s", ignored, r.Input)
	}
	c.printf("%s: out %v %v%s, computed %s\n", r.Output, out.DType(), out.Shape(), others, summary)
	return nil
}
