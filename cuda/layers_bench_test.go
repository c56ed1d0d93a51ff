package cuda_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/cuda"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// contest times some calls in turn, and reports each one's best microseconds. A GPU replays them from graphs.
func contest(b *testing.B, device flashcore.Device, calls map[string]func(flashcore.Stream) error) {
	const repeats = 10
	runs, best := map[string]func() error{}, map[string]float64{}
	for name, call := range calls {
		repeat := func(stream flashcore.Stream) (err error) {
			for range repeats {
				err = errors.Join(err, call(stream))
			}
			return err
		}
		runs[name], best[name] = func() error { return repeat(nil) }, math.Inf(1)
		if device != flashcore.CPU {
			stream := closing(cuda.NewStream(device))(b)
			graph := closing(stream.Capture(func() error { return repeat(stream) }))(b)
			runs[name] = func() error { return errors.Join(graph.Launch(stream), stream.Wait()) }
		}
	}
	for b.Loop() {
		for name, run := range runs {
			start := time.Now()
			must(b, run())
			best[name] = min(best[name], time.Since(start).Seconds()*1e6/repeats)
		}
	}
	for name, microseconds := range best {
		b.ReportMetric(microseconds, name+"-µs")
	}
	b.ReportMetric(0, "ns/op")
}

// onEachDevice runs a benchmark on the CPU, and on a GPU if there is one. Its tensors are normally distributed.
func onEachDevice(b *testing.B, name string, run func(b *testing.B, device flashcore.Device, normal func(shape ...int) flashcore.Tensor)) {
	devices := []flashcore.Device{flashcore.CPU}
	if emulated == nil {
		devices = append(devices, gpu)
	}
	for _, device := range devices {
		for _, dtype := range []flashcore.DType{flashcore.Float32, flashcore.BFloat16} {
			b.Run(fmt.Sprint(device, "/", dtype, "/", name), func(b *testing.B) {
				stage, random := closing(&workload.Stage{Device: device}, nil)(b), rand.New(rand.NewPCG(0, 0))
				run(b, device, func(shape ...int) flashcore.Tensor {
					array := workload.NewArray(dtype, workload.Dense, shape...)
					workload.FillNormal(&array, random)
					return stage.Place(array)
				})
			})
		}
	}
}

// BenchmarkLayers sets each operation beside a copy of the same tensor.
func BenchmarkLayers(b *testing.B) {
	for _, size := range [][2]int{{1, 576}, {1024, 384}, {8192, 4096}} {
		onEachDevice(b, fmt.Sprint(size), func(b *testing.B, device flashcore.Device, normal func(...int) flashcore.Tensor) {
			x, out, weight := normal(size[:]...), normal(size[:]...), normal(size[1])
			order := make([]int32, size[0])
			for i, row := range rand.New(rand.NewPCG(0, 0)).Perm(size[0]) {
				order[i] = int32(row)
			}
			indices := closing(flashcore.Wrap(order, size[0]).To(device))(b)
			type stream = flashcore.Stream
			contest(b, device, map[string]func(stream) error{
				"Copy":   func(s stream) error { return flashcore.Copy(out, x, flashcore.CopyOptions{Stream: s}) },
				"Gather": func(s stream) error { return flashcore.Gather(out, x, indices, flashcore.GatherOptions{Stream: s}) },
				"LayerNorm": func(s stream) error {
					return flashcore.LayerNorm(out, x, flashcore.NormOptions{Weight: weight, Stream: s})
				},
				"RMSNorm": func(s stream) error {
					return flashcore.RMSNorm(out, x, flashcore.NormOptions{Weight: weight, Stream: s})
				},
				"GELU": func(s stream) error {
					return flashcore.Activate(out, x, flashcore.GELU, flashcore.ActivateOptions{Stream: s})
				},
				"SiLU": func(s stream) error {
					return flashcore.Activate(out, x, flashcore.SiLU, flashcore.ActivateOptions{Stream: s})
				},
			})
		})
	}
}

// BenchmarkFusion sets a product's activation and residual beside the same steps in the call that follows it.
func BenchmarkFusion(b *testing.B) {
	for _, rows := range []int{16, 1024, 8192} {
		onEachDevice(b, fmt.Sprint(rows), func(b *testing.B, device flashcore.Device, normal func(...int) flashcore.Tensor) {
			x, y, inner := normal(rows, 384), normal(rows, 384), normal(rows, 1536)
			up := closing(flashcore.Pack(normal(1536, 384).Transpose(0, 1), flashcore.PackOptions{}))(b)
			down := closing(flashcore.Pack(normal(384, 1536).Transpose(0, 1), flashcore.PackOptions{}))(b)
			hidden, alpha := normal(rows, 1536), flashcore.Some(0.05)
			contest(b, device, map[string]func(flashcore.Stream) error{
				"GELU-fused": func(s flashcore.Stream) error {
					return up.MatMul(inner, x, flashcore.MatMulOptions{Alpha: alpha, Activation: flashcore.GELU, Stream: s})
				},
				"GELU-apart": func(s flashcore.Stream) error {
					return errors.Join(up.MatMul(inner, x, flashcore.MatMulOptions{Alpha: alpha, Stream: s}),
						flashcore.Activate(inner, inner, flashcore.GELU, flashcore.ActivateOptions{Stream: s}))
				},
				"residual-in-product": func(s flashcore.Stream) error {
					return errors.Join(down.MatMul(x, hidden, flashcore.MatMulOptions{Beta: 1, Stream: s}), flashcore.LayerNorm(x, x, flashcore.NormOptions{Stream: s}))
				},
				"residual-in-norm": func(s flashcore.Stream) error {
					return errors.Join(down.MatMul(y, hidden, flashcore.MatMulOptions{Stream: s}), flashcore.LayerNorm(x, x, flashcore.NormOptions{Residual: y, Stream: s}))
				},
			})
		})
	}
}
