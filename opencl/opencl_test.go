package opencl_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cachedir"
	openclbackend "github.com/flashcore-go/flashcore/internal/opencl"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/workload"
	"github.com/flashcore-go/flashcore/opencl"
)

// openAs opens a new device that claims the properties of found.
func openAs(t testing.TB, found driver.Found) flashcore.Device {
	d, err := openclbackend.Driver(func() ([]driver.Found, error) { return []driver.Found{found}, nil }).Open(0)
	must(t, err)
	return backend.Public.Device(d).(flashcore.Device)
}

func check(device flashcore.Device, problem workload.Problem) error {
	call := problem.Draw(0)(device, "")
	_, err := call.Check()
	return errors.Join(err, call.Close())
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %v with %q", err, kind, text)
	}
}

var smallRoPE = workload.RoPESpec{DType: flashcore.Float32, B: 1, H: 2, S: 5, D: 16}

func TestAutoTakesOnlyAGPU(t *testing.T) {
	found := firstDevice(t)
	device, err := flashcore.Open("auto")
	if must(t, err); (device != flashcore.CPU) != found.GPU {
		t.Errorf("auto is %v, and the first OpenCL device is %+v", device, found.Properties)
	}
}

func TestDamagedBinariesAreReplaced(t *testing.T) {
	found, folder := firstDevice(t), t.TempDir()
	t.Setenv(cachedir.Variable, folder)
	must(t, check(openAs(t, found), smallRoPE))
	paths, err := filepath.Glob(filepath.Join(folder, "opencl", "*"))
	if must(t, err); len(paths) != 1 {
		t.Fatalf("the cache holds %v; want one program", paths)
	}
	// rebuilt reports whether a new device replaces the entry.
	rebuilt := func() bool {
		before, err := os.Stat(paths[0])
		must(t, err, check(openAs(t, found), smallRoPE))
		after, err := os.Stat(paths[0])
		must(t, err)
		return !os.SameFile(before, after)
	}
	if rebuilt() {
		t.Error("a sound binary was built again")
	}
	entry, err := os.ReadFile(paths[0])
	must(t, err)
	entry[len(entry)/2] ^= 1
	for _, damaged := range [][]byte{entry, entry[:len(entry)/3], nil} {
		if must(t, os.WriteFile(paths[0], damaged, 0o600)); !rebuilt() {
			t.Errorf("a damaged entry of %d bytes was kept", len(damaged))
		}
	}
	t.Setenv(cachedir.Variable, paths[0]) // a file, so nothing can be saved
	must(t, check(openAs(t, found), smallRoPE))
}

func TestAFailedBuildReturnsItsLog(t *testing.T) {
	_, err := newOwner(t).context.Compile(firstDevice(t).Device, "kernel void k() { undeclared_name; }", "")
	if err == nil || !strings.Contains(err.Error(), "undeclared_name") {
		t.Errorf("got %v; want the compiler's log", err)
	}
}

func TestRefusals(t *testing.T) {
	found := firstDevice(t)
	found.Float64 = false
	device, wide := openAs(t, found), smallRoPE
	wide.DType = flashcore.Float64
	wantError(t, check(device, wide), flashcore.ErrUnsupported, "cl_khr_fp64")

	training := workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 2, Sk: 2, D: 8}}
	training.Dropout = 0.5
	wantError(t, check(device, training), flashcore.ErrUnsupported, "no backward pass")
	_, err := device.New(flashcore.Float32, found.LargestBuffer)
	wantError(t, err, flashcore.ErrOutOfMemory, "holds at most")
}

func TestFewRowsFitTheSmallestDevice(t *testing.T) {
	found := firstDevice(t)
	found.GroupItems, found.LocalMemory = 1, 1024
	device := openAs(t, found)
	must(t, check(device, workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 1, Sk: 40, D: 64}}))
	must(t, check(device, workload.MatMulSpec{DType: flashcore.Float32, M: 3, N: 9, K: 40}))
}

func TestWrappedQueue(t *testing.T) {
	o := newOwner(t)
	mem, a := o.buffer(t, 2, 2)
	_, out := o.buffer(t, 2, 2)
	must(t, flashcore.Copy(a, flashcore.Wrap([]float32{1, 2, 3, 4}, 2, 2), flashcore.CopyOptions{}), flashcore.MatMul(out, a, a, flashcore.MatMulOptions{}))
	if got, err := flashcore.Read[float32](out); err != nil || !slices.Equal(got, []float32{7, 10, 15, 22}) {
		t.Errorf("got %v, %v", got, err)
	}

	again := o.Wrap(uintptr(mem), flashcore.Float32).Reshape(2, 2)
	wantError(t, flashcore.MatMul(again, a, a, flashcore.MatMulOptions{}), flashcore.ErrInvalid, "overlaps")
	wantError(t, newOwner(t).Wrap(uintptr(mem), flashcore.Float32).Err(), flashcore.ErrInvalid, "another context")
	_, err := opencl.WrapQueue(0)
	wantError(t, err, flashcore.ErrInvalid, "queue is 0")
	must(t, o.Close())
	wantError(t, flashcore.MatMul(out, a, a, flashcore.MatMulOptions{}), flashcore.ErrClosed, "closed")
}

func TestGoroutinesShareADevice(t *testing.T) {
	device := openAs(t, firstDevice(t))
	var group sync.WaitGroup
	for n := range 16 {
		group.Go(func() {
			spec := smallRoPE
			spec.Base, spec.Offset = float64(100+n), n
			if err := check(device, spec); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}
