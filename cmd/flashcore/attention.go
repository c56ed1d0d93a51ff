package main

import (
	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
)

type attentionCommand struct {
	Input string `arg:"" help:"A safetensors file with q, k and v, and any of mask, alibi_slopes, sinks, q_lengths, kv_lengths, cumulative_q, cumulative_kv and block_table."`
	fileFlags
	cli.SettingFlags
	cli.KernelFlag
}

func (a *attentionCommand) Run(c console) error {
	j, err := newJob(a.fileFlags, a.Input)
	if err != nil {
		return err
	}
	defer j.close()

	input, options := j.inputs[0], a.Settings().Options()
	options.Kernel = a.Kernel
	q, k, v := j.load(input, "q"), j.load(input, "k"), j.load(input, "v")
	optional := map[string]*flashcore.Tensor{
		"mask": &options.Mask, "alibi_slopes": &options.ALiBiSlopes, "sinks": &options.Sinks,
		"q_lengths": &options.QLengths, "kv_lengths": &options.KVLengths,
		"cumulative_q": &options.CumulativeQ, "cumulative_kv": &options.CumulativeKV, "block_table": &options.BlockTable,
	}
	ignored := j.loadOptions(input, optional, "q", "k", "v")
	var out flashcore.Tensor
	if out, options.LSE = j.outputs(q, v.Dim(-1)); j.err == nil {
		// A GPU compiles its kernel here, and so outside the time.
		_, j.err = flashcore.DescribeAttention(out, q, k, v, options)
	}

	summary, err := j.finish(c, "attention", func() error { return flashcore.Attention(out, q, k, v, options) })
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		c.note("ignored %q in %s", ignored, a.Input)
	}
	c.printf("%s: out %v %v and lse, computed %s\n", a.Output, out.DType(), out.Shape(), summary)
	return nil
}
