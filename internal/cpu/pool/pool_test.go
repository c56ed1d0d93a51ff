package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type taskFunc func(task int)

func (f taskFunc) Do(task int, _ *Scratch) { f(task) }

func useThreads(t *testing.T, procs, threads int) {
	oldProcs, oldThreads := runtime.GOMAXPROCS(procs), SetThreads(threads)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(oldProcs)
		SetThreads(oldThreads)
	})
}

// eventually waits for what must happen soon. The deadline only stops a broken pool from hanging the test.
func eventually(t *testing.T, what string, happened func() bool) {
	for start := time.Now(); !happened(); time.Sleep(100 * time.Microsecond) {
		if time.Since(start) > time.Minute {
			t.Errorf("%s never happened", what)
			return
		}
	}
}

func seatsTaken() int {
	seats.Lock()
	defer seats.Unlock()
	return seats.taken
}

func TestEveryTaskRunsOnce(t *testing.T) {
	useThreads(t, 5, 0)
	var job Job
	for _, tasks := range []int{0, 1, 2, 7, 1000} {
		for _, cost := range []time.Duration{0, 2 * share, time.Millisecond, time.Hour} {
			runs := make([]int, tasks)
			if err := job.Run(t.Context(), taskFunc(func(task int) { runs[task]++ }), tasks, cost); err != nil {
				t.Fatal(err)
			}
			for task, n := range runs {
				if n != 1 {
					t.Fatalf("task %d of %d, costing %v, ran %d times", task, tasks, cost, n)
				}
			}
		}
	}
}

func TestAllThreadsWorkAndThenSleep(t *testing.T) {
	const threads = 4
	useThreads(t, threads, 0)
	var job Job
	var arrived atomic.Int32
	meet := taskFunc(func(int) {
		arrived.Add(1)
		eventually(t, "a task on every thread", func() bool { return arrived.Load() == threads })
	})
	if err := job.Run(t.Context(), meet, threads, time.Hour); err != nil {
		t.Fatal(err)
	}
	eventually(t, "parking every helper", func() bool { return seatsTaken() == 0 })
}

func TestCallersShareTheLimit(t *testing.T) {
	const callers, tasks, threads = 64, 10, 3
	useThreads(t, 8, threads)
	var running, done atomic.Int32
	work := taskFunc(func(int) {
		if n := running.Add(1); n > threads {
			t.Errorf("%d tasks run at once", n)
		}
		runtime.Gosched()
		running.Add(-1)
		done.Add(1)
	})
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			var job Job
			for range 5 {
				if err := job.Run(t.Context(), work, tasks, time.Hour); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if done.Load() != callers*5*tasks {
		t.Errorf("%d tasks ran", done.Load())
	}
}

func TestLongCallMakesRoomAndCancels(t *testing.T) {
	useThreads(t, 2, 1)
	ctx, cancel := context.WithCancel(t.Context())
	var started atomic.Bool
	result := make(chan error)
	go func() {
		result <- new(Job).Run(ctx, taskFunc(func(int) {
			started.Store(true)
			time.Sleep(time.Millisecond)
		}), 1<<20, time.Hour)
	}()
	eventually(t, "the long call", started.Load)
	if err := new(Job).Run(t.Context(), taskFunc(func(int) { cancel() }), 1, time.Hour); err != nil {
		t.Error(err)
	}
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("the long call returned %v", err)
	}
}

func TestCancelWhileQueued(t *testing.T) {
	useThreads(t, 2, 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	holdSeat := taskFunc(func(int) {
		err := new(Job).Run(ctx, taskFunc(func(int) { t.Error("a task ran without a seat") }), 1, time.Hour)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the queued call returned %v", err)
		}
	})
	if err := new(Job).Run(t.Context(), holdSeat, 1, time.Hour); err != nil {
		t.Fatal(err)
	}
	eventually(t, "freeing every seat", func() bool { return seatsTaken() == 0 })
}

func TestAPanicOnAnyThreadReachesTheCaller(t *testing.T) {
	const threads = 3
	useThreads(t, threads, 0)
	var job Job
	for failing := range threads {
		var arrived atomic.Int32
		func() {
			defer func() {
				if cause := fmt.Sprint(recover()); !strings.Contains(cause, "a fault") {
					t.Errorf("the caller recovered %s", cause)
				}
			}()
			_ = job.Run(t.Context(), taskFunc(func(task int) {
				arrived.Add(1)
				if eventually(t, "a task on every thread", func() bool { return arrived.Load() == threads }); task == failing {
					panic("a fault")
				}
			}), threads, time.Hour)
		}()
	}
	eventually(t, "freeing every seat", func() bool { return seatsTaken() == 0 })
}

func TestScratchSurvivesGrowth(t *testing.T) {
	var scratch Scratch
	var taken [][]int
	for n := 1; n < 1000; n += 37 {
		s := Slice[int](&scratch, n)
		s[0], s[n-1] = n, n
		taken = append(taken, s)
	}
	for _, s := range taken {
		if s[0] != len(s) || s[len(s)-1] != len(s) {
			t.Errorf("the slice of %d was overwritten", len(s))
		}
	}
}

type fakeTeam struct {
	size int
	run  func(threads int, member func(int))
}

func (f fakeTeam) Size() int                         { return f.size }
func (f fakeTeam) Run(threads int, member func(int)) { f.run(threads, member) }

func TestATeamOfAnySizeDoesEveryTaskWithinTheSeats(t *testing.T) {
	useThreads(t, 5, 3)
	var job Job
	for _, size := range []int{1, 2, 8} {
		var runs [100]int
		regions := 0
		ctx := WithTeam(t.Context(), fakeTeam{size, func(threads int, member func(int)) {
			if regions++; threads > min(size, 3) || seatsTaken() < threads {
				t.Errorf("%d threads are asked for, with %d of 3 seats taken", threads, seatsTaken())
			}
			var members sync.WaitGroup
			for thread := range max(threads-1, 1) {
				members.Go(func() { member(thread) })
			}
			members.Wait()
		}})
		err := job.Run(ctx, taskFunc(func(task int) { runs[task]++ }), len(runs), time.Second)
		if err != nil || regions != 1 || slices.Min(runs[:]) != 1 || slices.Max(runs[:]) != 1 {
			t.Errorf("a team of %d: error %v, %d regions, runs %v", size, err, regions, runs)
		}
		eventually(t, "freeing the seats", func() bool { return seatsTaken() == 0 })
	}
}
