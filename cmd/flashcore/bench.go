package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type benchCommand struct {
	Attention benchAttention `cmd:"" default:"withargs" help:"Check attention, then time it. This is the default."`
	RoPE      benchRoPE      `cmd:"" name:"rope" help:"Check rotary embedding, then time it."`
	MatMul    benchMatMul    `cmd:"" name:"matmul" help:"Check a matrix product, then time it."`
}

func (benchCommand) Help() string {
	return "For its flags, see flashcore bench attention --help, or the same with another operation."
}

// problemList makes the problems that some flags describe.
type problemList func(flashcore.DType) ([]workload.Problem, error)

type benchAttention struct {
	attentionProblems
	benchFlags
	Baselines bool `help:"Also time the scalar kernel and the unfused formula."`
}

func (b *benchAttention) Run(c console) error {
	return b.run(c, b.problems, b.Baselines, backend.Scalar, backend.Unfused)
}

type benchRoPE struct {
	ropeProblems
	benchFlags
	Baselines bool `help:"Also time a copy of the same tensors."`
}

func (b *benchRoPE) Run(c console) error {
	if b.Baselines && (b.InPlace) {
		return errors.New("--baselines and --in-place are both given; a copy needs a separate output")
	}
	return b.run(c, b.problems, b.Baselines, workload.CopyBaseline)
}

type benchMatMul struct {
	matMulProblems
	benchFlags
	Baselines bool `help:"Also time the naive triple loop, on the CPU."`
}

func (b *benchMatMul) Run(c console) error { return b.run(c, b.problems, b.Baselines, backend.Unfused) }

// benchFlags are those of every operation.
type benchFlags struct {
	typeFlag
	Device []string `default:"auto" help:"cpu, cuda[:N], opencl[:N], cudnn[:N] or auto. Several, with commas, are set side by side."`
	cli.KernelFlag
	Time time.Duration `default:"500ms" help:"How long to take samples for each figure."`
	JSON bool          `help:"Print JSON."`
	compareFlags
}

// run leaves the default type and the baselines to the first device.
func (b *benchFlags) run(c console, list problemList, withBaselines bool, baselines ...string) error {
	if len(b.Device) == 0 {
		return errors.New("--device is empty; a device's name is needed")
	}
	first, err := flashcore.Open(b.Device[0])
	if err != nil {
		return err
	}
	dtype := b.on(first)
	problems, err := list(dtype)
	if err != nil {
		return err
	}
	earlier, err := b.open()
	if err != nil {
		return err
	}
	if !withBaselines {
		baselines = nil
	}
	reports := make([]*report, len(b.Device))
	for i, name := range b.Device {
		if reports[i], err = newReport(name, dtype); err != nil {
			return err
		}
	}
	for n, spec := range problems {
		results := make([][]result, len(reports))
		kernels := append([]string{b.Kernel}, baselines...)
		for i, r := range reports {
			if results[i], err = b.measureKernels(c, r, spec, kernels); err != nil {
				return fmt.Errorf("%v: %w", spec, err)
			}
			for k := range results[i] {
				earlier.judge(r, &results[i][k])
			}
			r.Results, kernels = append(r.Results, results[i]...), kernels[:1]
		}
		if !b.JSON {
			printTable(c, reports, results, n == 0)
		}
	}
	for i := 0; i < len(reports) && b.JSON; i++ {
		if err := reports[i].printJSON(c); err != nil {
			return err
		}
	}
	return earlier.verdict(c)
}

func (b *benchFlags) measureKernels(c console, on *report, spec workload.Problem, kernels []string) (results []result, err error) {
	var refusals []error
	err = c.progress(spec.String(), -1, func(func()) error {
		place := spec.Draw(0)
		for n, kernel := range kernels {
			r, err := checkAndTime(on.device, kernel, spec, place, b.Time)
			switch {
			case n > 0 && (errors.Is(err, flashcore.ErrUnsupported) || errors.Is(err, flashcore.ErrOutOfMemory)):
				refusals = append(refusals, fmt.Errorf("no %s baseline: %w", kernel, err))
			case err != nil:
				return err
			default:
				r.rate(spec, on.Limits)
				results = append(results, r)
			}
		}
		return nil
	})
	for _, refusal := range refusals {
		c.note("%v", refusal)
	}
	return results, err
}

// checkMemory refuses a problem before it exhausts the host.
func checkMemory(shape any, bytes float64) error {
	if memory := float64(flashcore.CPU.Info().Memory); memory > 0 && bytes > memory {
		return fmt.Errorf("--shape %v takes %.3g GB to check and time, but the host has %.3g GB; a smaller one is needed", shape, bytes/1e9, memory/1e9)
	}
	return nil
}
