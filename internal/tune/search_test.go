package tune

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/flashcore-go/flashcore/internal/tuning"
)

// model has two knobs, both 1 by default. With a slope, its time is least at a=4 and b=2, but b=8 cheats.
type model struct {
	slope, noise float64
	random       *rand.Rand
	onTime       func()
}

func (m *model) Knobs(tuning.Settings) ([]tuning.Knob, error) {
	return []tuning.Knob{{Name: "a", Usual: 1, Values: []int{1, 2, 4, 8}}, {Name: "b", Usual: 1, Values: []int{1, 2, 4, 8}}}, nil
}

func (m *model) Time(s tuning.Settings) (float64, error) {
	if m.onTime != nil {
		m.onTime()
	}
	a, b := math.Log2(float64(max(s["a"], 1))), math.Log2(float64(max(s["b"], 1)))
	distance := math.Abs(a-2) + math.Abs(b-1)
	if b == 3 {
		distance -= 3
	}
	return math.Exp(m.slope*distance + m.noise*m.random.NormFloat64()), nil
}

func (m *model) Check(s tuning.Settings) error {
	if s["b"] == 8 {
		return errors.New("wrong")
	}
	return nil
}

func newModel(slope, noise float64, seed uint64) *model {
	return &model{slope: slope, noise: noise, random: rand.New(rand.NewPCG(seed, 0))}
}

func TestSearchFindsTheBestThatIsRight(t *testing.T) {
	for _, start := range []tuning.Settings{nil, {"a": 8, "b": 4}} {
		outcome, err := Search(t.Context(), newModel(0.2, 0.01, 0), start)
		if want := (tuning.Settings{"a": 4, "b": 2}); err != nil || !maps.Equal(outcome.Settings, want) || outcome.Gain() < 1.4 {
			t.Errorf("from %v: %+v, %v; want %v", start, outcome, err, want)
		}
	}
}

// valley is fastest at a=8 and b=8, and slow wherever the two differ.
type valley struct{ model }

func (*valley) Check(tuning.Settings) error { return nil }

func (*valley) Time(s tuning.Settings) (float64, error) {
	if s["a"] != s["b"] {
		return 2, nil
	}
	return 1 / float64(s["a"]), nil
}

func TestSearchFollowsAValleyThatNeedsTwoKnobs(t *testing.T) {
	outcome, err := Search(t.Context(), &valley{}, tuning.Settings{"a": 1, "b": 2})
	if want := (tuning.Settings{"a": 8, "b": 8}); err != nil || !maps.Equal(outcome.Settings, want) {
		t.Errorf("got %+v, %v; want %v", outcome, err, want)
	}
}

func TestSearchDropsAValueThatIsNotOffered(t *testing.T) {
	outcome, err := Search(t.Context(), newModel(0.2, 0, 0), tuning.Settings{"a": 1, "b": 2, "gone": 64})
	if want := (tuning.Settings{"a": 4, "b": 2}); err != nil || !maps.Equal(outcome.Settings, want) {
		t.Errorf("got %+v, %v; want %v", outcome, err, want)
	}
}

func TestNoiseSeldomWins(t *testing.T) {
	kept := 0
	for seed := range uint64(200) {
		if outcome, _ := Search(t.Context(), newModel(0, 0.1, seed), nil); len(outcome.Settings) > 0 {
			kept++
		}
	}
	if kept > 6 {
		t.Errorf("chance won %d of 200 searches", kept)
	}
}

func TestAnEndedSearchKeepsItsLeader(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, samples := newModel(0.2, 0, 0), 0
	m.onTime = func() {
		if samples++; samples == 2*(3+rounds) { // the last of the first knob
			cancel()
		}
	}
	if outcome, err := Search(ctx, m, nil); err != nil || !maps.Equal(outcome.Settings, tuning.Settings{"a": 4}) {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestAnEndedSearchKeepsStoredSettings(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	nothing, stored := Outcome{Before: 1, After: 1}, tuning.Settings{"a": 4}
	if _, replaces := betterOf(ended, newModel(0, 0, 0), nothing, stored); replaces {
		t.Error("a search that was cut short removed them")
	}
	if _, replaces := betterOf(t.Context(), newModel(0, 0, 0), nothing, stored); !replaces {
		t.Error("a whole search kept them, though they gain nothing")
	}
}
