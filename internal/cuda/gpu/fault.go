package gpu

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// The codes that a kernel stores at its operation's FaultAddress, for a value that only the GPU can see.
const (
	FaultQLengths     = problem.FaultQLengths
	FaultKVLengths    = problem.FaultKVLengths
	FaultCumulativeQ  = problem.FaultCumulativeQ
	FaultCumulativeKV = problem.FaultCumulativeKV
	FaultBlockTable   = problem.FaultBlockTable
	FaultAppendSlots  = problem.FaultAppendSlots
	FaultNewLengths   = problem.FaultNewLengths
	FaultPositions    = problem.FaultPositions
	FaultIndices      = problem.FaultIndices
)

// faultWord is a word of host memory that kernels can write. Its slot is reused once it is dropped,
// so each queue whose work may still write it holds it.
type faultWord struct{ slot *atomic.Uint32 }

// take returns the fault that the word holds, once.
func (w *faultWord) take() error {
	if w.slot.Load() == 0 {
		return nil
	}
	return problem.Deferred(w.slot.Swap(0))
}

type faultWords struct {
	// shared serves wrapped streams and others' graphs, whose waits and replays are not seen here.
	shared *faultWord

	sync.Mutex
	free []*atomic.Uint32
}

func (f *faultWords) take(t *driver.Thread) (*faultWord, error) {
	f.Lock()
	defer f.Unlock()
	if len(f.free) == 0 {
		page, err := t.AllocateHost(4096)
		if err != nil {
			return nil, err
		}
		for slot := range slices.Chunk(page, 4) {
			f.free = append(f.free, (*atomic.Uint32)(unsafe.Pointer(&slot[0])))
		}
	}
	word := &faultWord{f.free[len(f.free)-1]}
	f.free = f.free[:len(f.free)-1]
	word.slot.Store(0)
	runtime.AddCleanup(word, func(slot *atomic.Uint32) {
		f.Lock()
		defer f.Unlock()
		f.free = append(f.free, slot)
	}, word.slot)
	return word, nil
}

// faultWords lists the words that the queue's work may write.
func (q *queue) faultWords() []*faultWord {
	q.state.Lock()
	defer q.state.Unlock()
	return append(slices.Collect(maps.Keys(q.watched)), q.faults)
}

// FaultAddress is where a kernel stores one of the Fault codes, as a 32-bit word, for the next wait to report.
func (op *Op) FaultAddress() uint64 {
	word := op.queue.faults
	// Asking a wrapped stream costs a call, which matters only while one of our own graphs is being recorded.
	if !op.queue.wrapped || op.queue.device.captures.recording.Load() > 0 {
		if c, _ := op.capturing(); c != nil && c.faults != nil {
			word = c.faults
		} else if c != nil {
			word = op.queue.device.faults.shared
		}
	}
	return uint64(uintptr(unsafe.Pointer(word.slot)))
}
