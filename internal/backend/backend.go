// Package backend defines what a device must do, and keeps the registry through which devices are opened.
package backend

import (
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Device is one processor with its memory. All methods are safe to call from many goroutines.
// Problems arrive checked and not empty. A device may change a problem, but keeps no pointer to it after the call.
type Device interface {
	tensor.Owner
	Info() Info

	// Allocate returns zeroed memory that any stream may use at once.
	Allocate(bytes int) (*tensor.Buffer, error)
	// Foreign describes memory that someone else allocated, as a buffer that is never freed.
	Foreign(address uintptr, bytes int) (*tensor.Buffer, error)
	// Upload fills a contiguous view. The caller may reuse src once it returns.
	Upload(call problem.Call, dst tensor.View, src []byte) error
	// Download waits for the work that writes a contiguous view, and reads it.
	Download(call problem.Call, dst []byte, src tensor.View) error
	// Copy copies between views of one shape on this device. Their types are equal, or both floating.
	Copy(call problem.Call, dst, src tensor.View) error
	// Wait blocks until the device's own stream is idle, and returns the first error that its work met.
	Wait() error

	Attention(p *problem.Attention) error
	// DescribeAttention names the kernel that Attention would run.
	DescribeAttention(p *problem.Attention) (Kernel, error)
	RoPE(p *problem.RoPE) error
	Append(p *problem.Append) error
	Merge(p *problem.Merge) error

	MatMul(p *problem.MatMul) error
	// DescribeMatMul names the kernel that MatMul would run.
	DescribeMatMul(p *problem.MatMul) (Kernel, error)
}

// Trainer is a device that has the backward pass. No other is given a forward problem with Saved or Dropout.
type Trainer interface {
	// AttentionBackward gets only problems that have queries, though they may have no keys.
	AttentionBackward(p *problem.AttentionBackward) error
	// DescribeAttentionBackward names the kernel that AttentionBackward would run.
	DescribeAttentionBackward(p *problem.AttentionBackward) (Kernel, error)
}

// Layers is a device that has the small operations between a model's products. No other is given a MatMul with an Activation.
type Layers interface {
	Gather(p *problem.Gather) error
	Norm(p *problem.Norm) error
	Activate(p *problem.Activate) error
}

// Meter is a device that can be benchmarked.
type Meter interface {
	// Limits measures the fastest arithmetic in a type, in FLOP/s, and the memory's bytes per second.
	Limits(dtype tensor.DType) (flops, bytes float64, err error)
}

// KernelTimer is a device that can time its work apart from the host's share.
type KernelTimer interface {
	// TimeKernels records what enqueue puts on the stream, replays it, and returns the seconds of each replay.
	TimeKernels(replays int, enqueue func(problem.Stream) error) ([]float64, error)
}

// Info describes a device.
type Info struct {
	// Hardware is the processor's name, and Driver the version of what runs it, if anything.
	Hardware, Driver string
	// Units counts threads on a CPU and multiprocessors on a GPU.
	Units int
	// Memory is the size of the device's memory in bytes.
	Memory int
	// Kernels lists the kernel families that run here, fastest first.
	Kernels []string
	// Baselines lists slow kernels that are never chosen, and that benchmarks force for comparison.
	Baselines []string
}

// Kernel describes the code that a problem runs on.
type Kernel struct {
	// Family is one of Info's Kernels or Baselines, and Detail gives its tiling in words.
	Family, Detail string
	// Registers per thread and bytes of shared memory per block, on a GPU.
	Registers, SharedBytes int
}

// The baselines that every back end offers. They cover scale, causality and grouped heads, and may refuse the rest.
const (
	// Scalar is fused attention without vector or tensor-core instructions.
	Scalar = "scalar"
	// Unfused is the three-pass formula, which stores the score matrix. For a product on the CPU it is the naive triple loop.
	Unfused = "unfused"
)
