// Package tune searches a problem's knobs for the fastest settings, and stores them.
package tune

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/flashcore-go/flashcore/internal/tuning"
)

// Subject is a problem that can run under any settings.
type Subject interface {
	// Knobs lists those that the settings leave.
	Knobs(tuning.Settings) ([]tuning.Knob, error)
	// Time takes one sample of a call's seconds.
	Time(tuning.Settings) (float64, error)
	// Check compares a result with the oracle.
	Check(tuning.Settings) error
}

// Outcome compares settings with others, which it has unchanged if nothing beat them.
type Outcome struct {
	Settings      tuning.Settings
	Before, After float64
	// Noise is the relative gain that the timings could show by chance.
	Noise float64
}

const (
	// leastNoise stands for what changes between runs but not within one, such as addresses and clocks.
	leastNoise         = 0.02
	rounds, mostRounds = 7, 63
	// A candidate gets screenRounds unless its first is slower than hopeless.
	screenRounds, hopeless = 3, 0.75
	// finalists is how many of the candidates may meet the leader in a duel.
	finalists  = 2
	mostPasses = 6
)

// Gain is how many times faster the settings are.
func (o Outcome) Gain() float64 { return o.Before / o.After }

func (o Outcome) wins() bool { return o.Gain() > 1+o.Noise }

// Search turns one knob at a time from the given settings, until no turn gains or the context ends. If it has had to leave
// its start, it then turns two at a time, since a poor start can lead to settings that no one knob improves.
// Whatever leads then is timed afresh against the start if the subject still runs, since it was chosen partly for its luck.
func Search(ctx context.Context, s Subject, start tuning.Settings) (Outcome, error) {
	if err := s.Check(start); err != nil {
		return Outcome{}, err
	}
	leader, last := start, Outcome{}
	follow := func(candidates []tuning.Settings) bool {
		better, found := challenge(ctx, s, leader, candidates)
		if found {
			better.Before = better.After * better.Gain() * cmp.Or(last.Before, 1) / cmp.Or(last.After, 1)
			leader, last = better.Settings, better
		}
		return found
	}
	for pass, improved := 0, true; improved && pass < mostPasses; pass++ {
		improved = false
		for i := 0; ctx.Err() == nil; i++ {
			knobs, err := s.Knobs(leader)
			if err != nil {
				return Outcome{}, err
			}
			from := inForce(leader, knobs)
			if i >= len(knobs) {
				improved = improved || pass > 0 && follow(doubleTurns(from, knobs))
				break
			}
			if follow(turns(from, knobs[i])) {
				improved = len(knobs) > 1
			}
		}
	}
	if maps.Equal(leader, start) {
		seconds, err := s.Time(start)
		return Outcome{start, seconds, seconds, 0}, err
	}
	outcome, err := Duel(ctx, s, start, leader)
	if isCutShort(err) {
		return last, nil
	}
	if !outcome.wins() {
		outcome.Settings, outcome.After = start, outcome.Before
	}
	return outcome, err
}

func isCutShort(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// challenge looks among candidates for better settings than the leader. One that fails in any way is passed over.
func challenge(ctx context.Context, s Subject, leader tuning.Settings, candidates []tuning.Settings) (better Outcome, found bool) {
	var trials []Outcome
	for _, settings := range candidates {
		if ctx.Err() != nil {
			break
		}
		screen := duel{sides: [...]tuning.Settings{leader, settings}}
		trial, err := screen.playTo(s, 1)
		if err == nil && trial.Gain() > hopeless && ctx.Err() == nil {
			trial, err = screen.playTo(s, screenRounds)
		}
		if err == nil && trial.Gain() > 1-leastNoise {
			trials = append(trials, trial)
		}
	}
	slices.SortFunc(trials, func(a, b Outcome) int { return cmp.Compare(b.Gain(), a.Gain()) })
	for _, trial := range trials[:min(len(trials), finalists)] {
		if ctx.Err() != nil {
			break
		}
		if outcome, err := Duel(ctx, s, leader, trial.Settings); err == nil && outcome.wins() && s.Check(trial.Settings) == nil {
			return outcome, true
		}
	}
	return Outcome{}, false
}

// Duel times two settings in turn. While a gain shows that noise could explain, it goes on for more rounds.
func Duel(ctx context.Context, s Subject, holder, challenger tuning.Settings) (Outcome, error) {
	d := duel{sides: [...]tuning.Settings{holder, challenger}}
	outcome, err := d.playTo(s, rounds)
	for err == nil && ctx.Err() == nil && len(d.gains) < mostRounds && outcome.Gain() > 1+leastNoise && !outcome.wins() {
		outcome, err = d.playTo(s, 2*len(d.gains)+1)
	}
	return outcome, err
}

type duel struct {
	sides         [2]tuning.Settings
	before, gains []float64
}

func (d *duel) playTo(s Subject, total int) (Outcome, error) {
	for round := len(d.gains); round < total; round++ {
		var seconds [2]float64
		for turn := range seconds {
			side := (round + turn) % 2
			var err error
			if seconds[side], err = s.Time(d.sides[side]); err != nil {
				return Outcome{}, err
			}
		}
		d.before, d.gains = append(d.before, seconds[0]), append(d.gains, seconds[0]/seconds[1])
	}
	gain, deviations := median(d.gains), make([]float64, total)
	for i := range deviations {
		deviations[i] = math.Abs(d.gains[i]/gain - 1)
	}
	// For normal samples, this is about three standard errors of the median.
	noise := 5.6 * median(deviations) / math.Sqrt(float64(total))
	return Outcome{d.sides[1], median(d.before), median(d.before) / gain, max(noise, leastNoise)}, nil
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
