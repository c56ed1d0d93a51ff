package pool

import "sync/atomic"

// shares deals the numbers 0 to n-1. Each thread works up through a run of its own, so that neighbouring tasks,
// and the same task in the next call, find their data in its cache. Then it takes from the ends of the others.
type shares []struct {
	bounds uint64 // the first number left in the high half, and the end in the low
	_      [Line - 8]byte
}

// maxShared bounds n.
const maxShared = 1 << 30

func (s *shares) reset(n, threads int) {
	if cap(*s) < threads {
		*s = make(shares, threads)
	}
	*s = (*s)[:threads]
	for i := range *s {
		first, end := uint64(n)*uint64(i)/uint64(threads), uint64(n)*uint64(i+1)/uint64(threads)
		(*s)[i].bounds = first<<32 | end // not atomic, which would wait for each line in turn
	}
}

func (s shares) take(thread int) (number int, ok bool) {
	for distance := range s {
		run := &s[(thread+distance)%len(s)].bounds
		for bounds := atomic.LoadUint64(run); bounds>>32 < bounds&(1<<32-1); bounds = atomic.LoadUint64(run) {
			if distance == 0 && atomic.CompareAndSwapUint64(run, bounds, bounds+1<<32) {
				return int(bounds >> 32), true
			}
			if distance > 0 && atomic.CompareAndSwapUint64(run, bounds, bounds-1) {
				return int(uint32(bounds - 1)), true
			}
		}
	}
	return 0, false
}
