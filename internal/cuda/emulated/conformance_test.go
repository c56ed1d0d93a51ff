// Package emulated_test runs the CUDA back end on the stand-in driver, whose kernels run on the PTX emulator.
package emulated_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/conformance"
	"github.com/flashcore-go/flashcore/internal/cuda"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
)

var (
	budget = flag.Float64("budget", 4e6, "leave out cases of more floating-point operations")
	rounds = flag.Int("rounds", 0, "draw the random mixes of options this many more times")
)

// runs pairs each card with the kernels that depend on it.
var runs = []struct {
	name, kernel string
	card         driver.Properties
}{
	{"unforced", "", standin.Hopper},
	{"wgmma", "wgmma", standin.Hopper},
	{"mma-sm90", "mma", standin.Hopper},
	{"mma-sm80", "mma", standin.Ampere},
	{"mma-sm89", "mma", standin.Ada},
	{"general", "general", standin.Ada},
	{"unfused", backend.Unfused, standin.Ada},
}

var opened int

// open returns a device with a driver of its own, so that one kernel's fault does not fail other tests.
// A name opens only once, so the card takes the next free number.
func open(t testing.TB, card driver.Properties) (flashcore.Device, *standin.Driver) {
	opened++
	library := standin.New(slices.Repeat([]driver.Properties{card}, opened)...)
	backend.Register("cuda", cuda.Driver(func() (driver.Library, error) { return library, nil }))
	device, err := flashcore.Open(fmt.Sprint("cuda:", opened-1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := library.Err(); err != nil {
			t.Error(err)
		}
	})
	return device, library
}

// TestLayers has a card on which kernels overlap, and one on which they do not.
func TestLayers(t *testing.T) {
	for _, card := range []driver.Properties{standin.Hopper, standin.Ada} {
		device, _ := open(t, card)
		t.Run(card.Name, func(t *testing.T) { conformance.Suite{Device: device, Budget: *budget, Rounds: *rounds}.Layers(t, "") })
	}
}

func TestConformance(t *testing.T) {
	if testing.Short() {
		*budget = min(*budget, 1e6)
	}
	for _, run := range runs {
		t.Run(run.name, func(t *testing.T) {
			device, _ := open(t, run.card)
			suite := conformance.Suite{Device: device, Budget: *budget, Rounds: *rounds}
			suite.Attention(t, run.kernel)
			if run.kernel == "" {
				t.Run("operations", suite.Operations)
			} else if run.kernel != backend.Unfused {
				t.Run("training", func(t *testing.T) { suite.Training(t, run.kernel) })
			}
		})
	}
}
