// Package measure times a problem on a device, for benchmarks and the tuner.
package measure

import (
	"errors"
	"math"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/workload"
)

const (
	// A GPU problem larger than rotateAbove bytes runs on copies that fill rotateThrough in turn,
	// so that the second-level cache cannot serve it.
	rotateAbove, rotateThrough = 8e6, 256e6
	mostSamples                = 1_000_000
	// One replay holds enough launches to hide its own cost.
	replaySeconds, mostLaunches = 2e-3, 200
)

// BackendOf is the back end behind a device.
func BackendOf(device flashcore.Device) (backend.Device, error) {
	if device == flashcore.CPU {
		return cpu.Device, nil
	}
	return backend.Open(device.String())
}

// Rig is a problem on a device, in as many copies as it is timed on.
type Rig struct {
	device flashcore.Device
	Copies []workload.Trial
	// Timer is nil on the CPU.
	Timer backend.KernelTimer
}

// NewRig places a problem for a kernel family.
func NewRig(device flashcore.Device, kernel string, spec workload.Problem, place workload.Placer) *Rig {
	r := &Rig{device: device, Copies: []workload.Trial{place(device, kernel)}}
	owner, _ := BackendOf(device)
	r.Timer, _ = owner.(backend.KernelTimer)
	_, bytes := spec.Cost()
	for device != flashcore.CPU && bytes > rotateAbove && float64(len(r.Copies))*bytes < rotateThrough {
		r.Copies = append(r.Copies, place(device, kernel))
	}
	return r
}

// Close frees the copies.
func (r *Rig) Close() (err error) {
	for _, call := range r.Copies {
		err = errors.Join(err, call.Close())
	}
	return err
}

// Calls samples the seconds of a call and the wait for its end.
func (r *Rig) Calls(span time.Duration, fewest int) (samples []float64, err error) {
	for begin := time.Now(); len(samples) < fewest || time.Since(begin) < span && len(samples) < mostSamples; {
		call, start := r.Copies[len(samples)%len(r.Copies)], time.Now()
		if err := call.StartOn(nil); err != nil {
			return nil, err
		}
		if err := r.device.Wait(); err != nil {
			return nil, err
		}
		samples = append(samples, time.Since(start).Seconds())
	}
	return samples, nil
}

// Kernels samples the seconds of the device's own work on a call, of which estimate is a guess.
// It has no samples for the CPU.
func (r *Rig) Kernels(span time.Duration, fewest int, estimate float64) (samples []float64, err error) {
	if r.Timer == nil {
		return nil, nil
	}
	launches := len(r.Copies) * int(math.Ceil(min(replaySeconds/estimate, mostLaunches)/float64(len(r.Copies))))
	replays := min(max(int(span.Seconds()/estimate)/launches, fewest), mostSamples/mostLaunches)
	samples, err = r.Timer.TimeKernels(replays, func(stream flashcore.Stream) error {
		for launch := range launches {
			if err := r.Copies[launch%len(r.Copies)].StartOn(stream); err != nil {
				return err
			}
		}
		return nil
	})
	for i := range samples {
		samples[i] /= float64(launches)
	}
	return samples, err
}
