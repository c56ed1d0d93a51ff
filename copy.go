package flashcore

import (
	"context"
	"errors"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// CopyOptions are the options of Copy.
type CopyOptions struct {
	// Stream is the GPU queue to use; nil is the device's own.
	Stream Stream
	// Context, if not nil, can cancel a copy on the CPU, which then returns its error and leaves dst partly written.
	Context context.Context
}

// Copy copies src, broadcast to the shape of dst, within a device or between devices. It converts between
// floating types. A copy to the CPU has ended when Copy returns, and a CPU source may be reused at once.
func Copy(dst, src Tensor, options CopyOptions) error {
	var to, from tensor.View
	var b binder
	b.bind("dst", &to, &dst)
	b.bind("src", &from, &src)
	if b.err != nil {
		return b.err
	}
	call := problem.Call{Stream: options.Stream, Context: options.Context}
	if err := problem.CheckCopy(&call, &to, &from); err != nil || to.Len() == 0 {
		return err
	}
	if to.Buffer.SharesMemory(from.Buffer) {
		return backendOf(&to).Copy(call, to, from)
	}
	return transfer(call, dst, Tensor{view: from})
}

// transfer moves contiguous bytes between the CPU and a device, and stages whatever has another form.
func transfer(call problem.Call, dst, src Tensor) error {
	via := func(device Device, dtype DType) error {
		staged, err := device.New(dtype, dst.Shape()...)
		if err != nil {
			return err
		}
		if err = Copy(staged, src, optionsFor(call, device, src)); err == nil {
			err = Copy(dst, staged, optionsFor(call, device, dst))
		}
		return errors.Join(err, staged.Close())
	}
	switch {
	case dst.Device() != CPU && src.Device() != CPU:
		return via(CPU, src.DType())
	case !src.Contiguous() || src.DType() != dst.DType():
		return via(src.Device(), dst.DType())
	case !dst.Contiguous():
		return via(dst.Device(), dst.DType())
	case dst.Device() == CPU:
		return backendOf(&src.view).Download(call, dst.view.HostBytes(), src.view)
	default:
		return backendOf(&dst.view).Upload(call, dst.view, src.view.HostBytes())
	}
}

// optionsFor keeps the call's stream for a step that involves the stream's device.
func optionsFor(call problem.Call, device Device, t Tensor) CopyOptions {
	if call.CheckDevice(device.backend()) == nil || call.CheckDevice(backendOf(&t.view)) == nil {
		return CopyOptions{Stream: call.Stream, Context: call.Context}
	}
	return CopyOptions{Context: call.Context}
}

// To returns a contiguous copy of the tensor on a device, ready for use on any stream.
func (t Tensor) To(device Device) (Tensor, error) { return t.Convert(device, t.DType()) }

// Convert is To with a change from one floating type to another.
func (t Tensor) Convert(device Device, dtype DType) (Tensor, error) {
	if err := t.usable(); err != nil {
		return Tensor{err: err}, err
	}
	result, err := device.New(dtype, t.Shape()...)
	if err != nil {
		return result, err
	}
	if err = Copy(result, t, CopyOptions{}); err == nil {
		err = device.Wait()
	}
	if err != nil {
		return Tensor{err: err}, errors.Join(err, result.Close())
	}
	return result, nil
}

// Read waits for the work that writes a tensor, and returns a copy of its elements in row-major order.
// A floating tensor can be read as any floating type.
func Read[T Element](t Tensor) ([]T, error) {
	if want := DTypeOf[T](); t.view.Present() && want != t.DType() && !(want.IsFloat() && t.DType().IsFloat()) {
		return nil, fault.New(fault.ErrType, "the tensor is %v, which cannot be read as %v", t.DType(), want)
	}
	host, err := t.Convert(CPU, DTypeOf[T]())
	if err != nil {
		return nil, err
	}
	return tensor.Elements[T](&host.view), nil
}
