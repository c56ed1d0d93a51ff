package opencl_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cachedir"
	"github.com/flashcore-go/flashcore/internal/skip"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// TestEachKernel is small enough for Oclgrind.
func TestEachKernel(t *testing.T) {
	const f16, bf16, f32, f64 = flashcore.Float16, flashcore.BFloat16, flashcore.Float32, flashcore.Float64
	tall := workload.Spec{DType: f32, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 19, Sk: 70, D: 20}, Mask: flashcore.Bool, LSE: true}
	tall.Causal = true
	found := firstDevice(t)
	t.Logf("on %s with %d items and %d bytes", found.Name, found.GroupItems, found.LocalMemory)
	device := openAs(t, found)
	for _, problem := range []workload.Problem{
		tall,
		workload.Spec{DType: bf16, Shape: workload.Shape{B: 1, H: 2, Hkv: 1, Sq: 1, Sk: 528, D: 16}, PageSize: 16, KVLengths: []int{521}, Sinks: f32},
		workload.Spec{DType: f64, Shape: workload.Shape{B: 2, H: 1, Hkv: 1, Sq: 9, Sk: 9, D: 5}, QLengths: []int{9, 4}, KVLengths: []int{9, 4}, PackedQ: true, PackedKV: true},
		workload.Spec{DType: f16, Shape: workload.Shape{B: 1, H: 3, Hkv: 1, Sq: 2, Sk: 140, D: 10}, Mask: f32},
		workload.MatMulSpec{DType: f16, M: 3, N: 5, K: 7, ABatch: []int{17}, BBatch: []int{17}},
		workload.MatMulSpec{DType: bf16, M: 11, N: 20, K: 40},
		workload.MatMulSpec{DType: f32, M: 37, N: 21, K: 19, Bias: f32, Beta: 1},
		workload.MatMulSpec{DType: f16, M: 2, N: 9, K: 600, B: workload.Transposed},
		workload.RoPESpec{DType: f16, B: 2, H: 2, Hk: 1, S: 3, D: 24, Dim: 12, InPlace: true, Positions: flashcore.Int32, Span: 99},
	} {
		if err := check(device, problem); err != nil {
			t.Errorf("%v: %v", problem, err)
		}
	}
}

// Oclgrind's wrapper does not work with purego, so it is loaded as a driver. It reports faults only in its log.
func TestUnderOclgrind(t *testing.T) {
	library := cmp.Or(os.Getenv("FLASHCORE_OCLGRIND"), "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
	if _, err := os.Stat(library); err != nil {
		skip.Software(t, "checking the OpenCL kernels for races and bad accesses, which needs Oclgrind: %v", err)
	}
	for _, limits := range [][2]string{{"1024", "32768"}, {"64", "16384"}} {
		t.Run(limits[0], func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			log := filepath.Join(folder, "log")
			must(t, os.WriteFile(filepath.Join(folder, "oclgrind.icd"), []byte(library+"\n"), 0o600))
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestEachKernel$", "-test.v")
			child.Env = append(os.Environ(), "OCL_ICD_VENDORS="+folder, cachedir.Variable+"=off", "OCLGRIND_LOG="+log,
				"OCLGRIND_CHECK_API=1", "OCLGRIND_DATA_RACES=1", "OCLGRIND_MAX_WGSIZE="+limits[0], "OCLGRIND_LOCAL_MEM_SIZE="+limits[1],
				"OCLGRIND_BUILD_OPTIONS=-cl-opt-disable") // its optimiser emits an intrinsic that its interpreter lacks
			output, err := child.CombinedOutput()
			if want := "Oclgrind Simulator with " + limits[0] + " items and " + limits[1]; err != nil || !strings.Contains(string(output), want) {
				t.Fatalf("%v: %s", err, output)
			}
			if faults, err := os.ReadFile(log); err != nil || len(faults) > 0 {
				t.Errorf("%v: %.4000s", err, faults)
			}
		})
	}
}
