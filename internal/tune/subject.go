package tune

import (
	"context"
	"errors"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/measure"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// How long one sample takes, unless a call takes longer. A GPU's own clock is steadier than a CPU's calls.
const cpuSpan, gpuSpan = 15 * time.Millisecond, 2 * time.Millisecond

// Placed is a Subject on a device.
type Placed struct {
	*measure.Rig
	// Class is known once Knobs has returned.
	Class tuning.Class
	fresh func() workload.Trial
	// life ends its calls.
	life context.Context
}

// Place draws a problem's data. Calls fail once the context has ended. The caller must Close the result.
func Place(ctx context.Context, device flashcore.Device, spec workload.Problem) *Placed {
	place := spec.Draw(0)
	return &Placed{Rig: measure.NewRig(device, "", spec, place), fresh: func() workload.Trial { return place(device, "") }, life: ctx}
}

func (p *Placed) force(choice *tuning.Choice, trials ...workload.Trial) {
	for _, trial := range trials {
		trial.Within(&tuning.Forcing{Context: p.life, Choice: choice})
	}
}

// Knobs makes one call to learn them.
func (p *Placed) Knobs(settings tuning.Settings) ([]tuning.Knob, error) {
	choice := &tuning.Choice{Settings: settings, Listing: true}
	p.force(choice, p.Copies...)
	_, err := p.Calls(0, 1)
	p.Class = choice.Class
	return choice.Knobs, err
}

// Time is that of the kernels on a GPU, and of the call on the CPU.
func (p *Placed) Time(settings tuning.Settings) (float64, error) {
	if err := p.life.Err(); err != nil { // a GPU's calls do not look at it
		return 0, err
	}
	p.force(&tuning.Choice{Settings: settings}, p.Copies...)
	span := cpuSpan
	if p.Timer != nil {
		span = gpuSpan
	}
	calls, err := p.Calls(span, 2) // the first may compile
	if err != nil {
		return 0, err
	}
	seconds := max(median(calls[1:]), time.Nanosecond.Seconds())
	kernels, err := p.Kernels(span, 1, seconds)
	if kernels != nil {
		seconds = median(kernels)
	}
	return seconds, err
}

// Check runs on new tensors, whose outputs hold no earlier result.
func (p *Placed) Check(settings tuning.Settings) error {
	trial := p.fresh()
	p.force(&tuning.Choice{Settings: settings}, trial)
	_, err := trial.Check()
	return errors.Join(err, trial.Close())
}
