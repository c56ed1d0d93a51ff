// Package tune times the candidate kernels for problems on a device, and stores those that beat the defaults in the
// tuning file. Calls on problems of about the same shape then use them, in this program and in later ones.
// See flashcore.UseTuningFile.
package tune

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tune"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// Result is what became of one problem.
type Result = tune.Result

// Problem is an Attention, a MatMul or a RoPE.
type Problem interface {
	// spec also returns the sizes that must be positive.
	spec(dtype flashcore.DType) (workload.Problem, []int)
}

// Attention is a call on q [B, H, Sq, D] and on k and v [B, Hkv, Sk, D].
type Attention struct {
	B, H, Hkv, Sq, Sk, D int
	Causal               bool
	Window               flashcore.Window
	// KVLengths says that the call has lengths, as one on a KV cache does.
	KVLengths bool
	// Backward tunes the backward pass instead.
	Backward bool
}

func (a Attention) spec(dtype flashcore.DType) (workload.Problem, []int) {
	s := workload.Spec{DType: dtype, Shape: workload.Shape{B: a.B, H: a.H, Hkv: a.Hkv, Sq: a.Sq, Sk: a.Sk, D: a.D}}
	s.Causal, s.Window = a.Causal, a.Window
	sizes := []int{a.B, a.H, a.Hkv, a.Sq, a.Sk, a.D}
	if a.KVLengths && valid(sizes) {
		s.KVLengths = slices.Repeat([]int{a.Sk}, a.B)
	}
	if a.Backward {
		return workload.BackwardSpec{Spec: s}, sizes
	}
	return s, sizes
}

// MatMul is a product of [M, K] and [K, N].
type MatMul struct {
	M, N, K int
	// BType is that of b, if it has half precision and the rest is Float32.
	BType flashcore.DType
	// Linear says that b is stored [N, K], and Packed that it is passed as flashcore.Weights.
	Linear, Packed bool
}

func (m MatMul) spec(dtype flashcore.DType) (workload.Problem, []int) {
	s := workload.MatMulSpec{DType: dtype, BType: m.BType, M: m.M, N: m.N, K: m.K, Packed: m.Packed}
	if m.Linear {
		s.B = workload.Transposed
	}
	return s, []int{m.M, m.N, m.K}
}

// RoPE is a rotation of x [B, H, S, D].
type RoPE struct{ B, H, S, D int }

func (r RoPE) spec(dtype flashcore.DType) (workload.Problem, []int) {
	return workload.RoPESpec{DType: dtype, B: r.B, H: r.H, S: r.S, D: r.D}, []int{r.B, r.H, r.S, r.D}
}

func valid(sizes []int) bool { return slices.Min(sizes) >= 1 && slices.Max(sizes) <= problem.MaxLength }

// Options are the options of Run.
type Options struct {
	// Problems are those to tune. With none, it takes shapes of common models.
	Problems []Problem
	// Progress, if not nil, is given each result once it is stored.
	Progress func(Result)
}

// Run tunes problems in a floating type. It shares out the time until the context's deadline, if there is one.
// When the context ends, it stores what it has and returns the results so far, with no error.
// Nothing else should use the device meanwhile.
func Run(ctx context.Context, device flashcore.Device, dtype flashcore.DType, options Options) (results []Result, err error) {
	if !dtype.IsFloat() {
		return nil, fault.New(fault.ErrType, "dtype is %v; a floating type is needed", dtype)
	}
	ctx = cmp.Or(ctx, context.Background())
	var problems []workload.Problem
	for _, p := range options.Problems {
		if v := reflect.ValueOf(p); p == nil || v.Kind() == reflect.Pointer && v.IsNil() {
			return nil, fault.Invalid("a problem is nil; an Attention, a MatMul or a RoPE is needed")
		}
		spec, sizes := p.spec(dtype)
		if !valid(sizes) {
			return nil, fault.Invalid("a problem is %+v; sizes from 1 to %d are needed", p, problem.MaxLength)
		}
		if _, bytes := spec.Cost(); 6*bytes > float64(flashcore.CPU.Info().Memory) {
			return nil, fault.New(fault.ErrOutOfMemory, "%v takes %.3g GB to check and time, which the host lacks", spec, 6*bytes/1e9)
		}
		problems = append(problems, spec)
	}
	if problems == nil {
		problems = tune.Typical(device, dtype)
	}
	err = tune.Run(ctx, device, problems, func(r Result) {
		if results = append(results, r); options.Progress != nil {
			options.Progress(r)
		}
	})
	return results, err
}
