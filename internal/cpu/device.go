// Package cpu is the CPU back end: Go loops that block, pack and share out the work around the kernels of package micro.
package cpu

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/klauspost/cpuid/v2"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Device is the CPU.
var Device = newDevice()

var (
	_ backend.Device  = Device
	_ backend.Layers  = Device
	_ backend.Meter   = Device
	_ backend.Trainer = Device
)

type device struct{ info backend.Info }

func newDevice() *device {
	d := &device{backend.Info{
		Hardware:  cmp.Or(cpuid.CPU.BrandName, runtime.GOARCH),
		Baselines: []string{backend.Scalar, backend.Unfused},
	}}
	for _, family := range micro.Families {
		d.info.Kernels = append(d.info.Kernels, family.Name)
	}
	return d
}

// SetThreads limits the threads in use and returns the previous limit. Zero means GOMAXPROCS.
func SetThreads(threads int) int { return pool.SetThreads(threads) }

func (d *device) Name() string { return "cpu" }
func (d *device) Wait() error  { return nil }

func (d *device) Info() backend.Info {
	info := d.info
	info.Units, info.Memory = pool.Threads(), memoryBytes()
	info.Kernels, info.Baselines = slices.Clone(info.Kernels), slices.Clone(info.Baselines)
	return info
}

// family returns the kernels for a call, and the name of the family or baseline that they stand for.
func (d *device) family(call *problem.Call) (*micro.Family, string, error) {
	name, err := backend.Family("cpu", call.Kernel, &d.info)
	if name == backend.Scalar {
		return micro.Portable, name, nil
	}
	family := micro.Families[max(slices.Index(d.info.Kernels, name), 0)]
	return family, cmp.Or(name, family.Name), err
}

func (d *device) Upload(_ problem.Call, dst tensor.View, src []byte) error {
	copy(dst.HostBytes(), src)
	return nil
}

func (d *device) Download(_ problem.Call, dst []byte, src tensor.View) error {
	copy(dst, src.HostBytes())
	return nil
}
