package cuda

import (
	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/nvidia"
	"github.com/flashcore-go/flashcore/internal/fault"
)

// Handles returns the cudnnHandle_t and cublasHandle_t with which a cudnn device queues work on a stream,
// or on its own if that is nil. They are valid while the stream is open and reachable.
//
// Use them on a thread where the GPU's primary context is current, and not during a FlashCore call on that stream.
// Neither destroy them nor change their stream.
func Handles(device flashcore.Device, stream flashcore.Stream) (cudnn, cublas uintptr, err error) {
	opened, _ := backend.Open(device.String())
	d, ok := opened.(*nvidia.Device)
	if !ok {
		return 0, 0, fault.Invalid("device is %v; a cudnn device is needed", device)
	}
	h, err := d.Handles(stream)
	if err != nil {
		return 0, 0, err
	}
	return h.CuDNN, h.CuBLAS, nil
}
