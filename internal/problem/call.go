// Package problem holds checked descriptions of each operation. A back end receives only problems whose Check
// has passed, and so never checks shapes, types or overlap again.
package problem

import (
	"context"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
)

// Stream is a back end's queue of work.
type Stream interface {
	// DeviceName is the name of the device that the queue belongs to.
	DeviceName() string
	// Wait blocks until the queued work has ended, and returns the first error that it met.
	Wait() error
}

// Call says how to run an operation, whatever it computes.
type Call struct {
	Stream  Stream          // nil for the device's own
	Context context.Context // nil if the call cannot be cancelled
	Kernel  string          // the kernel family to force, or ""
	Tuning  *tuning.Choice  // nil for the defaults
}

// Argument is a tensor with the name that errors give it.
type Argument struct {
	Name string
	View *tensor.View
	Role Role
}

// Role says how an operation uses an argument.
type Role uint8

// The roles. The zero Role is a required input.
const (
	Optional Role = 1 << iota
	Output
)

// CheckMemory checks that the arguments are open and on one device, and that each output stands alone.
// The first argument must be a required one.
func (c *Call) CheckMemory(arguments []Argument) error {
	for i := range arguments {
		switch a := &arguments[i]; {
		case !a.View.Present() && a.Role&Optional != 0:
		case !a.View.Present():
			return fault.Invalid("%s is missing; a tensor is needed", a.name())
		case a.View.Buffer.Closed():
			return fault.New(fault.ErrClosed, "%s was closed; an open tensor is needed", a.name())
		case !a.View.Buffer.SharesMemory(arguments[0].View.Buffer):
			return fault.Invalid("%s is on %s but %s is on %s; all tensors must be on one device",
				a.name(), a.View.Buffer.Owner.Name(), arguments[0].name(), arguments[0].View.Buffer.Owner.Name())
		}
	}
	if err := c.CheckDevice(arguments[0].View.Buffer.Owner); err != nil {
		return err
	}
	for i := range arguments {
		out := &arguments[i]
		if out.Role&Output == 0 || !out.View.Present() {
			continue
		}
		if out.View.Buffer.ReadOnly {
			return fault.Invalid("%s is read-only, as a file's tensors are; one that can be written is needed", out.name())
		}
		if out.View.OverlapsItself() {
			return fault.Invalid("%s overlaps itself; each element of an output needs memory of its own", out.name())
		}
		for j := range arguments {
			if other := &arguments[j]; i != j && other.View.Present() && tensor.Overlaps(out.View, other.View) {
				return fault.Invalid("%s overlaps %s; an output needs memory of its own", out.name(), other.name())
			}
		}
	}
	return nil
}

// CheckDevice checks that the call can start on the device.
func (c *Call) CheckDevice(device tensor.Owner) error {
	if c.Stream != nil && c.Stream.DeviceName() != tensor.Home(device).Name() {
		return fault.Invalid("the stream is on %s but the tensors are on %s; they must be on one device", c.Stream.DeviceName(), device.Name())
	}
	if c.Context != nil {
		return c.Context.Err()
	}
	return nil
}

// name copies the name, so that formatting it does not move the arguments to the heap.
func (a Argument) name() string { return string([]byte(a.Name)) }
