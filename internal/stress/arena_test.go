//go:build linux || darwin

package stress

import (
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// arena makes the tensors of one call from a tape. Now and then one is missing, or has a wrong type or shape.
// Each lies against a page that may not be touched, and inputs may not be written.
type arena struct {
	tape
	t *testing.T
	// plain has the same choices give contiguous tensors in ordinary memory.
	plain   bool
	kernel  string
	random  *rand.Rand
	outputs []flashcore.Tensor
}

func (a *arena) input(dtype flashcore.DType, shape ...int) flashcore.Tensor {
	return a.filled(dtype, a.normal, shape...)
}

func (a *arena) normal([]int) float64 { return a.random.NormFloat64() }

func (a *arena) filled(dtype flashcore.DType, value func([]int) float64, shape ...int) flashcore.Tensor {
	return a.make(dtype, value, shape, syscall.PROT_READ)
}

// output starts with numbers too, so that the plain call's agree where neither call writes.
func (a *arena) output(dtype flashcore.DType, shape ...int) flashcore.Tensor {
	t := a.make(dtype, a.normal, shape, syscall.PROT_READ|syscall.PROT_WRITE)
	a.outputs = append(a.outputs, t)
	return t
}

// integers are a function of their last index, but for one that may be far out.
func (a *arena) integers(value func(i int) int, shape ...int) flashcore.Tensor {
	dtype, far, place := pick(&a.tape, flashcore.Int32, flashcore.Int64), a.integer(0), a.below(4)
	return a.filled(dtype, func(index []int) float64 {
		last := append([]int{0}, index...)[len(index)]
		if last == place && far != 0 {
			return float64(max(min(far, 1<<62), -1<<62))
		}
		return float64(value(last))
	}, shape...)
}

// upTo gives integers from 0 to most.
func (a *arena) upTo(most int, shape ...int) flashcore.Tensor {
	return a.integers(func(int) int { return a.random.IntN(max(most, 0) + 1) }, shape...)
}

func (a *arena) optional(maker func(flashcore.DType, ...int) flashcore.Tensor, dtype flashcore.DType, shape ...int) (t flashcore.Tensor) {
	if a.oneIn(3) {
		return maker(dtype, shape...)
	}
	return t
}

func (a *arena) make(dtype flashcore.DType, value func([]int) float64, shape []int, access int) flashcore.Tensor {
	shape = slices.Clone(shape)
	switch mistake := a.below(256); {
	case mistake == 255:
		return flashcore.Tensor{}
	case mistake == 254:
		dtype = pick(&a.tape, a.floatType(), flashcore.Bool, flashcore.Int32, flashcore.Int64)
	case mistake == 253:
		shape = append(shape, 1)
	case mistake == 252 && len(shape) > 0:
		shape = shape[1:]
	case mistake >= 248 && len(shape) > 0:
		shape[a.below(len(shape))] = a.below(20)
	}
	layout, atEnd := workload.Layout(a.below(2)*a.below(int(workload.LayoutCount))), a.oneIn(2)
	shift := pick(&a.tape, 0, 0, 0, 0, 0, 0, 0, 1) // a file's tensors need not be aligned
	repeated := -1
	if len(shape) > 0 && access == syscall.PROT_READ && a.oneIn(16) {
		repeated = a.below(len(shape))
	}
	stored := slices.Clone(shape)
	if repeated >= 0 {
		stored[repeated] = 1
	}
	if a.plain {
		layout = workload.Dense
	}
	v := workload.NewArray(dtype, layout, stored...)
	workload.Fill(&v, value)
	t := a.fence(&v, atEnd, shift, access).Broadcast(shape...)
	if a.plain && repeated >= 0 {
		t, _ = t.To(flashcore.CPU) // a failure travels in the tensor
	}
	return t
}

// fence copies an array so that its last byte, or else its first, is shift bytes from a page that may not be touched.
func (a *arena) fence(v *tensor.View, atEnd bool, shift, access int) flashcore.Tensor {
	page := os.Getpagesize()
	low, high := v.Span()
	size := (high - low + shift + page) / page * page
	memory, err := syscall.Mmap(-1, 0, size+2*page, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	must(a.t, err)
	a.t.Cleanup(func() { must(a.t, syscall.Munmap(memory)) })
	start := page + shift
	if atEnd {
		start = page + size - shift - (high - low)
	}
	must(a.t, syscall.Mprotect(memory[page:page+size], syscall.PROT_READ|syscall.PROT_WRITE))
	copy(memory[start:], workload.Memory(v)[v.Offset+low:v.Offset+high])
	must(a.t, syscall.Mprotect(memory[page:page+size], access))
	return flashcore.CPU.Foreign(uintptr(unsafe.Pointer(&memory[start-low])), v.DType, v.Dims(), v.Strides[:v.Rank])
}
