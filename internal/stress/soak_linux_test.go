package stress

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/cuda"
	"github.com/flashcore-go/flashcore/internal/backend"
	cudabackend "github.com/flashcore-go/flashcore/internal/cuda"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	_ "github.com/flashcore-go/flashcore/internal/opencl/quick"
	"github.com/flashcore-go/flashcore/internal/workload"
	_ "github.com/flashcore-go/flashcore/opencl"
)

var calls = flag.Int("calls", 40000, "how many mixed calls TestManyCallersLeakNothing measures over")

// caller is one goroutine's use of a device.
type caller struct {
	device flashcore.Device
	// shared is a stream that others use too. Only a CUDA device has it, and own.
	shared, own *cuda.Stream
	// idle says that the device runs no kernels.
	idle    bool
	random  *rand.Rand
	placers []workload.Placer
	trials  []workload.Trial
	steps   int
}

func mixedProblems(device flashcore.Device) (placers []workload.Placer) {
	prefill := workload.Spec{DType: flashcore.BFloat16, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 40, Sk: 70, D: 32}}
	problems := []workload.Problem{
		prefill,
		workload.Spec{DType: flashcore.BFloat16, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 1, Sk: 1024, D: 32}, KVLengths: []int{900}, PageSize: 16},
		workload.MatMulSpec{DType: flashcore.Float32, M: 33, N: 70, K: 129},
		workload.RoPESpec{DType: flashcore.Float16, B: 1, H: 2, S: 9, D: 32},
	}
	if !strings.HasPrefix(device.String(), "opencl") {
		problems = append(problems, workload.BackwardSpec{Spec: prefill})
	}
	for _, problem := range problems {
		placers = append(placers, problem.Draw(0))
	}
	return placers
}

// step makes one call, or a few that belong together.
func (c *caller) step() (err error) {
	n := c.random.IntN(len(c.placers))
	if c.trials[n] == nil {
		c.trials[n] = c.placers[n](c.device, "")
	}
	trial := c.trials[n]
	var stream flashcore.Stream
	if c.own != nil {
		stream = []flashcore.Stream{nil, c.shared, c.own}[n%3]
	}
	switch err, kind := trial.StartOn(stream), c.random.IntN(200); {
	case err != nil:
		return err
	case kind == 0 && !c.idle:
		_, err = trial.Check()
		return err
	case kind < 4: // with work still queued
		c.trials[n] = nil
		return errors.Join(trial.Close(), trial.Close(), refused(trial.StartOn(stream), flashcore.ErrClosed))
	case kind < 8: // for the collector to free
		c.trials[n] = nil
	case kind < 12:
		_, err = c.device.New(flashcore.Float32, 1<<50)
		return refused(err, flashcore.ErrOutOfMemory)
	case kind < 16 && c.own != nil:
		return c.replay(trial)
	case kind < 40:
		return c.device.Wait()
	}
	return nil
}

func refused(err, kind error) error {
	if !errors.Is(err, kind) {
		return fmt.Errorf("got %w; want %w", err, kind)
	}
	return nil
}

// replay runs a graph on a new stream, and closes both before it has ended.
func (c *caller) replay(trial workload.Trial) error {
	stream, err := cuda.NewStream(c.device)
	if err = errors.Join(err, c.device.Wait(), c.shared.Wait(), c.own.Wait()); err != nil {
		return err
	}
	graph, err := stream.Capture(func() error { return trial.StartOn(stream) })
	if err == nil {
		err = graph.Launch(stream)
	}
	if err != nil {
		return err
	}
	ended, err := stream.Record()
	if err != nil {
		return err
	}
	return errors.Join(graph.Close(), stream.Close(), stream.Close(), ended.Wait(), ended.Close())
}

func (c *caller) run(left *atomic.Int64) (err error) {
	c.trials = make([]workload.Trial, len(c.placers))
	for ; err == nil && left.Add(-1) >= 0; c.steps++ {
		err = c.step()
	}
	if c.trials = nil; c.own != nil {
		err = errors.Join(err, c.own.Wait(), c.shared.Wait())
	}
	return errors.Join(err, c.device.Wait())
}

// usage is what the process holds.
type usage struct {
	objects, residentKB, gpuMB, goroutines, descriptors int
	emulated                                            standin.Usage
}

func measure(t *testing.T, emulated *standin.Driver) (u usage) {
	for range 4 { // cleanups free what other cleanups held
		debug.FreeOSMemory()
		time.Sleep(50 * time.Millisecond)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	pages, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	_, err = fmt.Sscan(string(pages), new(int), &u.residentKB)
	files, filesErr := os.ReadDir("/proc/self/fd")
	must(t, err, filesErr)
	u.objects, u.residentKB = int(memory.HeapObjects), u.residentKB*os.Getpagesize()>>10
	u.goroutines, u.descriptors = runtime.NumGoroutine(), len(files)
	if emulated != nil {
		u.emulated = emulated.Usage()
		u.emulated.Calls = 0
		return u
	}
	used, err := exec.CommandContext(t.Context(), "nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits").Output()
	must(t, err)
	_, err = fmt.Sscan(string(used), &u.gpuMB)
	must(t, err)
	return u
}

// Without a GPU, two stand-ins check every call against the driver's rules, and drop the kernels.
func TestManyCallersLeakNothing(t *testing.T) {
	var emulated *standin.Driver
	if _, err := flashcore.Open("cuda"); errors.Is(err, flashcore.ErrUnavailable) {
		emulated = standin.New(standin.Hopper, standin.Ampere)
		emulated.Idle = true
		backend.Register("cuda", cudabackend.Driver(func() (driver.Library, error) { return emulated, nil }))
	}
	devices, _ := flashcore.Devices()
	var callers []*caller
	for _, device := range devices {
		placers := mixedProblems(device)
		for _, place := range placers { // a first call compiles
			trial := place(device, "")
			must(t, trial.StartOn(nil), device.Wait(), trial.Close())
		}
		shared, _ := cuda.NewStream(device) // other devices refuse
		for range 8 {
			own, _ := cuda.NewStream(device)
			random := rand.New(rand.NewPCG(uint64(len(callers)), 0))
			callers = append(callers, &caller{device: device, shared: shared, own: own, idle: own != nil && emulated != nil, random: random, placers: placers})
		}
	}
	defer debug.SetGCPercent(debug.SetGCPercent(2))
	round := func(calls int) usage {
		var group sync.WaitGroup
		var left atomic.Int64
		left.Store(int64(calls))
		for _, c := range callers {
			group.Go(func() {
				if err := c.run(&left); err != nil {
					t.Errorf("%v: %v", c.device, err)
				}
			})
		}
		group.Wait()
		return measure(t, emulated)
	}
	before, after, steps := round(max(*calls/10, 8000)), round(*calls), map[string]int{}
	for _, c := range callers {
		steps[c.device.String()] += c.steps
	}
	t.Logf("%d goroutines made %v calls\nbefore the last %d: %+v\nafter them: %+v", len(callers), steps, *calls, before, after)
	// Allocators and pools keep a little more when callers happen to coincide.
	if after.objects > before.objects+2000 || after.residentKB > before.residentKB+32<<10 || after.gpuMB > before.gpuMB+128 ||
		after.goroutines > before.goroutines+runtime.GOMAXPROCS(0) || after.descriptors > before.descriptors ||
		after.emulated.Allocations > before.emulated.Allocations+len(callers) || after.emulated.Events > before.emulated.Events+len(callers) ||
		after.emulated.Streams > before.emulated.Streams || after.emulated.Graphs > before.emulated.Graphs {
		t.Error("the process has grown")
	}
	if emulated != nil {
		must(t, emulated.Err())
	}
}
