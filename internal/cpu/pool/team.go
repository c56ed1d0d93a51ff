package pool

import (
	"context"
	"sync"
)

// Team is another runtime's threads. They spin between its operations, so helpers would have to fight them for the cores.
type Team interface {
	// Size is the most threads that it runs.
	Size() int
	// Run calls member on at least one and at most so many threads, numbered from 0, and returns when they all have.
	Run(threads int, member func(thread int))
}

type teamKey struct{}

// WithTeam makes jobs run on a team in place of the pool's helpers. They keep their seats to the end, so they should be short.
func WithTeam(ctx context.Context, team Team) context.Context {
	return context.WithValue(ctx, teamKey{}, team)
}

func teamOf(ctx context.Context) (team Team) {
	if ctx != nil {
		team, _ = ctx.Value(teamKey{}).(Team)
	}
	return team
}

// spare holds the scratch of teams that are not at work. A sync.Pool would hand it from core to core,
// since another runtime's threads get any idle P each time they enter Go.
var spare struct {
	sync.Mutex
	sets [][]ownScratch
}

type ownScratch struct {
	Scratch
	_ [Line]byte
}

func borrowScratch(threads int) (set []ownScratch) {
	spare.Lock()
	defer spare.Unlock()
	if last := len(spare.sets) - 1; last >= 0 {
		set, spare.sets = spare.sets[last], spare.sets[:last]
	}
	return append(set, make([]ownScratch, max(threads-len(set), 0))...)
}

func returnScratch(set []ownScratch) {
	spare.Lock()
	defer spare.Unlock()
	spare.sets = append(spare.sets, set)
}

// runOn works through the tasks on a team, with as many of the wanted helpers as there are free seats.
func (j *Job) runOn(team Team, helpers int) {
	if !sit(j.signal, j.cancel) {
		return
	}
	threads := 1 + takeFree(min(helpers, team.Size()-1))
	defer stand(threads)
	scratch := borrowScratch(threads)
	defer returnScratch(scratch)
	team.Run(threads, func(thread int) {
		for more := true; more; {
			more = j.step(thread, &scratch[thread].Scratch)
		}
	})
}
