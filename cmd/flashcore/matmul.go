package main

import (
	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
)

type matMulCommand struct {
	Input string `arg:"" help:"A safetensors file with a and b, and optionally bias."`
	fileFlags
	Alpha      float64 `default:"1" help:"The factor for a·b." placeholder:"X"`
	TransposeB bool    `name:"transpose-b" help:"Read b as [N, K], as linear layers store their weights."`
	cli.KernelFlag
}

func (m *matMulCommand) Run(c console) error {
	j, err := newJob(m.fileFlags, m.Input)
	if err != nil {
		return err
	}
	defer j.close()

	input, options := j.inputs[0], flashcore.MatMulOptions{Alpha: flashcore.Some(m.Alpha), Kernel: m.Kernel}
	a, b := j.load(input, "a"), j.load(input, "b")
	if m.TransposeB && b.Rank() > 1 {
		b = b.Transpose(-2, -1)
	}
	ignored := j.loadOptions(input, map[string]*flashcore.Tensor{"bias": &options.Bias}, "a", "b")
	var shape []int
	if j.err == nil {
		shape, j.err = flashcore.MatMulShape(a, b)
	}
	out := j.result("out", a.DType(), shape)
	if j.err == nil {
		// A GPU compiles its kernel here, and so outside the time.
		_, j.err = flashcore.DescribeMatMul(out, a, b, options)
	}

	summary, err := j.finish(c, "matmul", func() error { return flashcore.MatMul(out, a, b, options) })
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		c.note("ignored %q in %s", ignored, m.Input)
	}
	c.printf("%s: out %v %v, computed %s\n", m.Output, out.DType(), out.Shape(), summary)
	return nil
}
