package cuda

import (
	"fmt"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/matmul"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/problem"
)

// productKernels holds the compiled kernels of MatMul.
type productKernels struct {
	variants gpu.Cache[matmul.Variant, *gpu.Function]
	repacks  gpu.Cache[matmul.Repack, *gpu.Function]
}

// MatMul queues the kernel that suits the problem, after any that repack its operands.
func (d *Device) MatMul(p *problem.MatMul) error {
	var pl matmul.Plan
	f, err := d.planProduct(&pl, p)
	if err != nil {
		return err
	}
	return d.launchProduct(&pl, f, p)
}

// DescribeMatMul names the kernel that MatMul would run.
func (d *Device) DescribeMatMul(p *problem.MatMul) (backend.Kernel, error) {
	var pl matmul.Plan
	f, err := d.planProduct(&pl, p)
	if err != nil {
		return backend.Kernel{}, err
	}
	kernel := backend.Kernel{Family: familyMMA, Detail: pl.Describe(), Registers: f.Registers, SharedBytes: f.SharedBytes}
	if pl.Warpgroup {
		kernel.Family = familyWGMMA
	} else if pl.Lanes > 0 {
		kernel.Family = familyGeneral
	}
	if pl.Split {
		kernel.Detail += fmt.Sprintf(", depth in %d shares", pl.Shares)
	}
	if pl.Factors[0].Repacked || pl.Factors[1].Repacked {
		kernel.Detail += ", repacked"
	}
	return kernel, nil
}

// planProduct compiles a variant on its first use. Forcing the general family only rules out wgmma.
func (d *Device) planProduct(pl *matmul.Plan, p *problem.MatMul) (*gpu.Function, error) {
	family, err := backend.Family("cuda", p.Kernel, &d.info)
	switch {
	case err != nil:
		return nil, err
	case family == backend.Scalar || family == backend.Unfused:
		return nil, fault.New(fault.ErrUnsupported, "kernel is %q, which has no product on a GPU; %s is needed", family, familyMMA)
	case family == "":
		family = d.info.Kernels[0]
	}
	if err := pl.Choose(p, &d.Properties, family == familyWGMMA); err != nil {
		return nil, err
	}
	return d.products.variants.Get(pl.Variant, func(v matmul.Variant) (*gpu.Function, error) {
		return d.Load(v.Generate(), matmul.Entry, v.SharedBytes())
	})
}

func (d *Device) launchProduct(pl *matmul.Plan, f *gpu.Function, p *problem.MatMul) error {
	arguments := p.Arguments()
	op, err := d.Begin(p.Call, arguments[:])
	if err != nil {
		return err
	}
	defer op.End()
	var a matmul.Arguments
	for side := range pl.Factors {
		if a.Factors[side], err = d.placeFactor(op, &pl.Factors[side], pl.Hopper); err != nil {
			return err
		}
	}
	if err := pl.SetArguments(op, &a, &p.Epilogue); err != nil {
		return err
	}
	return op.Launch(f, gpu.Launch{
		Grid: [3]int{pl.Grid(&d.Properties)}, Block: pl.Threads(), Cluster: pl.Cluster, Overlap: pl.Hopper,
		Params: unsafe.Pointer(&a), ParamBytes: int(unsafe.Sizeof(a)),
	})
}

// placeFactor returns where the kernel finds a factor, and queues its repacking if it needs any.
func (d *Device) placeFactor(op *gpu.Op, factor *matmul.Factor, hopper bool) (kernels.Tensor, error) {
	if !factor.Repacked {
		return kernels.TensorOf(&factor.View), nil
	}
	repack := matmul.Repack{DType: factor.DType, InParts: factor.Storage.InParts, Hopper: hopper}
	f, err := d.products.repacks.Get(repack, func(r matmul.Repack) (*gpu.Function, error) { return d.Load(r.Generate(), matmul.RepackEntry, 0) })
	if err != nil {
		return kernels.Tensor{}, err
	}
	address, err := op.Workspace(factor.WorkspaceBytes())
	if err != nil {
		return kernels.Tensor{}, err
	}
	var a matmul.RepackArguments
	placed := factor.RepackTo(address, &a)
	return placed, op.Launch(f, gpu.Launch{
		Grid: [3]int{(int(a.Units) + matmul.RepackThreads - 1) / matmul.RepackThreads}, Block: matmul.RepackThreads, Overlap: hopper,
		Params: unsafe.Pointer(&a), ParamBytes: int(unsafe.Sizeof(a)),
	})
}
