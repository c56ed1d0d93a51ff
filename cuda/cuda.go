// Package cuda enables NVIDIA GPUs, and gives access to their streams, events, graphs and pinned memory.
//
//	import _ "github.com/flashcore-go/flashcore/cuda"
//
// lets flashcore.Open("cuda") succeed on a machine with a GPU of compute capability 8.0 or newer and a driver for
// CUDA 12.0 or newer. It needs neither cgo nor the CUDA toolkit, and the program still starts without a driver.
// It also enables flashcore.Open("cudnn"), which is the same GPU with NVIDIA's cuDNN and cuBLAS, if those are installed.
package cuda

import (
	"sync"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	cudabackend "github.com/flashcore-go/flashcore/internal/cuda"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/nvidia"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

func init() {
	backend.Register("cuda", cudabackend.Driver(driver.System))
	backend.Register(nvidia.Kind, nvidia.Driver())
}

// runtimes saves parsing a device's name on each call.
var runtimes sync.Map // flashcore.Device to *gpu.Device

func runtimeOf(device flashcore.Device) (*gpu.Device, error) {
	if known, ok := runtimes.Load(device); ok {
		return known.(*gpu.Device), nil
	}
	opened, _ := backend.Open(device.String())
	d, ok := tensor.Home(opened).(*cudabackend.Device)
	if !ok {
		return nil, fault.Invalid("device is %v; a cuda device is needed", device)
	}
	runtimes.Store(device, d.Device)
	return d.Device, nil
}
