package conformance_test

import (
	"flag"
	"math"
	"path/filepath"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/workload"
	"github.com/flashcore-go/flashcore/tensorfile"
)

var testdata = flag.String("testdata", "../../testdata", "the folder with the captured tensors")

// TestCaptured runs a real model's layer. Half types are held to float64 on the same rounded inputs, and the others to PyTorch.
func TestCaptured(t *testing.T) {
	inputs := load(t, "smollm2.safetensors", "q", "k", "v")
	pytorch := load(t, "smollm2-pytorch.safetensors", "out")[0]
	devices, _ := flashcore.Devices()
	for _, device := range devices {
		for _, kernel := range device.Info().Kernels {
			for _, dtype := range []flashcore.DType{flashcore.Float16, flashcore.BFloat16, flashcore.Float32, flashcore.Float64} {
				t.Run(device.String()+"/"+kernel+"/"+dtype.String(), func(t *testing.T) {
					t.Parallel()
					rounded, want := convert(t, inputs, device, dtype), pytorch
					if dtype.Size() == 2 {
						want = attend(t, convert(t, rounded, flashcore.CPU, flashcore.Float64), "")
					}
					off := relativeError(t, attend(t, rounded, kernel), want)
					t.Logf("relative error %.2g", off)
					if allowed := max(workload.Tolerance(dtype), workload.Tolerance(flashcore.Float32)); !(off <= allowed) {
						t.Errorf("at most %v is allowed", allowed)
					}
				})
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, name string, tensors ...string) (loaded []flashcore.Tensor) {
	file, err := tensorfile.Open(filepath.Join(*testdata, name))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	for _, name := range tensors {
		x, err := file.Tensor(name)
		must(t, err)
		loaded = append(loaded, x)
	}
	return loaded
}

func convert(t *testing.T, tensors []flashcore.Tensor, device flashcore.Device, dtype flashcore.DType) (converted []flashcore.Tensor) {
	for _, x := range tensors {
		x, err := x.Convert(device, dtype)
		must(t, err)
		t.Cleanup(func() { must(t, x.Close()) })
		converted = append(converted, x)
	}
	return converted
}

func attend(t *testing.T, qkv []flashcore.Tensor, kernel string) flashcore.Tensor {
	out := convert(t, qkv[:1], qkv[0].Device(), qkv[0].DType())[0]
	must(t, flashcore.Attention(out, qkv[0], qkv[1], qkv[2], flashcore.AttentionOptions{Causal: true, Kernel: kernel}))
	return out
}

func relativeError(t *testing.T, got, want flashcore.Tensor) float64 {
	x, err := flashcore.Read[float64](got)
	must(t, err)
	y, err := flashcore.Read[float64](want)
	must(t, err)
	var off, norm float64
	for i := range y {
		off, norm = off+(x[i]-y[i])*(x[i]-y[i]), norm+y[i]*y[i]
	}
	return math.Sqrt(off / norm)
}
