package flashcore_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/flashcore-go/flashcore"
)

func TestOpen(t *testing.T) {
	for name, want := range map[string]string{"cpu": "cpu", "mock": "mock:0", "mock:1": "mock:1", "auto": "mock:0"} {
		if got := open(t, name); got.String() != want || got != open(t, want) {
			t.Errorf("%s opened %v; want %s", name, got, want)
		}
	}
	for _, name := range []string{"", "gpu", "mock:", "mock:-1", "mock:x"} {
		_, err := flashcore.Open(name)
		wantError(t, err, flashcore.ErrInvalid, fmt.Sprintf("device is %q", name))
	}
	_, err := flashcore.Open("mock:2")
	wantError(t, err, flashcore.ErrUnavailable, "has 2 mock devices")
}

func TestDevicesSaysWhatIsMissing(t *testing.T) {
	devices, missing := flashcore.Devices()
	if fmt.Sprint(devices) != "[cpu mock:0 mock:1]" || len(missing) != 3 {
		t.Fatalf("got %v, missing %v", devices, missing)
	}
	wantError(t, missing[0], flashcore.ErrUnavailable, `import _ "github.com/flashcore-go/flashcore/cuda"`)
}

func TestNew(t *testing.T) {
	wantElements(t, blank(flashcore.Float16, 3), []int{3}, 0, 0, 0)
	wantError(t, floats(-1).Err(), flashcore.ErrInvalid, "negative length")
	wantError(t, floats(1<<50).Err(), flashcore.ErrOutOfMemory, "")
}

func TestForeign(t *testing.T) {
	owner := counting(2, 3)
	last := owner.Select(0, 1).Select(0, 2).Address()
	backwards := flashcore.CPU.Foreign(last, flashcore.Float32, []int{3}, []int{-2})
	wantElements(t, backwards, []int{3}, 5, 3, 1)
	wantError(t, flashcore.Copy(owner.Select(0, 0), backwards, flashcore.CopyOptions{}), flashcore.ErrInvalid, "dst overlaps src")
	must(t, backwards.Close())
	wantElements(t, owner.Select(0, 1), []int{3}, 3, 4, 5)
	runtime.KeepAlive(owner)

	wantError(t, open(t, "mock").Foreign(2, flashcore.Float32, []int{1}, nil).Err(), flashcore.ErrInvalid, "a multiple of 4")
	wantError(t, flashcore.CPU.Foreign(0, flashcore.Float32, []int{1}, nil).Err(), flashcore.ErrInvalid, "address is 0")
	wantError(t, open(t, "mock").Foreign(8, 0, []int{1}, nil).Err(), flashcore.ErrType, "not an element type")
}
