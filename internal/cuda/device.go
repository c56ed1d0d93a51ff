// Package cuda is the CUDA back end: it picks and launches a kernel for each problem.
package cuda

import (
	"fmt"
	"slices"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/plain"
)

// The kernel families.
const (
	familyWGMMA   = "wgmma"
	familyMMA     = "mma"
	familyGeneral = "general"
)

// wgmmaDriver is CUDA 12.3, the oldest whose compiler is trusted with the wgmma kernels.
const wgmmaDriver = 12030

// Device is one GPU with its kernels.
type Device struct {
	*gpu.Device
	info         backend.Info
	ropeKernels  gpu.Cache[plain.RoPESpec, *gpu.Function]
	plans        plans
	tilings      gpu.Cache[class, []tiling]
	variants     gpu.Cache[kernels.Variant, *gpu.Function]
	plainKernels gpu.Cache[plain.Spec, *gpu.Function]
	products     productKernels
}

// Driver opens the GPUs of the library that load returns, which is driver.System or a stand-in.
func Driver(load func() (driver.Library, error)) backend.Driver {
	return backend.Driver{
		Count: func() (int, error) {
			library, err := load()
			if err != nil {
				return 0, err
			}
			return driver.Count(library)
		},
		Open: func(index int) (backend.Device, error) {
			library, err := load()
			if err != nil {
				return nil, err
			}
			runtime, err := gpu.Open(library, index)
			if err != nil {
				return nil, err
			}
			d := &Device{Device: runtime, info: describe(&runtime.Properties)}
			runtime.Owner = d
			return d, nil
		},
	}
}

func describe(p *gpu.Properties) backend.Info {
	info := backend.Info{
		Hardware: p.Name, Driver: fmt.Sprintf("CUDA %d.%d", p.DriverVersion/1000, p.DriverVersion%1000/10),
		Units: p.Multiprocessors, Memory: p.Memory,
		Kernels:   []string{familyWGMMA, familyMMA, familyGeneral},
		Baselines: []string{backend.Scalar, backend.Unfused},
	}
	if p.Major != 9 || p.Minor != 0 || p.DriverVersion < wgmmaDriver {
		info.Kernels = info.Kernels[1:]
	}
	return info
}

// Info describes the GPU.
func (d *Device) Info() backend.Info {
	info := d.info
	info.Kernels, info.Baselines = slices.Clone(info.Kernels), slices.Clone(info.Baselines)
	return info
}
