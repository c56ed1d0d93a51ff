// Package plain generates the kernels that need no tensor cores: copies, cache updates, merging, norms, activations, and
// attention for any layout. They are few, as all but the element type is a run-time parameter. It also holds the probes
// of a GPU's limits.
package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Threads is the size of every kernel's blocks.
const Threads = 256

const warps = Threads / 32

// Kind is what a kernel does.
type Kind uint8

// The kinds. Each names its parameter.
const (
	Move           Kind = iota // CopyParams
	Convert                    // CopyParams
	Append                     // AppendParams
	Merge                      // MergeParams
	Gather                     // GatherParams
	Norm                       // NormParams
	Activate                   // ActivateParams
	General                    // AttentionParams
	UnfusedScores              // AttentionParams
	UnfusedSoftmax             // AttentionParams
	UnfusedValues              // AttentionParams
	Records                    // BackwardParams
	Gradient                   // BackwardParams
	SinkGradient               // BackwardParams
	MaskGradient               // BackwardParams
	ProbeMemory                // ProbeParams
	ProbeFMA                   // ProbeParams
	ProbeMMA                   // ProbeParams
	ProbeHopperMMA             // ProbeParams
)

// Spec names one kernel.
type Spec struct {
	Kind Kind
	// DType is the element type, and From that of a conversion's source. Kernels that only move bytes have neither.
	DType, From tensor.DType
	// Width is how many elements, or else bytes, a thread takes at once.
	Width uint8
	// Activation is that of Activate.
	Activation problem.Activation
	// Paired gives Activate a gate, or Norm a residual.
	Paired bool
	// WeightType and BiasType are those of Norm, or 0. A thread keeps Kept units of its row in registers.
	// Only with MostKept may it have more, which it reads again for each pass.
	WeightType, BiasType tensor.DType
	Kept                 uint8
	// Overlap makes Gather, Norm or Activate for a launch with that option.
	Overlap bool
}

// Generate returns the kernel.
func (s Spec) Generate() *ptx.Kernel {
	return [...]func(Spec) *ptx.Kernel{
		Move: copyKernel, Convert: copyKernel, Append: appendKernel, Merge: mergeKernel, General: generalKernel,
		Gather: gatherKernel, Norm: normKernel, Activate: activateKernel,
		UnfusedScores: scoresKernel, UnfusedSoftmax: softmaxKernel, UnfusedValues: valuesKernel,
		Records: recordsKernel, Gradient: gradientKernel, SinkGradient: sinksKernel, MaskGradient: maskKernel,
		ProbeMemory: memoryProbe, ProbeFMA: fmaProbe, ProbeMMA: mmaProbe, ProbeHopperMMA: hopperProbe,
	}[s.Kind](s)
}

// SharedBytes is the shared memory that a block needs.
func (s Spec) SharedBytes() int {
	switch s.Kind {
	case General, UnfusedScores, UnfusedValues, Gradient, SinkGradient, MaskGradient:
		return (TileQueries + TileKeys) * pitch(ptx.Accumulator(s.DType))
	case Norm:
		return normSharedBytes
	case ProbeHopperMMA:
		return hopperProbeLayout.Bytes()
	}
	return 0
}

func newKernel(name string, params any) *ptx.Kernel { return ptx.New(name, "sm_80", Threads, params) }

// Blocks is how many blocks cover a count, each taking so many.
func Blocks(count, each int) int { return (count + each - 1) / each }
