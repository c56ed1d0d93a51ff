package gpu

import (
	"testing"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	"github.com/flashcore-go/flashcore/internal/problem"
)

func idleRig(t testing.TB) *rig {
	library := standin.New(standin.Hopper)
	library.Idle = true
	return newRig(t, library, 0)
}

// callAndWait returns an operation on four buffers, with three tensor maps if stride is not negative.
// Their addresses move on by stride with each call.
func (r *rig) callAndWait(stride int) func() {
	q, k, v, out := r.bytes(1<<20), r.bytes(4), r.bytes(4), r.bytes(4)
	spec := TensorMapSpec{Rank: 2, ElementBytes: 2, SwizzleBytes: 128, Dims: [5]uint64{64, 64}, Strides: [4]uint64{128}, Box: [5]uint32{64, 64}}
	moved := 0
	return func() {
		op, err := r.Begin(problem.Call{}, []problem.Argument{{View: &q}, {View: &k}, {View: &v}, {View: &out, Role: problem.Output}})
		if err != nil {
			r.Fatal(err)
		}
		p := struct {
			addParams
			maps [3][128]byte
		}{addParams: addParams{Dst: out.Address(), Src: k.Address()}}
		for i := 0; i < len(p.maps) && stride >= 0 && err == nil; i++ {
			moved = (moved + stride) % (1 << 19)
			spec.Address = q.Address() + uint64(moved+i<<13)
			err = op.EncodeTensorMap(&p.maps[i], spec)
		}
		if err == nil {
			err = op.Launch(r.kernel, Launch{Block: 32, Params: unsafe.Pointer(&p), ParamBytes: int(unsafe.Sizeof(p))})
		}
		if op.End(); err == nil {
			err = r.Device.Wait()
		}
		if err != nil {
			r.Fatal(err)
		}
	}
}

func TestWarmCallMakesSixDriverCalls(t *testing.T) {
	r := idleRig(t)
	call := r.callAndWait(0)
	call()
	const runs, bindings = 1000, 50 // a thread's first call also binds the context
	before := r.standin.Usage().Calls
	for range runs {
		call()
	}
	if calls := r.standin.Usage().Calls - before; calls > 6*runs+bindings {
		t.Errorf("%d calls made %d driver calls", runs, calls)
	}
}

// BenchmarkCallAndWait compares a whole operation with the launch and wait that it cannot do without.
func BenchmarkCallAndWait(b *testing.B) {
	for name, open := range map[string]func(testing.TB) *rig{"standin": idleRig, "gpu": realRig} {
		b.Run(name+"/bare", func(b *testing.B) {
			r := open(b)
			x := r.bytes(4)
			t, err := r.context.Enter()
			r.must(err)
			defer t.Leave()
			p, shape := addParams{Dst: x.Address(), Src: x.Address()}, driver.Shape{Grid: [3]uint32{1, 1, 1}, Block: 32}
			for b.Loop() {
				if t.Launch(r.kernel.handle, &shape, unsafe.Slice((*byte)(unsafe.Pointer(&p)), unsafe.Sizeof(p)), r.own.handle) != nil || t.Synchronize(r.own.handle) != nil {
					b.Fatal("the launch failed")
				}
			}
			r.must(x.Buffer.Close())
		})
		for variant, stride := range map[string]int{"operation": -1, "known-maps": 0, "new-maps": 16} {
			b.Run(name+"/"+variant, func(b *testing.B) {
				call := open(b).callAndWait(stride)
				for b.Loop() {
					call()
				}
			})
		}
	}
}
