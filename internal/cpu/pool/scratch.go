package pool

import "unsafe"

// Line is the size of a cache line, to which scratch memory is aligned.
const Line = 64

// Scratch is working memory that is kept from one task to the next. Its contents are arbitrary.
type Scratch struct {
	memory  []byte
	used    int
	lasting []byte
}

// Reset makes all of the memory available again.
func (s *Scratch) Reset() { s.used = 0 }

// Mark notes what has been taken so far.
func (s *Scratch) Mark() int { return s.used }

// Release makes what was taken since a mark available again.
func (s *Scratch) Release(mark int) { s.used = mark }

// Take returns memory that is the caller's until the next Reset.
func (s *Scratch) Take(bytes int) unsafe.Pointer {
	start := s.used
	s.used += (bytes + Line - 1) &^ (Line - 1)
	if s.used >= len(s.memory) {
		// Earlier takers keep the old block alive for as long as they need it.
		s.memory = Aligned(s.used + s.used/2 + Line)
	}
	return unsafe.Pointer(&s.memory[start])
}

// Lasting returns memory that Reset leaves alone. It holds zeros if it had to grow, and otherwise what this
// thread last left there. That may have been for another job, even between two tasks of one.
func (s *Scratch) Lasting(bytes int) unsafe.Pointer {
	if bytes > len(s.lasting) {
		s.lasting = Aligned(bytes)
	}
	return unsafe.Pointer(&s.lasting[0])
}

// Slice is Take for n elements that hold no pointers.
func Slice[T any](s *Scratch, n int) []T {
	var element T
	return unsafe.Slice((*T)(s.Take(n*int(unsafe.Sizeof(element)))), n)
}

// Aligned allocates zeroed memory that starts on a cache line.
func Aligned(bytes int) []byte {
	memory := make([]byte, bytes+Line)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % Line)
	return memory[skip : skip+bytes]
}
