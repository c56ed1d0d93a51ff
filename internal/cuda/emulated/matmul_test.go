package emulated_test

import (
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore/internal/conformance"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

func TestMatMul(t *testing.T) {
	for _, card := range []driver.Properties{standin.Hopper, standin.Ada} {
		t.Run(card.Name, func(t *testing.T) {
			device, _ := open(t, card)
			conformance.Suite{Device: device, Budget: *budget, Rounds: *rounds}.MatMul(t, "")
		})
	}
}

// The suite's budget leaves out the products that take the largest tiles.
func TestLargeProductTilings(t *testing.T) {
	if testing.Short() {
		t.Skip("slow to emulate")
	}
	const turned, f16, bf16, f32 = workload.Transposed, tensor.Float16, tensor.BFloat16, tensor.Float32
	for _, c := range []struct {
		kernel, detail string
		spec           workload.MatMulSpec
	}{
		{"wgmma", "128×256×64 tiles, 12 warps, 4 stages, clusters", workload.MatMulSpec{DType: bf16, M: 488, N: 504, K: 200, Bias: f32}},
		{"wgmma", "128×192", workload.MatMulSpec{DType: f16, M: 744, N: 376, K: 72, A: turned, B: turned, Beta: 1}},
		{"wgmma", "128×128", workload.MatMulSpec{DType: bf16, M: 250, N: 251, K: 40, Bias: f32, Beta: 1}},
		{"", "no tiles", workload.MatMulSpec{DType: f32, M: 1, N: 2, K: 259, ABatch: []int{70}, BBatch: []int{70}}},
		{"wgmma", "shares", workload.MatMulSpec{DType: f16, M: 56, N: 40, K: 3000}},
		{"wgmma", "parts", workload.MatMulSpec{DType: f32, M: 520, N: 530, K: 16}},
		{"wgmma", "parts", workload.MatMulSpec{DType: f32, BType: bf16, M: 40, N: 272, K: 336}},
		{"mma", "128×128×64", workload.MatMulSpec{DType: f16, M: 248, N: 248, K: 200, A: turned}},
		{"mma", "128×128×32", workload.MatMulSpec{DType: f32, M: 248, N: 248, K: 72}},
		{"mma", "128×128×16", workload.MatMulSpec{DType: tensor.Float64, M: 248, N: 248, K: 72, A: turned, B: turned}},
	} {
		t.Run(c.detail, func(t *testing.T) {
			device, _ := open(t, standin.Hopper)
			t.Parallel()
			call := c.spec.Build().Place(device, c.kernel)
			if kernel, err := call.Describe(); err != nil || !strings.Contains(kernel.Detail, c.detail) {
				t.Errorf("%v runs on %+v: %v", c.spec, kernel, err)
			}
			if _, err := call.Check(); err != nil {
				t.Errorf("%v: %v", c.spec, err)
			}
		})
	}
}
