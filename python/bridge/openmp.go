//go:build python

package main

// #include "request.h"
import "C"

import (
	"context"
	"runtime/cgo"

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

func (openMP) Run(threads int, member func(thread int)) {
	handle := cgo.NewHandle(member)
	defer handle.Delete()
	C.run_region(C.uintptr_t(handle), C.int(threads))
}

//export flashcore_member
func flashcore_member(handle C.uintptr_t, thread C.int) {
	cgo.Handle(handle).Value().(func(int))(int(thread))
}
