package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/internal/measure"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type checkCommand struct {
	Device string `help:"Check only this device." placeholder:"NAME"`
	cli.KernelFlag
}

const checkSeeds = 3

var attentionChecks = []workload.Spec{
	{Shape: workload.Shape{B: 1, H: 8, Hkv: 8, Sq: 512, Sk: 512, D: 64}},
	{Shape: workload.Shape{B: 2, H: 3, Hkv: 3, Sq: 77, Sk: 77, D: 32}},
	{Shape: workload.Shape{B: 1, H: 4, Hkv: 1, Sq: 130, Sk: 197, D: 128}, Settings: reference.Settings{Causal: true}},
	{Shape: workload.Shape{B: 1, H: 8, Hkv: 2, Sq: 1, Sk: 2048, D: 128}, PageSize: 16},
	{Shape: workload.Shape{B: 1, H: 2, Hkv: 2, Sq: 50, Sk: 61, D: 40}, Mask: flashcore.Bool},
	{Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 200, Sk: 200, D: 64}, Settings: reference.Settings{
		Causal: true, Window: flashcore.Window{Left: flashcore.Some(63)}, Softcap: 30,
	}},
}

var ropeChecks = []workload.RoPESpec{
	{B: 2, H: 4, Hk: 2, S: 77, D: 128, Offset: 100_000},
	{B: 2, H: 3, S: 9, D: 80, Dim: 20, Interleaved: true, InPlace: true, Positions: flashcore.Int32, Span: 4096},
}

var matMulChecks = []workload.MatMulSpec{
	{M: 200, N: 264, K: 136},
	{M: 3, N: 500, K: 1024, B: workload.Transposed, Bias: flashcore.Float32},
	{M: 33, N: 17, K: 45, ABatch: []int{2, 1}, BBatch: []int{3}, Alpha: flashcore.Some(0.5)},
}

var backwardChecks = []workload.Spec{
	{Shape: workload.Shape{B: 1, H: 4, Hkv: 2, Sq: 130, Sk: 197, D: 64}, Settings: reference.Settings{Causal: true}},
	{Shape: workload.Shape{B: 2, H: 2, Hkv: 2, Sq: 50, Sk: 61, D: 40}, Settings: reference.Settings{Dropout: 0.1}, Mask: flashcore.Float32, DMask: true},
}

func checkProblems(trains bool) (problems []workload.Problem) {
	for _, dtype := range floatTypes {
		for _, spec := range attentionChecks {
			spec.DType = dtype
			problems = append(problems, spec)
		}
		for _, spec := range backwardChecks {
			if spec.DType = dtype; trains {
				problems = append(problems, workload.BackwardSpec{Spec: spec})
			}
		}
		for _, spec := range ropeChecks {
			spec.DType = dtype
			problems = append(problems, spec)
		}
		for _, spec := range matMulChecks {
			spec.DType = dtype
			problems = append(problems, spec)
		}
	}
	return problems
}

func (k *checkCommand) Run(c console) error {
	var devices []flashcore.Device
	var missing []error
	if k.Device == "" {
		devices, missing = flashcore.Devices()
	} else if device, err := flashcore.Open(k.Device); err == nil {
		devices = append(devices, device)
	} else {
		return err
	}

	failures := 0
	for _, device := range devices {
		failed, err := k.checkDevice(c, device)
		if err != nil {
			return err
		}
		failures += failed
	}
	for _, err := range missing {
		c.printf("not checked: %v\n", err)
	}
	if failures > 0 {
		return fmt.Errorf("%d problems failed", failures)
	}
	c.printf("all passed\n")
	return nil
}

func (k *checkCommand) checkDevice(c console, device flashcore.Device) (failures int, err error) {
	var table strings.Builder
	owner, err := measure.BackendOf(device)
	if err != nil {
		return 0, err
	}
	_, trains := owner.(backend.Trainer)
	problems := checkProblems(trains && k.Kernel != backend.Unfused)
	err = c.progress(device.String(), len(problems), func(step func()) error {
		for _, spec := range problems {
			switch worst, err := k.worstOfSeeds(device, spec); {
			case errors.Is(err, flashcore.ErrUnsupported):
				return err
			case err != nil:
				fmt.Fprintf(&table, "%30s  %v: %v\n", "FAILED", spec, err)
				failures++
			default:
				fmt.Fprintf(&table, "%10.1e%10.1e%10.1e  %v\n", worst.Relative, worst.Largest, worst.Mean, spec)
			}
			step()
		}
		return nil
	})
	if err == nil {
		c.printf("%s\n%10s%10s%10s  error against float64, worst of %d seeds\n%s", describe(device), "relative", "largest", "mean", checkSeeds, &table)
	}
	return failures, err
}

func (k *checkCommand) worstOfSeeds(device flashcore.Device, spec workload.Problem) (worst workload.Accuracy, err error) {
	for seed := uint64(0); seed < checkSeeds && err == nil; seed++ {
		var a workload.Accuracy
		call := spec.Draw(seed)(device, k.Kernel)
		a, err = call.Check()
		err = errors.Join(err, call.Close())
		worst = workload.Accuracy{Relative: max(worst.Relative, a.Relative), Largest: max(worst.Largest, a.Largest), Mean: max(worst.Mean, a.Mean)}
	}
	return worst, err
}
