package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/internal/measure"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// report is what bench prints.
type report struct {
	Version  string   `json:"version"`
	Go       string   `json:"go"`
	System   string   `json:"system"`
	Device   string   `json:"device"`
	Hardware string   `json:"hardware"`
	Driver   string   `json:"driver,omitempty"`
	Units    int      `json:"units"`
	DType    string   `json:"dtype"`
	Limits   limits   `json:"limits"`
	Results  []result `json:"results"`

	device flashcore.Device
}

type limits struct {
	GFLOPS float64 `json:"gflop_per_s"`
	GBS    float64 `json:"gb_per_s"`
}

type result struct {
	Problem     string            `json:"problem"`
	Kernel      string            `json:"kernel"`
	Detail      string            `json:"detail"`
	Registers   int               `json:"registers,omitempty"`
	SharedBytes int               `json:"shared_bytes,omitempty"`
	Error       workload.Accuracy `json:"error"`
	KernelTime  *timing           `json:"kernel_time,omitempty"`
	Call        *timing           `json:"call_and_wait"`
	Change      *change           `json:"change,omitempty"`
}

type timing struct {
	Samples int     `json:"samples"`
	P50     float64 `json:"p50_s"`
	P90     float64 `json:"p90_s"`
	P99     float64 `json:"p99_s"`
	GFLOPS  float64 `json:"gflop_per_s"`
	GBS     float64 `json:"gb_per_s"`
	// Share is of whichever limit is nearer, which Bound names.
	Share float64 `json:"share_of_limit"`
	Bound string  `json:"bound"`
}

func newReport(name string, dtype flashcore.DType) (*report, error) {
	device, err := flashcore.Open(name)
	if err != nil {
		return nil, err
	}
	owner, err := measure.BackendOf(device)
	if err != nil {
		return nil, err
	}
	meter, isMeter := owner.(backend.Meter)
	if !isMeter {
		return nil, fmt.Errorf("%v cannot measure its limits", device)
	}
	flops, bytes, err := meter.Limits(dtype)
	info := device.Info()
	return &report{
		Version: version(), Go: runtime.Version(), System: runtime.GOOS + "/" + runtime.GOARCH,
		Device: device.String(), Hardware: info.Hardware, Driver: info.Driver, Units: info.Units,
		DType: dtype.String(), Limits: limits{flops / 1e9, bytes / 1e9}, device: device,
	}, err
}

// main is the time of the kernel, or else of the call.
func (r *result) main() *timing    { return cmp.Or(r.KernelTime, r.Call) }
func (r *result) seconds() float64 { return r.main().P50 }

// rate derives the rates from the median times.
func (r *result) rate(spec workload.Problem, l limits) {
	operations, bytes := spec.Cost()
	for _, t := range []*timing{r.KernelTime, r.Call} {
		if t == nil || t.P50 == 0 { // a coarse clock can miss a short call
			continue
		}
		t.GFLOPS, t.GBS = operations/t.P50/1e9, bytes/t.P50/1e9
		if t.Share, t.Bound = t.GFLOPS/l.GFLOPS, "arithmetic"; t.GBS/l.GBS > t.Share {
			t.Share, t.Bound = t.GBS/l.GBS, "memory"
		}
	}
}

func (r *report) printJSON(c console) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// printTable prints each device's results for one problem, and before the first problem the headings.
func printTable(c console, reports []*report, results [][]result, first bool) {
	for i := 0; i < len(reports) && first; i++ {
		r := reports[i]
		c.printf("%s\nmeasured limits: %.0f GFLOP/s in %s, %.0f GB/s\n", describe(r.device), r.Limits.GFLOPS, r.DType, r.Limits.GBS)
	}
	c.printf("\n%s\n%17s%12s%12s%12s%10s%9s  %s\n", results[0][0].Problem, "", "p50", "p90", "p99", "GFLOP/s", "GB/s", "share of limit")
	for i, r := range reports {
		if r.printResults(c, results[i], len(reports) > 1); i > 0 {
			c.printf("    %.2f× the speed of %s\n", results[0][0].seconds()/results[i][0].seconds(), reports[0].Device)
		}
	}
}

func (r *report) printResults(c console, results []result, nameDevice bool) {
	for _, result := range results {
		if c.printf("  "); nameDevice {
			c.printf("%s, ", r.Device)
		}
		c.printf("%s: %s", result.Kernel, result.Detail)
		if result.Registers > 0 {
			c.printf("; %d registers, %d bytes of shared memory", result.Registers, result.SharedBytes)
		}
		c.printf("; relative error %.1e\n", result.Error.Relative)
		result.KernelTime.print(c, "kernel")
		result.Call.print(c, "call and wait")
		result.Change.print(c)
	}
}

func (t *timing) print(c console, label string) {
	if t != nil {
		c.printf("    %-13s%12s%12s%12s%10.1f%9.1f  %.1f%% (%s)\n",
			label, cli.Duration(t.P50), cli.Duration(t.P90), cli.Duration(t.P99), t.GFLOPS, t.GBS, 100*t.Share, t.Bound)
	}
}
