package main

import (
	"errors"
	"slices"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/measure"
	"github.com/flashcore-go/flashcore/internal/workload"
)

const fewestSamples = 3

// checkAndTime checks a problem on a kernel family, and times it only if it is right.
func checkAndTime(device flashcore.Device, kernel string, spec workload.Problem, place workload.Placer, span time.Duration) (r result, err error) {
	rig := measure.NewRig(device, kernel, spec, place)
	defer func() { err = errors.Join(err, rig.Close()) }()
	if r.Error, err = rig.Copies[0].Check(); err != nil {
		return r, err
	}
	info, err := rig.Copies[0].Describe()
	if err != nil {
		return r, err
	}
	r.Problem, r.Kernel, r.Detail, r.Registers, r.SharedBytes = spec.String(), info.Family, info.Detail, info.Registers, info.SharedBytes

	if _, err = rig.Calls(span/5, 1); err != nil {
		return r, err
	}
	samples, err := rig.Calls(span, fewestSamples)
	if r.Call = summarise(samples); err == nil {
		samples, err = rig.Kernels(span, fewestSamples, r.Call.P50)
		r.KernelTime = summarise(samples)
	}
	return r, err
}

// summarise takes nearest-rank percentiles.
func summarise(samples []float64) *timing {
	if len(samples) == 0 {
		return nil
	}
	slices.Sort(samples)
	at := func(percent int) float64 { return samples[(percent*len(samples)+99)/100-1] }
	return &timing{Samples: len(samples), P50: at(50), P90: at(90), P99: at(99)}
}
