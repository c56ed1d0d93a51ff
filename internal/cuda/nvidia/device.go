// Package nvidia is the cudnn device: a CUDA device whose attention and products run in cuDNN and cuBLAS
// wherever those give them the same meaning.
package nvidia

import (
	"fmt"
	"strings"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Kind names the devices, and their one kernel family.
const Kind = "cudnn"

// alignment is the bytes that the libraries' fast kernels need.
const alignment = 16

// Device shares everything but its name with the one that it embeds.
type Device struct {
	*cuda.Device
	libraries *libraries
	name      string
	spare     spareHandles
}

// Driver opens a device for each of those of the cuda driver.
func Driver() backend.Driver {
	return backend.Driver{
		Count: func() (count int, err error) {
			if count, err = backend.Count("cuda"); err == nil {
				_, err = load()
			}
			if err != nil {
				return 0, fmt.Errorf("%s: %w", Kind, err)
			}
			return count, nil
		},
		Open: func(index int) (backend.Device, error) {
			base, err := backend.Open(fmt.Sprint("cuda:", index))
			if err != nil {
				return nil, err
			}
			libraries, err := load()
			return &Device{Device: base.(*cuda.Device), libraries: libraries, name: strings.Replace(base.Name(), "cuda", Kind, 1)}, err
		},
		Fast: func() bool { return false },
	}
}

// Name is "cudnn:N".
func (d *Device) Name() string { return d.name }

// Home makes the two devices' tensors and streams interchangeable.
func (d *Device) Home() tensor.Owner { return d.Device }

// Info describes the GPU and the libraries.
func (d *Device) Info() backend.Info {
	info := d.Device.Info()
	info.Driver += fmt.Sprintf(", cuDNN %s, cuBLAS %s", release(d.libraries.cudnnVersion), release(d.libraries.cublasVersion))
	info.Kernels, info.Baselines = []string{Kind}, nil
	return info
}

func (d *Device) own(buffer *tensor.Buffer, err error) (*tensor.Buffer, error) {
	if err == nil {
		buffer.Owner = d
	}
	return buffer, err
}

// Allocate is the CUDA device's.
func (d *Device) Allocate(bytes int) (*tensor.Buffer, error) { return d.own(d.Device.Allocate(bytes)) }

// Foreign is the CUDA device's.
func (d *Device) Foreign(address uintptr, bytes int) (*tensor.Buffer, error) {
	return d.own(d.Device.Foreign(address, bytes))
}

// allowsLibraries reports whether a call leaves the choice to this device. Afterwards it names no family that the
// CUDA device lacks.
func allowsLibraries(call *problem.Call) bool {
	if call.Kernel == Kind {
		call.Kernel = ""
	}
	return call.Kernel == ""
}

// inLibrary has use run on a shape's plan, or reports false if there is none.
func (d *Device) inLibrary(call problem.Call, arguments []problem.Argument, s shape, use func(*gpu.Op, *Handles, plan) error) (bool, error) {
	op, err := d.Begin(call, arguments)
	if err != nil {
		return false, err
	}
	defer op.End()
	h, err := d.handlesOf(op)
	if err != nil {
		return false, err
	}
	pl, err := h.planFor(op, s)
	if pl == nil || err != nil {
		return false, err
	}
	return true, use(op, h, pl)
}

func (d *Device) attendInLibrary(p *problem.Attention, use func(*gpu.Op, *Handles, plan) error) (bool, error) {
	s, covered := attentionShapeOf(p)
	if !allowsLibraries(&p.Call) || !covered {
		return false, nil
	}
	arguments := p.Arguments()
	return d.inLibrary(p.Call, arguments[:], s, use)
}

func (d *Device) multiplyInLibrary(p *problem.MatMul, use func(*gpu.Op, *Handles, plan) error) (bool, error) {
	s, covered := productShapeOf(p)
	if !allowsLibraries(&p.Call) || !covered {
		return false, nil
	}
	arguments := p.Arguments()
	return d.inLibrary(p.Call, arguments[:], s, use)
}

func describeInto(kernel *backend.Kernel) func(*gpu.Op, *Handles, plan) error {
	return func(_ *gpu.Op, _ *Handles, pl plan) error {
		*kernel = pl.kernel()
		return nil
	}
}

// Attention runs in cuDNN if it can.
func (d *Device) Attention(p *problem.Attention) error {
	ran, err := d.attendInLibrary(p, func(op *gpu.Op, h *Handles, pl plan) error { return pl.(*attentionPlan).run(op, h, p) })
	if ran || err != nil {
		return err
	}
	return d.Device.Attention(p)
}

// DescribeAttention names the kernel that Attention would run.
func (d *Device) DescribeAttention(p *problem.Attention) (kernel backend.Kernel, err error) {
	if found, err := d.attendInLibrary(p, describeInto(&kernel)); found || err != nil {
		return kernel, err
	}
	return d.Device.DescribeAttention(p)
}

// MatMul runs in cuBLAS if it can.
func (d *Device) MatMul(p *problem.MatMul) error {
	ran, err := d.multiplyInLibrary(p, func(op *gpu.Op, h *Handles, pl plan) error { return pl.(*productPlan).run(op, h, p) })
	if ran || err != nil {
		return err
	}
	return d.Device.MatMul(p)
}

// DescribeMatMul names the kernel that MatMul would run.
func (d *Device) DescribeMatMul(p *problem.MatMul) (kernel backend.Kernel, err error) {
	if found, err := d.multiplyInLibrary(p, describeInto(&kernel)); found || err != nil {
		return kernel, err
	}
	return d.Device.DescribeMatMul(p)
}

// AttentionBackward is the CUDA device's.
func (d *Device) AttentionBackward(p *problem.AttentionBackward) error {
	allowsLibraries(&p.Call)
	return d.Device.AttentionBackward(p)
}

// DescribeAttentionBackward is the CUDA device's.
func (d *Device) DescribeAttentionBackward(p *problem.AttentionBackward) (backend.Kernel, error) {
	allowsLibraries(&p.Call)
	return d.Device.DescribeAttentionBackward(p)
}
