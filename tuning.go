package flashcore

import (
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
)

// UseTuningFile makes later calls follow the results that package tune, or the command, left in a file.
// With "" they follow none. The usual file is $FLASHCORE_TUNING, or else one in the user's cache folder.
//
// A file that does not exist yet has no results. If one cannot be used, calls take their defaults, and the error says why.
func UseTuningFile(path string) error {
	table := tuning.Load(path)
	tuning.Use(table)
	return table.Err
}

// Tuning says which tuned results the device uses, or why it uses none.
func (d Device) Tuning() string { return tuning.Current().Describe(backend.TuningKey(d.backend())) }

// applyTuning gives a checked problem that is not empty the settings for its class.
func applyTuning(p interface{ Class() tuning.Class }, call *problem.Call, on *tensor.View) {
	if forcing, forces := call.Context.(*tuning.Forcing); forces {
		if call.Tuning = forcing.Choice; call.Tuning.Listing {
			call.Tuning.Class = p.Class()
		}
	} else if table := tuning.Current(); !table.Empty() {
		device := backendOf(on)
		call.Tuning = table.Choices(device.Name(), func() string { return backend.TuningKey(device) })[p.Class()]
	}
}
