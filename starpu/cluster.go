// Package starpu runs FlashCore's operations on tensors cut into tiles, as StarPU tasks, on one machine or on the
// ranks of an MPI job. Unlike the rest of FlashCore it needs cgo.
//
// Every rank runs the same program: each must make the same calls, with the same shapes and options, in the same order.
// An error on one rank is then returned on all. Operations queue their tasks and return; Wait reports what those met.
package starpu

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

// Config says which workers each rank has. The zero value uses what it finds.
type Config struct {
	// Device is "cpu" for CPU workers alone; "opencl" to run forward attention, products and rotations on OpenCL
	// workers alone; or "auto", the default, which lets StarPU share those between the CPU and any OpenCL GPUs.
	Device string
	// Workers is the number of CPU workers. The default is the rank's share of the cores, up to StarPU's limit.
	Workers int
}

// Cluster is this process's part in a job. Calls take turns, so only one goroutine should make them.
type Cluster struct {
	world                     engine.World
	cpuWorkers, openCLWorkers int
	// anyOpenCL says that some rank has OpenCL workers, and onlyOpenCL that they take every task that they can.
	anyOpenCL, onlyOpenCL bool
	calibration           calibration

	turn          sync.Mutex
	closed, awake bool
	nextTag       int64
	// unpaced counts the bytes of tiles that tasks have finished with since the ranks last met.
	unpaced  int
	tensors  map[*Tensor]struct{}
	codelets map[string]engine.Codelet

	backlog backlog
	failure atomic.Pointer[error]
	queues  sync.Map // of *opencl.Queue, by StarPU's handle
}

// Start joins the ranks that mpirun started, or runs alone. MPI allows it once in a process.
func Start(config Config) (*Cluster, error) {
	device := cmp.Or(config.Device, "auto")
	if !slices.Contains([]string{"auto", "cpu", "opencl"}, device) {
		return nil, fault.New(fault.ErrUnsupported, "the device is %q; auto, cpu or opencl is needed, as CUDA workers are not supported yet", device)
	}
	if config.Workers < 0 || config.Workers > engine.MostWorkers {
		return nil, fault.Invalid("workers is %d; 1 to %d, this StarPU's limit for a rank, is needed", config.Workers, engine.MostWorkers)
	}
	world, err := engine.StartMPI()
	if err != nil {
		return nil, err
	}
	c := &Cluster{world: world, onlyOpenCL: device == "opencl", tensors: map[*Tensor]struct{}{}, codelets: map[string]engine.Codelet{}}
	c.backlog.dropped = make(chan struct{}, 1)
	workers, err := c.chooseWorkers(device, config.Workers)
	if err = c.agree(err); err == nil {
		c.cpuWorkers, c.openCLWorkers, err = engine.Start(workers)
		if err != nil {
			return nil, errors.Join(err, c.calibration.remove()) // StarPU's ranks cannot stop together unless all have started
		}
		most := []int64{-int64(c.openCLWorkers)}
		engine.Minima(most)
		c.anyOpenCL = most[0] < 0
		if err = c.agree(c.checkWorkers()); err != nil {
			return nil, errors.Join(err, c.Close())
		}
		return c, nil
	}
	engine.StopMPI()
	return nil, errors.Join(err, c.calibration.remove())
}

func (c *Cluster) chooseWorkers(device string, count int) (w engine.Workers, err error) {
	share := min(runtime.GOMAXPROCS(0), engine.MachineCores()/c.world.Neighbours, engine.MostWorkers)
	w.CPU = cmp.Or(count, max(share, 1))
	if device != "cpu" {
		found, _ := driver.Devices() // without a driver there are none
		gpu := slices.ContainsFunc(found, func(d driver.Found) bool { return d.GPU })
		w.OpenCL, w.OpenCLOnCPUs = gpu || c.onlyOpenCL, !gpu && c.onlyOpenCL
	}
	// StarPU calibrates again whenever the devices that it counts change.
	err = c.calibration.open(map[bool]string{false: "starpu", true: "starpu-opencl-cpu"}[w.OpenCLOnCPUs])
	w.Folder = c.calibration.folder
	return w, err
}

func (c *Cluster) checkWorkers() error {
	switch {
	case c.cpuWorkers == 0:
		return fault.New(fault.ErrUnavailable, "StarPU started no CPU worker; at least one is needed")
	case c.onlyOpenCL && c.openCLWorkers == 0:
		return fault.New(fault.ErrUnavailable, "StarPU found no OpenCL device; install the driver of one, or PoCL")
	}
	return nil
}

// Rank is the number of this process, from 0.
func (c *Cluster) Rank() int { return c.world.Rank }

// Ranks is the number of processes.
func (c *Cluster) Ranks() int { return c.world.Ranks }

// Workers counts those of this rank.
func (c *Cluster) Workers() (cpu, openCL int) { return c.cpuWorkers, c.openCLWorkers }

// Wait blocks until every rank has ended its tasks, and returns the first error that any met since the last Wait.
// The outputs of operations since then are undefined after an error. Idle workers spin until Wait puts them to sleep.
func (c *Cluster) Wait() error { return c.locked(c.drain) }

func (c *Cluster) drain() error {
	c.wake()
	c.backlog.await(0)
	engine.Wait()
	engine.Pause()
	c.awake = false
	defer c.failure.Store(nil)
	return c.agree(c.taskError())
}

// Close waits, frees every tensor, and ends StarPU and MPI. Closing twice does nothing.
func (c *Cluster) Close() error {
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	for t := range c.tensors {
		t.free()
	}
	err := errors.Join(c.drain(), c.closeQueues())
	c.wake()
	engine.Stop()
	c.calibration.store()
	engine.StopMPI()
	return errors.Join(err, c.calibration.remove())
}

func (c *Cluster) wake() {
	if !c.awake {
		engine.Resume()
		c.awake = true
	}
}

func (c *Cluster) locked(call func() error) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.closed {
		return fault.New(fault.ErrClosed, "the cluster was closed; an open one is needed")
	}
	return call()
}
