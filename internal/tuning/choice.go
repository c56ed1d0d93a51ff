// Package tuning is how tuned settings reach the back ends. A planner offers each of its knobs to the call's Choice,
// with the values that are right for the problem at hand. It is never given another, so no file can make it wrong.
package tuning

import (
	"context"
	"math"
	"slices"
)

// Settings gives values to some knobs.
type Settings map[string]int

// Knob is one decision of a planner.
type Knob struct {
	Name string
	// Usual is the value of the planner's own rule.
	Usual  int
	Values []int
}

// Choice is the settings for one call. The nil Choice has none.
type Choice struct {
	Settings Settings
	// Listing has the call leave its Class and Knobs here.
	Listing bool
	Class   Class
	Knobs   []Knob
}

// Pick returns the knob's setting if that is one of the values, and otherwise the usual value.
func (c *Choice) Pick(knob string, usual int, values ...int) int {
	if c == nil {
		return usual
	}
	return c.pick(knob, usual, values)
}

func (c *Choice) pick(knob string, usual int, values []int) int {
	if c.Listing && len(values) > 0 {
		c.Knobs = append(c.Knobs, Knob{knob, usual, append([]int{}, values...)})
	}
	if value, set := c.Settings[knob]; set && slices.Contains(values, value) {
		return value
	}
	return usual
}

// PickFlag is Pick between 0 and 1.
func (c *Choice) PickFlag(knob string, usual bool) bool {
	if usual {
		return c.Pick(knob, 1, 0, 1) == 1
	}
	return c.Pick(knob, 0, 0, 1) == 1
}

var powers = [...]int{1, 2, 4, 8, 16, 32, 64, 128}

// PickPower is Pick among the powers of two from least to most, or to 128.
func (c *Choice) PickPower(knob string, usual, least, most int) int {
	if c == nil {
		return usual
	}
	first, _ := slices.BinarySearch(powers[:], least)
	end, _ := slices.BinarySearch(powers[:], max(most+1, least))
	return c.pick(knob, usual, powers[first:end])
}

// Forcing is a context whose calls use its Choice, whatever the file says.
type Forcing struct {
	context.Context
	Choice *Choice
}

// Class is the problems that share a result.
type Class struct {
	Operation string `json:"operation"`
	Type      string `json:"type"`
	// Kernel is the family that the call forces, if any.
	Kernel string `json:"kernel,omitempty"`
	// Options has a bit for each option or layout that changes what is fastest.
	Options uint `json:"options"`
	// Sizes holds head sizes as they are, and other lengths by Near.
	Sizes [7]int `json:"sizes"`
}

// Near rounds a length to a power of √2.
func Near(length int) int {
	if length <= 4 {
		return length
	}
	return int(math.Round(math.Exp2(math.Round(2*math.Log2(float64(length))) / 2)))
}

// Bits packs flags for Options.
func Bits(flags ...bool) (bits uint) {
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return bits
}
