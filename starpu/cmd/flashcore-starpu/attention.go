package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/starpu"
)

type attentionCommand struct {
	Input  string `arg:"" help:"A safetensors file, which every rank can read, with q, k and v, and any of mask, alibi_slopes, sinks, q_lengths, kv_lengths, cumulative_q and cumulative_kv."`
	Output string `short:"o" required:"" help:"The safetensors file that rank 0 creates or replaces." placeholder:"OUT"`
	Device string `default:"auto" help:"cpu, opencl, or auto for the CPU and any OpenCL GPUs together."`
	cli.SettingFlags
	cli.KernelFlag
	Workers int  `help:"CPU workers on each rank. The default is its share of the cores, up to StarPU's limit." placeholder:"N"`
	Tile    uint `help:"Tokens in a tile. The default is 512 to 8192, by the size of the problem and the workers." placeholder:"N"`
}

func (a *attentionCommand) run(c *starpu.Cluster) error {
	var err error
	if c.Rank() == 0 {
		err = checkOutput(a.Output, a.Input)
	}
	if err = c.Agree(err); err != nil {
		return err
	}
	settings := a.Settings()
	in := &input{cluster: c, path: a.Input, tokens: int(a.Tile), options: starpu.AttentionOptions{
		Scale: settings.Scale, Causal: settings.Causal, QOffset: settings.QOffset, Window: settings.Window, Softcap: settings.Softcap, Kernel: a.Kernel,
	}}
	if err = in.read(); err != nil {
		return err
	}
	size := append([]int{1}, in.v.Shape()...)[len(in.v.Shape())] // Attention says what is wrong with a v that has no axes
	out, err := in.q.Like(in.q.DType(), size)
	if err == nil {
		in.options.LSE, err = in.q.Like(in.q.DType().Accumulator())
	}
	if err != nil {
		return err
	}

	start := time.Now()
	if err = c.Attention(out, in.q, in.k, in.v, in.options); err == nil {
		err = c.Wait()
	}
	seconds := time.Since(start).Seconds()
	if err == nil {
		err = save(c, a.Output, a.Input, []named{{"lse", in.options.LSE}, {"out", out}})
	}
	if err != nil {
		return err
	}
	if c.Rank() == 0 {
		if len(in.ignored) > 0 {
			note("ignored %q in %s", in.ignored, a.Input)
		}
		fmt.Printf("%s: out %v %v and lse, computed in %s\n", a.Output, out.DType(), out.Shape(), cli.Duration(seconds))
	}
	return describeRanks(c)
}

func describeRanks(c *starpu.Cluster) error {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // only bad arguments fail
	cpu, openCL := c.Workers()
	own := []int64{int64(cpu), int64(openCL), usage.Maxrss >> 10}
	table, err := c.New(flashcore.Int64, []int{c.Ranks(), len(own)}, starpu.Layout{Tile: []int{1, len(own)}, Owner: func(origin []int) int { return origin[0] }})
	if err == nil {
		err = table.Load(flashcore.Wrap(own, len(own)).Broadcast(table.Shape()...))
	}
	if err != nil {
		return err
	}
	return table.Gather(func(origin []int, tile flashcore.Tensor) error {
		row, err := flashcore.Read[int64](tile)
		if err == nil {
			fmt.Printf("rank %d: %d CPU and %d OpenCL workers, %d MiB at its peak\n", origin[0], row[0], row[1], row[2])
		}
		return err
	})
}
