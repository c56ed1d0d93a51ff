package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type benchCommand struct {
	Attention benchAttention `cmd:"" default:"withargs" help:"Check attention, then time it. This is the default."`
	RoPE      benchRoPE      `cmd:"" name:"rope" help:"Check rotary embedding, then time it."`
	MatMul    benchMatMul    `cmd:"" name:"matmul" help:"Check a matrix product, then time it."`
}

// benchFlags are those of every operation.
type benchFlags struct {
	DType  dtypeFlag `name:"dtype" help:"f16, bf16, f32 or f64. The default is f32 on the CPU and f16 on a GPU." placeholder:"TYPE"`
	Device []string  `default:"auto" help:"cpu, cuda[:N], opencl[:N], cudnn[:N] or auto. Several, with commas, are set side by side."`
	kernelFlag
	Time time.Duration `default:"500ms" help:"How long to take samples for each figure."`
	JSON bool          `help:"Print JSON."`
}

// open returns the first device, which decides the default type and has the baselines.
func (b *benchFlags) open() (flashcore.Device, flashcore.DType, error) {
	if len(b.Device) == 0 {
		return flashcore.CPU, 0, errors.New("--device is empty; a device's name is needed")
	}
	device, err := flashcore.Open(b.Device[0])
	usual := flashcore.Float16
	if device == flashcore.CPU {
		usual = flashcore.Float32
	}
	return device, cmp.Or(flashcore.DType(b.DType), usual), err
}

func (b *benchFlags) run(c console, dtype flashcore.DType, problems []workload.Problem, baselines []string) error {
	reports := make([]*report, len(b.Device))
	for i, name := range b.Device {
		var err error
		if reports[i], err = newReport(name, dtype); err != nil {
			return err
		}
	}
	for n, spec := range problems {
		results := make([][]result, len(reports))
		kernels := append([]string{b.Kernel}, baselines...)
		for i, r := range reports {
			var err error
			if results[i], err = b.measureKernels(c, r, spec, kernels); err != nil {
				return fmt.Errorf("%v: %w", spec, err)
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
	return nil
}

func (b *benchFlags) measureKernels(c console, on *report, spec workload.Problem, kernels []string) (results []result, err error) {
	var refusals []error
	err = c.progress(spec.String(), -1, func(func()) error {
		place := spec.Draw(0)
		for n, kernel := range kernels {
			r, err := measure(on.device, kernel, spec, place, b.Time)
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
