package tune

import (
	"maps"
	"slices"

	"github.com/flashcore-go/flashcore/internal/tuning"
)

// inForce leaves out the values that their knobs no longer offer, which a turn of another knob could bring back.
func inForce(settings tuning.Settings, knobs []tuning.Knob) tuning.Settings {
	kept := tuning.Settings{}
	for _, knob := range knobs {
		if value, set := settings[knob.Name]; set && slices.Contains(knob.Values, value) {
			kept[knob.Name] = value
		}
	}
	return kept
}

// turns lists the settings that differ in one knob.
func turns(from tuning.Settings, knob tuning.Knob) []tuning.Settings {
	present := valueOf(knob, from)
	return withEach(from, knob, func(value int) bool { return value != present })
}

// doubleTurns lists the settings that differ in two knobs, each by one notch.
func doubleTurns(from tuning.Settings, knobs []tuning.Knob) (all []tuning.Settings) {
	for i, first := range knobs {
		for _, turned := range notches(from, first) {
			for _, second := range knobs[i+1:] {
				all = append(all, notches(turned, second)...)
			}
		}
	}
	return all
}

// notches lists the settings in which a knob has the next value up or down.
func notches(from tuning.Settings, knob tuning.Knob) []tuning.Settings {
	present := valueOf(knob, from)
	return withEach(from, knob, func(value int) bool {
		between := func(other int) bool { return min(value, present) < other && other < max(value, present) }
		return value != present && !slices.ContainsFunc(knob.Values, between)
	})
}

func valueOf(knob tuning.Knob, settings tuning.Settings) int {
	if value, set := settings[knob.Name]; set {
		return value
	}
	return knob.Usual
}

func withEach(from tuning.Settings, knob tuning.Knob, wanted func(value int) bool) (all []tuning.Settings) {
	for _, value := range knob.Values {
		if wanted(value) {
			settings := tuning.Settings{}
			maps.Copy(settings, from)
			settings[knob.Name] = value
			all = append(all, settings)
		}
	}
	return all
}
