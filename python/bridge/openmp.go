//go:build python

package main

// #include "request.h"
import "C"

import (
	"context"
	"sync/atomic"

	"github.com/flashcore-go/flashcore/internal/cpu/pool"
)

var onOpenMP = pool.WithTeam(context.Background(), openMP{})

// context is that of a call which is too short to need interrupting.
func (c *call) context() context.Context {
	if c.request.openmp {
		return onOpenMP
	}
	return nil
}

// openMP is the team of the calling thread.
type openMP struct{}

func (openMP) Size() int { return int(C.team_size()) }

// members has a place for each team at work, which takes at least one core. A cgo.Handle is slower among many threads.
var members = make([]atomic.Pointer[func(thread int)], cores)

func (openMP) Run(threads int, member func(thread int)) {
	handle := 0
	for !members[handle].CompareAndSwap(nil, &member) {
		handle = (handle + 1) % len(members)
	}
	defer members[handle].Store(nil)
	C.run_region(C.uintptr_t(handle), C.int(threads))
}

//export flashcore_member
func flashcore_member(handle C.uintptr_t, thread C.int) {
	(*members[handle].Load())(int(thread))
}
