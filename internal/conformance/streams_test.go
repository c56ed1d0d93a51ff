package conformance_test

import (
	"errors"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/cuda"
	"github.com/flashcore-go/flashcore/internal/skip"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// TestSideStream queues a slow kernel, a write to q, attention and a copy of out, with no wait between them.
// A step that starts early, or on another stream, reads NaN.
func TestSideStream(t *testing.T) {
	for _, name := range []string{"cuda", "cudnn"} {
		t.Run(name, func(t *testing.T) { testSideStream(t, name) })
	}
}

func testSideStream(t *testing.T, name string) {
	device, err := flashcore.Open(name)
	if err != nil {
		skip.Hardware(t, "%v", err)
	}
	stream, err := cuda.NewStream(device)
	must(t, err)
	defer stream.Close()
	slow := workload.Spec{DType: flashcore.Float64, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 8, Sk: 4096, D: 64}}.Build().Place(device, "")
	defer slow.Close()
	slow.Options.Stream = stream

	for _, kernel := range device.Info().Kernels {
		for _, shape := range []workload.Shape{{B: 1, H: 2, Hkv: 2, Sq: 130, Sk: 130, D: 64}, {B: 1, H: 4, Hkv: 1, Sq: 1, Sk: 4096, D: 64}} {
			for _, mode := range []string{"queued", "captured"} {
				t.Run(kernel+"/"+shape.String()+"/"+mode, func(t *testing.T) {
					data := workload.Spec{DType: flashcore.Float16, Shape: shape}.Build()
					call := data.Place(device, kernel)
					defer call.Close()
					q := call.Place(workload.NewArray(data.Q.DType, workload.Dense, data.Q.Dims()...))
					out := call.Place(workload.NewArray(data.Out.DType, workload.Dense, data.Out.Dims()...))
					call.Options.Stream = stream
					enqueue := func() error {
						return errors.Join(slow.Start(), flashcore.Copy(q, call.Q, flashcore.CopyOptions{Stream: stream}),
							flashcore.Attention(out, q, call.K, call.V, call.Options), flashcore.Copy(call.Out, out, flashcore.CopyOptions{Stream: stream}))
					}
					if mode == "queued" {
						must(t, enqueue())
					} else {
						graph, err := stream.Capture(enqueue)
						must(t, err)
						defer graph.Close()
						must(t, graph.Launch(stream))
					}
					must(t, stream.Wait())
					result, err := call.Result(data.Out, data.LSE)
					must(t, err)
					_, err = data.Judge(result)
					must(t, err)
				})
			}
		}
	}
}
