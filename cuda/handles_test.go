package cuda_test

import (
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/cuda"
	"github.com/flashcore-go/flashcore/internal/skip"
	"github.com/flashcore-go/flashcore/internal/workload"
)

func openCuDNN(t *testing.T) flashcore.Device {
	t.Helper()
	device, err := flashcore.Open("cudnn")
	if err != nil {
		skip.Hardware(t, "%v", err)
	}
	return device
}

func TestEachStreamHasItsHandles(t *testing.T) {
	if _, _, err := cuda.Handles(flashcore.CPU, nil); err == nil {
		t.Error("the CPU has handles")
	}
	device := openCuDNN(t)
	stream, err := cuda.NewStream(device)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	seen := map[uintptr]bool{0: true}
	for _, s := range []flashcore.Stream{nil, stream, nil, stream} {
		cudnn, cublas, err := cuda.Handles(device, s)
		if err != nil {
			t.Fatal(err)
		}
		seen[cudnn], seen[cublas] = true, true
	}
	if len(seen) != 5 {
		t.Errorf("two streams have the handles %v", seen)
	}
}

// There are more shapes than a stream keeps plans for, and the tensors are of both devices.
func TestManyProductsInCuBLAS(t *testing.T) {
	device := openCuDNN(t)
	plain, err := flashcore.Open("cuda")
	if err != nil {
		t.Fatal(err)
	}
	for rows := 1; rows < 300; rows++ {
		call := workload.MatMulSpec{DType: flashcore.BFloat16, M: rows, N: 16, K: 32}.Build().Place(device, "")
		if call.B, err = call.B.To(plain); err != nil {
			t.Fatal(err)
		}
		kernel, _ := call.Describe()
		if _, err := call.Check(); err != nil || kernel.Family != "cublas" {
			t.Fatalf("%d rows on %s: %v", rows, kernel.Family, err)
		}
		call.Close()
	}
}
