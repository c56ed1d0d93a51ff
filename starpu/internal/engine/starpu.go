package engine

// #include <unistd.h>
// #include "glue.h"
import "C"

import (
	"fmt"
	"os"
	"syscall"
)

// MostWorkers is the number of CPU workers that this build of StarPU allows in a process.
const MostWorkers = C.STARPU_MAXCPUS

// MachineCores counts the machine's logical processors, whatever this process is bound to.
func MachineCores() int { return int(C.sysconf(C._SC_NPROCESSORS_ONLN)) }

// Workers says which workers to start.
type Workers struct {
	CPU    int
	OpenCL bool
	// OpenCLOnCPUs also takes the OpenCL devices that are CPUs.
	OpenCLOnCPUs bool
	// Folder holds calibration, and must be writable, or StarPU aborts.
	Folder string
}

// setDefaults sets the variables of the environment that the user has not.
func setDefaults(variables map[string]string) {
	for name, value := range variables {
		if _, given := os.LookupEnv(name); !given {
			_ = os.Setenv(name, value) // only a malformed name fails
		}
	}
}

// Start starts StarPU on every rank, after StartMPI, and returns the workers of each kind. They start paused.
func Start(w Workers) (cpu, opencl int, err error) {
	setDefaults(map[string]string{
		"STARPU_PERF_MODEL_DIR": w.Folder,
		"STARPU_SILENT":         "1",
		// StarPU would ignore mpirun's binding, and put every rank on the first cores.
		"STARPU_WORKERS_NOBIND": "1",
		"STARPU_MPI_NOBIND":     "1",
	})
	if w.OpenCLOnCPUs {
		setDefaults(map[string]string{"STARPU_OPENCL_ON_CPUS": "1"})
	}
	// StarPU keeps the pointers in its configuration.
	conf := (*C.struct_starpu_conf)(C.malloc(C.sizeof_struct_starpu_conf))
	C.starpu_conf_init(conf)
	conf.catch_signals, conf.ncpus, conf.ncuda = 0, C.int(w.CPU), 0
	policy := "dmda" // which places tasks by their performance models
	if !w.OpenCL {
		// Among like workers, the oldest task first frees received tiles soonest.
		conf.nopencl, policy = 0, "eager"
	}
	conf.sched_policy_name = C.CString(policy)
	if code := C.starpu_mpi_init_conf(nil, nil, 0, C.world(), conf); code != 0 {
		return 0, 0, fmt.Errorf("starting StarPU: %w", syscall.Errno(-code))
	}
	C.share_idle_cores()
	Pause()
	return int(C.starpu_cpu_worker_get_count()), int(C.starpu_opencl_worker_get_count()), nil
}

// Stop ends StarPU, which must not be paused, and saves the performance models.
func Stop() { C.starpu_mpi_shutdown() }

// Pause puts the workers to sleep. Otherwise idle ones spin.
func Pause() { C.starpu_pause() }

// Resume undoes one Pause.
func Resume() { C.starpu_resume() }

// Wait returns when this rank has ended its tasks. Transfers that no task follows may still be under way.
// starpu_mpi_wait_for_all would not wait for those either, and its barrier stops the thread that must end them.
func Wait() { C.starpu_task_wait_for_all() }
