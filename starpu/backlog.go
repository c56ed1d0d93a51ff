package starpu

import (
	"runtime"
	"sync/atomic"
)

// A rank stops submitting at fullBacklog tasks, until only lowBacklog are left. That also bounds the tiles it has received.
const fullBacklog, lowBacklog = 128, 64

// backlog counts the tasks that this rank has yet to run. The submitter waits for them here rather than in StarPU,
// since a goroutine that blocks in C keeps its P for milliseconds, during which a worker cannot enter Go.
type backlog struct {
	count   atomic.Int64
	dropped chan struct{}
}

func (b *backlog) add() {
	if b.count.Load() >= fullBacklog {
		b.await(lowBacklog)
	}
	b.count.Add(1)
}

// await takes lowBacklog or 0.
func (b *backlog) await(most int64) {
	for b.count.Load() > most {
		<-b.dropped
	}
}

func (b *backlog) done() {
	if left := b.count.Add(-1); left == lowBacklog || left == 0 {
		select {
		case b.dropped <- struct{}{}:
			runtime.Gosched() // the workers may hold every P
		default:
		}
	}
}
