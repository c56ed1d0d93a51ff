//go:build python

package main

import (
	"context"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
)

// Each operation reads its arguments in the order in which the Python function of the same name passes them.
// The main output comes first.
var operations = map[string]func(*call) error{
	"attention":                    attention,
	"attention_backward":           attentionBackward,
	"describe_attention":           describeAttention,
	"scaled_dot_product_attention": scaledDotProductAttention,
	"merge_attention":              mergeAttention,
	"rope":                         rope,
	"matmul":                       matMul,
	"append_kv":                    appendKV,
	"set_num_threads":              setNumThreads,
	"use_tuning_file":              useTuningFile,
	"devices":                      devices,
	"list_used_gpus":               listUsedGPUs,
	"wait_for_gpu":                 waitForGPU,
}

type attentionArguments struct {
	out, q, k, v flashcore.Tensor
	flashcore.AttentionOptions
}

// readCommon reads what follows out in every form of attention.
func (a *attentionArguments) readCommon(c *call) {
	c.input("q", &a.q)
	c.input("k", &a.k)
	c.input("v", &a.v)
	c.input("mask", &a.Mask)
	a.Causal = c.flag("causal")
	a.Scale = c.real("scale")
	a.Stream, a.Context = c.stream, c.context()
}

func (a *attentionArguments) read(c *call) {
	c.output("out", &a.out)
	a.readInputs(c)
	c.output("lse", &a.LSE)
	c.output("saved", &a.Saved)
}

func (a *attentionArguments) readInputs(c *call) {
	a.readCommon(c)
	c.input("alibi_slopes", &a.ALiBiSlopes)
	c.input("sinks", &a.Sinks)
	c.input("q_lengths", &a.QLengths)
	c.input("kv_lengths", &a.KVLengths)
	c.input("cumulative_q", &a.CumulativeQ)
	c.input("cumulative_kv", &a.CumulativeKV)
	c.input("block_table", &a.BlockTable)
	a.Window = flashcore.Window{Left: c.integer("window[0]"), Right: c.integer("window[1]")}
	a.Softcap = c.real("softcap").Or(0)
	a.QOffset = c.integer("q_offset")
	a.Kernel = c.text("kernel")
	a.Dropout.Probability, a.Dropout.Seed = c.real("dropout_p").Or(0), uint64(c.integer("dropout_seed").Or(0))
	c.input("dropout_seed", &a.Dropout.SeedTensor)
}

// longWork, in multiplications, takes long enough that starting a job costs under 1% of it.
const longWork = 1 << 34

func (a *attentionArguments) isLong() bool {
	mostKeys := longWork / float64(a.q.Len()+a.out.Len())
	switch {
	case !a.CumulativeKV.IsZero():
		return float64(a.k.Dim(0)) > mostKeys && (hasSpan[int32](a.CumulativeKV, mostKeys) || hasSpan[int64](a.CumulativeKV, mostKeys))
	case !a.BlockTable.IsZero():
		return float64(a.BlockTable.Dim(1))*float64(a.k.Dim(1)) > mostKeys
	}
	return float64(a.k.Dim(2)) > mostKeys
}

// hasSpan reports whether cumulative lengths of type T hold a sequence longer than length, or too many to look at.
func hasSpan[T int32 | int64](cumulative flashcore.Tensor, length float64) bool {
	if cumulative.Len() > 1<<16 {
		return true
	}
	bounds, _ := flashcore.Read[T](cumulative) // none if they have another type
	for i := 1; i < len(bounds); i++ {
		if float64(bounds[i]-bounds[i-1]) > length {
			return true
		}
	}
	return false
}

func (a *attentionArguments) run(c *call) error {
	if c.err != nil {
		return c.err
	}
	if a.q.Device() != flashcore.CPU || !a.isLong() {
		return flashcore.Attention(a.out, a.q, a.k, a.v, a.AttentionOptions)
	}
	kept := *a
	c.job = startJob(func(ctx context.Context) error {
		kept.Context = ctx
		return flashcore.Attention(kept.out, kept.q, kept.k, kept.v, kept.AttentionOptions)
	})
	return nil
}

func attention(c *call) error {
	var a attentionArguments
	a.read(c)
	return a.run(c)
}

func attentionBackward(c *call) error {
	var a attentionArguments
	var dOut, dLSE flashcore.Tensor
	var g flashcore.Gradients
	c.input("out", &a.out)
	a.readInputs(c)
	c.input("saved", &a.Saved)
	c.input("d_out", &dOut)
	c.input("d_lse", &dLSE)
	c.output("dq", &g.Q)
	c.output("dk", &g.K)
	c.output("dv", &g.V)
	c.output("d_mask", &g.Mask)
	c.output("d_sinks", &g.Sinks)
	options := flashcore.BackwardOptions{AttentionOptions: a.AttentionOptions, DLSE: dLSE, Deterministic: c.flag("deterministic")}
	run := func(ctx context.Context) error {
		options.Context = ctx
		return flashcore.AttentionBackward(g, dOut, a.out, a.q, a.k, a.v, options)
	}
	switch {
	case c.err != nil:
		return c.err
	case a.q.Device() != flashcore.CPU || !a.isLong():
		return run(c.context())
	}
	c.job = startJob(run)
	return nil
}

// scaledDotProductAttention declines the shapes that PyTorch would broadcast or refuse.
func scaledDotProductAttention(c *call) error {
	var a attentionArguments
	c.output("out", &a.out)
	a.readCommon(c)
	grouped := c.flag("enable_gqa")
	if a.q.Rank() != 4 || a.k.Rank() != 4 || a.v.Rank() != 4 || a.k.Dim(0) != a.q.Dim(0) || a.v.Dim(0) != a.q.Dim(0) ||
		a.k.Dim(1) != a.v.Dim(1) || !grouped && a.k.Dim(1) != a.q.Dim(1) {
		return errDeclined
	}
	if a.Causal && a.q.Dim(2) != a.k.Dim(2) {
		a.QOffset = flashcore.Some(0)
	}
	return a.run(c)
}

func describeAttention(c *call) (err error) {
	var a attentionArguments
	if a.read(c); c.err != nil {
		return c.err
	}
	c.answer, err = flashcore.DescribeAttention(a.out, a.q, a.k, a.v, a.AttentionOptions)
	return err
}

func mergeAttention(c *call) error {
	var out flashcore.Tensor
	var options flashcore.MergeOptions
	c.output("out", &out)
	c.output("lse", &options.LSE)
	outs, lses := c.inputs("outs"), c.inputs("lses")
	if options.Stream, options.Context = c.stream, c.context(); c.err != nil {
		return c.err
	}
	return flashcore.MergeAttention(out, outs, lses, options)
}

func appendKV(c *call) error {
	var kCache, vCache, k, v, lengths flashcore.Tensor
	var options flashcore.AppendOptions
	c.output("k_cache", &kCache)
	c.output("v_cache", &vCache)
	c.input("k", &k)
	c.input("v", &v)
	c.input("lengths", &lengths)
	c.input("new_lengths", &options.NewLengths)
	c.input("block_table", &options.BlockTable)
	c.output("q_out", &options.QOut)
	c.input("q", &options.Q)
	var rotation flashcore.RoPEOptions
	if c.flag("rotates") {
		c.rotation(&rotation)
		options.RoPE = &rotation
	}
	if options.Stream, options.Context = c.stream, c.context(); c.err != nil {
		return c.err
	}
	return flashcore.AppendKV(kCache, vCache, k, v, lengths, options)
}

func devices(c *call) error {
	present, _ := flashcore.Devices()
	infos := make(map[string]flashcore.DeviceInfo)
	for _, device := range present {
		infos[device.String()] = device.Info()
	}
	c.answer = infos
	return nil
}

func useTuningFile(c *call) error {
	path := c.text("path")
	if c.err != nil {
		return c.err
	}
	if err := flashcore.UseTuningFile(path); err != nil {
		return fault.Invalid("%v", err)
	}
	return nil
}
