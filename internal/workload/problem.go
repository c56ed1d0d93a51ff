package workload

import (
	"context"
	"fmt"
	"strings"

	"github.com/flashcore-go/flashcore"
)

// Problem describes a call of any operation, for code that checks and times them all alike.
type Problem interface {
	fmt.Stringer
	// Cost counts the floating-point operations and the bytes that must move.
	Cost() (operations, bytes float64)
	// Draw makes the data from a seed.
	Draw(seed uint64) Placer
}

// words is a problem's description.
type words []string

func (w *words) add(applies bool, format string, values ...any) {
	if applies {
		*w = append(*w, fmt.Sprintf(format, values...))
	}
}

func (w *words) String() string { return strings.Join(*w, " ") }

// Placer copies a problem's data to a device, to run on a kernel family or, if that is "", on the device's choice.
type Placer func(device flashcore.Device, kernel string) Trial

// Trial is a problem on a device.
type Trial interface {
	// Check makes the call and judges the result.
	Check() (Accuracy, error)
	Describe() (flashcore.KernelInfo, error)
	// StartOn makes the call on a stream, or with nil on the device's own, and does not wait for it.
	StartOn(stream flashcore.Stream) error
	// Within gives later calls a context.
	Within(ctx context.Context)
	Close() error
}

// Draw is Build for a Problem.
func (s Spec) Draw(seed uint64) Placer {
	s.Seed = seed
	data := s.Build()
	return func(device flashcore.Device, kernel string) Trial { return data.Place(device, kernel) }
}

// Within is for a Trial.
func (c *Call) Within(ctx context.Context) { c.Options.Context = ctx }

// StartOn is Start for a Trial.
func (c *Call) StartOn(stream flashcore.Stream) error {
	c.Options.Stream = stream
	return c.Start()
}
