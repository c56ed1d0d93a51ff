package gpu

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

func TestOwnStreamIsOrderedWithTheOthers(t *testing.T) {
	onBoth(t, func(r *rig) {
		legacy, err := r.WrapStream(0)
		r.must(err)
		for _, s := range []*Stream{r.stream(), r.wrapNew(), legacy} {
			x := r.word(0)
			for range 3 {
				r.must(errors.Join(r.add(nil, x, x, 1), r.add(s, x, x, 10)))
			}
			y := r.word(0)
			r.must(errors.Join(r.add(s, y, x, 0), r.add(nil, x, x, 1), r.Device.Wait()))
			r.want(y, 33)
		}
	})
}

func TestReadingForeignMemoryWaits(t *testing.T) {
	onBoth(t, func(r *rig) {
		x := r.word(1)
		buffer, err := r.Foreign(uintptr(x.Address()), 4)
		r.must(err)
		foreign := tensor.View{Buffer: buffer}
		r.must(r.add(r.stream(), foreign, foreign, 1))
		r.want(foreign, 2)
		r.must(buffer.Close())
		r.want(x, 2)
	})
}

func TestOperationsOnOneStreamDoNotInterleave(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, zero := r.stream(), r.word(0)
		var group sync.WaitGroup
		for n := range int32(8) {
			x := r.word(0)
			group.Go(func() {
				for range 4 {
					_, _, err := r.addThroughScratch(s, x, zero, n)
					r.wantKind(err, nil)
					r.want(x, uint32(n))
				}
			})
		}
		group.Wait()
	})
}

func TestFaultIsReportedOnceWhereItBelongs(t *testing.T) {
	onBoth(t, func(r *rig) {
		x, s, wrapped := r.word(0), r.stream(), r.wrapNew()
		wantFault := func(err error) {
			r.Helper()
			if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "kv_lengths") {
				r.Errorf("the error is %v; want ErrInvalid naming kv_lengths", err)
			}
			r.must(errors.Join(s.Wait(), wrapped.Wait(), r.Device.Wait()))
		}
		r.must(errors.Join(r.report(s, x, FaultKVLengths), r.Device.Wait()))
		wantFault(s.Wait())

		r.must(r.report(s, x, FaultKVLengths))
		_, err := r.read(x)
		wantFault(err)

		r.must(r.report(wrapped, x, FaultKVLengths))
		r.outsider(driver.StreamSynchronize, wrapped.Handle())
		wantFault(r.add(wrapped, x, x, 1))

		g, err := s.Capture(func() error { return r.report(s, x, FaultKVLengths) })
		r.must(err)
		r.must(errors.Join(g.Launch(nil), g.Close(), s.Wait()))
		wantFault(r.Device.Wait())
		r.want(x, 0)
	})
}

func TestGraphKeepsItsMemory(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, other, x, step := r.stream(), r.stream(), r.word(0), r.word(5)
		r.must(r.add(s, step, step, 0))
		g, err := s.Capture(func() error {
			temporary := r.bytes(4)
			_, _, err := r.addThroughScratch(s, temporary, step, 1)
			return errors.Join(err, r.add(s, x, temporary, 1), temporary.Buffer.Close(), step.Buffer.Close())
		})
		r.must(err)
		r.want(x, 0)
		r.must(errors.Join(s.Close(), g.Launch(other), g.Close()))
		r.bytes(4)
		r.want(x, 7)
		r.wantKind(g.Launch(other), fault.ErrClosed)
	})
}

func TestCaptureSurvivesMisuse(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, x := r.stream(), r.word(0)
		g, err := s.Capture(func() error {
			_, nested := s.Capture(func() error { return nil })
			word := make([]byte, 4)
			for _, err := range []error{nested, s.Wait(), s.Close(), r.Upload(problem.Call{Stream: s}, x, word), r.Download(problem.Call{Stream: s}, word, x)} {
				r.wantKind(err, fault.ErrInvalid)
			}
			return r.add(s, x, x, 1)
		})
		r.must(err)
		_, err = s.Capture(func() error { return errors.Join(r.add(s, x, x, 100), fault.ErrType) })
		r.wantKind(err, fault.ErrType)
		func() {
			defer func() { _ = recover() }()
			_, _ = s.Capture(func() error { panic("in the caller's code") })
		}()
		r.must(errors.Join(g.Launch(s), r.add(s, x, x, 1)))
		r.want(x, 2)
	})
}

func TestCaptureForksAndJoins(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, side, a, b := r.stream(), r.stream(), r.word(0), r.word(0)
		order := func(first, second *Stream) {
			e, err := first.Record()
			r.must(err)
			r.must(errors.Join(second.WaitFor(e), e.Close()))
		}
		g, err := s.Capture(func() error {
			order(s, side)
			mine, _, myErr := r.addThroughScratch(s, a, a, 1)
			theirs, _, theirErr := r.addThroughScratch(side, b, b, 2)
			if order(side, s); mine == theirs {
				r.Error("two branches of a graph share a workspace")
			}
			return errors.Join(myErr, theirErr)
		})
		r.must(err)
		r.must(errors.Join(g.Launch(side), g.Launch(side), r.add(side, b, b, 10)))
		r.want(a, 2)
		r.want(b, 14)
	})
}

func TestForeignGraphsHaveScratchOfTheirOwn(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, words := r.wrapNew(), []tensor.View{r.word(0), r.word(100)}
		seen := map[uint64]bool{}
		add := func(x tensor.View) {
			workspace, counter, err := r.addThroughScratch(s, x, x, 1)
			if r.wantKind(err, nil); seen[workspace] || seen[counter] {
				r.Error("a graph shares scratch memory with its stream or with another graph")
			}
			seen[workspace], seen[counter] = true, true
		}
		add(words[0])
		r.must(s.Wait())
		var graphs []uintptr
		for _, x := range words {
			dropped := r.word(0)
			r.must(r.add(s, dropped, dropped, 0))
			graphs = append(graphs, r.foreignGraph(s, func() {
				_, err := r.Load(addKernel()+"\n", "add", 0)
				r.wantKind(errors.Join(err, dropped.Buffer.Close()), nil)
				add(x)
			}))
		}
		streams := []*Stream{r.wrapNew(), r.wrapNew()}
		for n := range 6 {
			r.outsider(driver.GraphLaunch, graphs[n%2], streams[n%2].Handle())
		}
		r.must(errors.Join(streams[0].Wait(), streams[1].Wait()))
		r.want(words[0], 4)
		r.want(words[1], 103)

		for _, graph := range graphs {
			r.outsider(driver.GraphExecDestroy, graph)
		}
		r.eventually("the graphs' memory is freed", func() bool {
			r.must(r.bytes(1).Buffer.Close())
			r.captures.Lock()
			defer r.captures.Unlock()
			return len(r.captures.byID) == 0
		})
	})
}

func TestWaitingLeavesAForeignCaptureIntact(t *testing.T) {
	onBoth(t, func(r *rig) {
		x, y, captured, other := r.word(0), r.word(0), r.wrapNew(), r.stream()
		r.must(r.add(other, y, y, 1))
		graph := r.foreignGraph(captured, func() {
			r.wantKind(errors.Join(r.add(captured, x, x, 1), other.Wait(), r.Device.Wait()), nil)
		})
		r.outsider(driver.GraphLaunch, graph, captured.Handle())
		r.must(captured.Wait())
		r.outsider(driver.GraphExecDestroy, graph)
		r.want(x, 1)
		r.want(y, 1)
	})
}

func TestTimeKernels(t *testing.T) {
	onBoth(t, func(r *rig) {
		x := r.word(0)
		seconds, err := r.TimeKernels(3, func(s problem.Stream) error { return r.add(s, x, x, 1) })
		if r.must(err); len(seconds) != 3 || seconds[0] <= 0 || seconds[2] <= 0 {
			r.Errorf("the replays took %v", seconds)
		}
		r.want(x, 4)
	})
}
