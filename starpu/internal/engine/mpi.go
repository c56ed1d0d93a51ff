// Package engine binds StarPU and MPI. A process has one of each, so the package has no handle for them.
package engine

// #cgo pkg-config: starpumpi-1.3 ompi-c
// #cgo LDFLAGS: -lm
// #include "glue.h"
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

// World is a process's place among the ranks.
type World struct {
	Rank, Ranks int
	// Neighbours is the number of ranks on this machine, this one included.
	Neighbours int
}

var (
	// control carries the collectives below, apart from StarPU's messages.
	control   C.MPI_Comm
	finalise  = make(chan struct{})
	finalised = make(chan struct{})
)

// StartMPI joins the other ranks, if there are any. It works once in a process.
func StartMPI() (w World, err error) {
	var started C.int
	if C.MPI_Initialized(&started); started != 0 {
		return w, errors.New("MPI has already been started; a process can start one cluster, once")
	}
	setDefaults(map[string]string{
		"OMPI_MCA_ess_singleton_isolated": "1", // a lone process needs no daemon
		"OMPI_MCA_mpi_yield_when_idle":    "1", // StarPU's thread for MPI shares the workers' cores
		"OMPI_MCA_opal_signal":            "",  // Go's handlers must stay
		"UCX_ERROR_SIGNALS":               "",
	})
	level := make(chan C.int)
	go func() {
		runtime.LockOSThread() // the thread that starts MPI must end it
		var provided C.int
		C.MPI_Init_thread(nil, nil, C.MPI_THREAD_MULTIPLE, &provided)
		level <- provided
		<-finalise
		C.MPI_Finalize()
		close(finalised)
	}()
	if <-level != C.MPI_THREAD_MULTIPLE {
		return w, errors.New("this MPI takes calls from one thread at a time; one with MPI_THREAD_MULTIPLE is needed")
	}

	var rank, ranks, neighbours C.int
	var machine, duplicate C.MPI_Comm
	C.MPI_Comm_dup(C.world(), &duplicate)
	control = duplicate
	C.MPI_Comm_rank(control, &rank)
	C.MPI_Comm_size(control, &ranks)
	C.MPI_Comm_split_type(control, C.MPI_COMM_TYPE_SHARED, 0, C.mpi_no_info(), &machine)
	C.MPI_Comm_size(machine, &neighbours)
	C.MPI_Comm_free(&machine)
	return World{int(rank), int(ranks), int(neighbours)}, nil
}

// StopMPI returns once every rank has called it.
func StopMPI() {
	close(finalise)
	<-finalised
}

// Minima replaces each value by the least that any rank gives in its place.
func Minima(values []int64) { C.take_minima((*C.int64_t)(&values[0]), C.int(len(values)), control) }

// Broadcast returns the text that one rank gives.
func Broadcast(text string, from int) string {
	length := len(text)
	C.MPI_Bcast(unsafe.Pointer(&length), C.int(unsafe.Sizeof(length)), C.mpi_byte(), C.int(from), control)
	bytes := make([]byte, length+1)
	copy(bytes, text)
	C.MPI_Bcast(unsafe.Pointer(&bytes[0]), C.int(length), C.mpi_byte(), C.int(from), control)
	return string(bytes[:length])
}
