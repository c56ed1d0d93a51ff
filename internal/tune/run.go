package tune

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/measure"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// Result is what became of one problem.
type Result struct {
	Problem string
	// Default and Tuned are the times of a call. They are equal if the defaults were kept, and 0 if there was no time to measure.
	Default, Tuned time.Duration
	// Noise is the relative gain that the timings could have shown by chance.
	Noise float64
	// Settings holds the knobs that differ from the defaults.
	Settings map[string]int
	// Complete is false if the search was cut short.
	Complete bool
}

// Run tunes problems in turn, each within an even share of the time that the context has left. It stores each result
// in the tuning file that is in use, and then reports it. The end of the context is not an error.
func Run(ctx context.Context, device flashcore.Device, problems []workload.Problem, report func(Result)) error {
	path := tuning.Current().Path
	if path == "" {
		return fault.Invalid("no tuning file is in use; one is needed for the results, such as %s names", tuning.Variable)
	}
	owner, err := measure.BackendOf(device)
	if err == nil {
		err = update(path, func(*tuning.File) {}) // before the time is spent
	}
	for i := 0; i < len(problems) && err == nil && ctx.Err() == nil; i++ {
		share, cancel := ctx, func() {}
		if deadline, limited := ctx.Deadline(); limited {
			share, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(problems)-i))
		}
		var result Result
		if result, err = tuneOne(share, device, problems[i], path, backend.TuningKey(owner)); err == nil {
			report(result)
		} else {
			err = fmt.Errorf("%v: %w", problems[i], err)
		}
		cancel()
	}
	return err
}

// grace is how long a problem may run past the end of its context, to confirm its result.
const grace = 2 * time.Second

func tuneOne(ctx context.Context, device flashcore.Device, spec workload.Problem, path, key string) (r Result, err error) {
	life, end := context.WithCancel(context.Background())
	defer end()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, end) })()
	subject := Place(life, device, spec)
	defer func() { err = errors.Join(err, subject.Close()) }()
	var outcome Outcome
	if _, err = subject.Knobs(nil); err == nil {
		outcome, err = Search(ctx, subject, nil)
	}
	if isCutShort(err) {
		return Result{Problem: spec.String()}, nil
	} else if err != nil {
		return r, err
	}
	replaces := true
	if earlier := tuning.Load(path).Choices("", func() string { return key })[subject.Class]; earlier != nil {
		outcome, replaces = betterOf(ctx, subject, outcome, earlier.Settings)
	}
	if replaces {
		err = store(path, tuning.Entry{Device: key, Kernels: tuning.Kernels, Class: subject.Class, Settings: outcome.Settings, Problem: spec.String(), Gain: outcome.Gain()})
	}
	if tuning.Current().Path == path {
		tuning.Use(tuning.Load(path))
	}
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	return Result{spec.String(), duration(outcome.Before), duration(outcome.After), outcome.Noise, outcome.Settings, ctx.Err() == nil}, err
}

// betterOf times stored settings again. Unless the search was whole, only a clear gain over them replaces them.
func betterOf(ctx context.Context, s Subject, found Outcome, stored tuning.Settings) (better Outcome, replaces bool) {
	again, err := Duel(ctx, s, nil, stored)
	if err == nil && again.wins() && again.Gain() > found.Gain() && s.Check(stored) == nil {
		return again, true
	}
	return found, ctx.Err() == nil || err == nil && len(found.Settings) > 0 && found.Gain() > again.Gain()*(1+again.Noise)
}

// Typical lists problems of common models, in sizes that suit a device.
func Typical(device flashcore.Device, dtype flashcore.DType) []workload.Problem {
	scale := 4
	if device == flashcore.CPU {
		scale = 1
	}
	attention := func(causal bool, b, h, hkv, sq, sk, d int) workload.Spec {
		s := workload.Spec{DType: dtype, Shape: workload.Shape{B: b, H: h, Hkv: hkv, Sq: sq, Sk: sk, D: d}}
		s.Causal = causal
		return s
	}
	return []workload.Problem{
		attention(false, 1, 8, 8, 512, 512, 64),
		attention(false, 8*scale, 12, 12, 128, 128, 64),
		attention(true, 1, 32, 8, 256*scale, 256*scale, 128),
		attention(false, 1, 32, 8, 1, 4096, 128),
		workload.MatMulSpec{DType: dtype, M: 128 * scale, N: 3072, K: 768, B: workload.Transposed},
		workload.MatMulSpec{DType: dtype, M: 1, N: 4096, K: 4096, B: workload.Transposed},
		workload.RoPESpec{DType: dtype, B: 1, H: 32, Hk: 8, S: 512 * scale, D: 128},
	}
}
