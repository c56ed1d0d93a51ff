package tile

import (
	"testing"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

// BarrierBytes is the size of a Barrier in shared memory.
const BarrierBytes = 8

// Watchdog makes a wait that never ends trap, so that a faulty kernel fails a test instead of hanging it.
var Watchdog = testing.Testing()

// watchdogTries is some seconds' worth, since each try suspends the thread for a while.
const watchdogTries = 1 << 24

// Barrier is an mbarrier: it completes a phase once it has seen its arrivals and the bytes that they announced.
type Barrier struct{ ptx.Address }

func (b Barrier) kernel() *ptx.Kernel { return b.Base.Kernel() }

// Init sets the arrivals in each phase. One thread calls it, and then FenceBarrierInit.
func (b Barrier) Init(arrivals int) {
	b.kernel().Emit("mbarrier.init.shared::cta.b64", b.Address, arrivals)
}

// FenceBarrierInit shows new barriers to the copy engine and the cluster, after the next synchronisation.
func FenceBarrierInit(k *ptx.Kernel) { k.Emit("fence.mbarrier_init.release.cluster") }

// Arrive counts one arrival.
func (b Barrier) Arrive() { b.kernel().Emit("mbarrier.arrive.shared::cta.b64", "_", b.Address) }

// ArriveAsWarp counts one arrival for the whole warp.
func (b Barrier) ArriveAsWarp() { b.kernel().When(Elect(b.kernel()), b.Arrive) }

// ArriveTimes counts several arrivals.
func (b Barrier) ArriveTimes(count int) {
	b.kernel().Emit("mbarrier.arrive.shared::cta.b64", "_", b.Address, count)
}

// Expect counts one arrival, and announces bytes to come.
func (b Barrier) Expect(bytes any) {
	b.kernel().Emit("mbarrier.arrive.expect_tx.shared::cta.b64", "_", b.Address, bytes)
}

// Wait returns once the phase of the given parity is complete.
func (b Barrier) Wait(parity any) { b.wait("", parity) }

// WaitForCluster is Wait for data that other blocks of the cluster wrote.
func (b Barrier) WaitForCluster(parity any) { b.wait(".acquire.cluster", parity) }

func (b Barrier) wait(scope string, parity any) {
	k := b.kernel()
	tries := k.Var(ptx.S32, 0)
	k.Divergent().DoWhile(func() ptx.Value {
		if Watchdog {
			tries.Set(tries.Add(1))
			k.When(tries.Gt(watchdogTries), func() { k.Emit("trap") })
		}
		return k.Op(ptx.Pred, "mbarrier.try_wait.parity"+scope+".shared::cta.b64", b.Address, parity).Not()
	})
}

// Ring hands the stages of a buffer from a producer to its consumers and back. Each side walks a Cursor of its own.
type Ring struct {
	Barriers ptx.Address
	Stages   int
	// These have each lane arrive for itself, where threads write or read a stage. Compute Sanitizer's racecheck
	// does not see that one lane's arrival orders the accesses of its whole warp.
	FilledByLane, ReleasedByLane bool
	// LoadsPending says that a stage is released right after threads load from it. An arrival does not order those
	// loads before TMA's next write, which goes through another proxy.
	LoadsPending bool
}

// RingBytes is the shared memory that a ring's barriers take.
func RingBytes(stages int) int { return 2 * stages * BarrierBytes }

// Init sets the number of warps that release each stage.
func (r Ring) Init(consumerWarps int) {
	arrivals := map[bool]int{false: 1, true: 32}
	for stage := range r.Stages {
		Barrier{r.Barriers.Plus(stage * BarrierBytes)}.Init(arrivals[r.FilledByLane])
		Barrier{r.Barriers.Plus((r.Stages + stage) * BarrierBytes)}.Init(consumerWarps * arrivals[r.ReleasedByLane])
	}
}

// Cursor is a place in a ring.
type Cursor struct {
	Ring
	Stage, lap ptx.Value
}

// Start returns a cursor at the first stage.
func (r Ring) Start() *Cursor {
	k := r.Barriers.Base.Kernel()
	return &Cursor{r, k.Var(ptx.S32, 0), k.Var(ptx.S32, 0)}
}

// Full is the barrier on which the producer's data arrives.
func (c *Cursor) Full() Barrier {
	return Barrier{c.Stage.MulAdd(BarrierBytes, c.Barriers.Base).At(c.Barriers.Offset)}
}

func (c *Cursor) empty() Barrier { return Barrier{c.Full().Plus(c.Stages * BarrierBytes)} }

// AwaitEmpty waits until the producer may fill the stage. On the first lap it returns at once.
func (c *Cursor) AwaitEmpty() { c.empty().Wait(c.lap.Xor(1)) }

// AwaitFull waits until a consumer may read the stage.
func (c *Cursor) AwaitFull() { c.Full().Wait(c.lap) }

// Release gives up this warp's claim on the stage, and advances.
func (c *Cursor) Release() {
	if c.LoadsPending {
		FenceForAsync(c.Stage.Kernel())
	}
	if c.ReleasedByLane {
		c.empty().Arrive()
	} else {
		c.empty().ArriveAsWarp()
	}
	c.Advance()
}

// Advance moves to the next stage.
func (c *Cursor) Advance() {
	if c.Stages == 1 {
		c.lap.Set(c.lap.Xor(1))
		return
	}
	wraps := c.Stage.Eq(c.Stages - 1)
	c.Stage.Set(wraps.Select(0, c.Stage.Add(1)))
	c.lap.Set(wraps.Select(c.lap.Xor(1), c.lap))
}
