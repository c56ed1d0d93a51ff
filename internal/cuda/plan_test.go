package cuda

import (
	"fmt"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/skip"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/workload"
)

// open returns the machine's first GPU, or else an emulated Hopper.
func open(t testing.TB) (device flashcore.Device, d *Device, emulated bool) {
	load := driver.System
	if _, err := Driver(load).Count(); err != nil {
		library := standin.New(standin.Hopper)
		load, emulated = func() (driver.Library, error) { return library, nil }, true
	}
	backend.Register("cuda", Driver(load))
	device, err := flashcore.Open("cuda")
	if err != nil {
		t.Fatal(err)
	}
	opened, _ := backend.Open("cuda")
	return device, opened.(*Device), emulated
}

// withEachPlan makes each plan in turn the one that a call gets.
func withEachPlan(t testing.TB, d *Device, call *workload.Call, body func(pl *plan, estimate float64)) {
	clear(d.plans.slots[:])
	defer clear(d.plans.slots[:])
	if _, err := call.Describe(); err != nil {
		t.Fatal(err)
	}
	for i := range d.plans.slots {
		if slot := &d.plans.slots[i]; slot.clusters > 0 {
			slot.eachPlan(d.candidates(slot.class), &d.Properties, func(pl *plan, estimate float64) {
				slot.plan = *pl
				body(pl, estimate)
			})
			return
		}
	}
	t.Fatal("the problem has no plan")
}

// The conformance suite meets only the plans that win on its shapes.
func TestEveryPlan(t *testing.T) {
	device, d, emulated := open(t)
	sized := func(dtype tensor.DType, b, h, sq, sk, size int) workload.Spec {
		return workload.Spec{DType: dtype, Shape: workload.Shape{B: b, H: h, Hkv: 1, Sq: sq, Sk: sk, D: size}, LSE: true}
	}
	tall, long := sized(tensor.Float16, 2, 3, 45, 140, 32), sized(tensor.BFloat16, 2, 2, 1, 1030, 32)
	tall.Causal, long.PageSize, long.KVLengths, long.Sinks = true, 16, []int{1025, 70}, tensor.Float32
	overlapping := sized(tensor.Float16, 1, 67, 2, 130, 32) // no tile's heads divide this group
	specs, repeats := []workload.Spec{tall, long, overlapping, sized(tensor.Float32, 1, 2, 9, 70, 32), sized(tensor.Float64, 1, 1, 19, 40, 16)}, 0
	if !emulated && !testing.Short() {
		many, masked := sized(tensor.BFloat16, 9, 6, 700, 1100, 128), sized(tensor.Float16, 5, 4, 333, 1030, 64)
		many.Causal, masked.Mask, masked.MaskShape = true, tensor.Bool, []int{5, 1, 333, 1030}
		specs, repeats = append(specs, many, masked, sized(tensor.Float16, 40, 12, 197, 197, 64), sized(tensor.BFloat16, 3, 2, 300, 1100, 256)), 3
	}
	for n, s := range specs {
		for _, family := range []string{"", familyMMA} {
			t.Run(fmt.Sprint(n, family), func(t *testing.T) {
				if family == "" && (s.DType.Size() > 2 || d.Major != 9) {
					return // the same plans as the next family's
				}
				data := s.Build()
				withEachPlan(t, d, data.Place(device, family), func(pl *plan, _ float64) {
					if err := checkRepeats(data, data.Place(device, family), repeats); err != nil {
						t.Errorf("%v on %s: %v", s, pl.Describe(), err)
					}
				})
			})
		}
	}
}

func checkRepeats(data *workload.Attention, call *workload.Call, repeats int) error {
	defer call.Close()
	first, err := call.Run()
	if err == nil {
		_, err = data.Judge(first)
	}
	for n := 0; n < repeats && err == nil; n++ {
		var again workload.Result
		if again, err = call.Run(); err == nil && !again.SameBits(first) {
			err = fmt.Errorf("repeat %d gave other bits", n)
		}
	}
	return err
}

func TestThousandRepeats(t *testing.T) {
	device, _, emulated := open(t)
	if emulated {
		skip.Hardware(t, "repeats in search of races, which need a GPU")
	}
	for _, shape := range []workload.Shape{{B: 1, H: 8, Hkv: 8, Sq: 512, Sk: 512, D: 64}, {B: 1, H: 8, Hkv: 1, Sq: 1, Sk: 30000, D: 128}, {B: 3, H: 16, Hkv: 4, Sq: 600, Sk: 600, D: 32}} {
		s := workload.Spec{DType: tensor.Float16, Shape: shape}
		s.Causal = shape.B > 1
		data := s.Build()
		for _, family := range []string{"", familyMMA} {
			if err := checkRepeats(data, data.Place(device, family), 1000); err != nil {
				t.Errorf("%v on %q: %v", s, family, err)
			}
		}
	}
}

func planOn(card driver.Properties, dtype tensor.DType, options kernels.Options, s workload.Shape) plan {
	card.Multiprocessors = 132
	size := headBucket(s.D, dtype)
	j := job{
		class: class{
			Variant: kernels.Variant{DType: dtype, D: size, Dv: size, Options: options},
			hopper:  card.Major == 9 && dtype.Size() == 2, decoding: s.Sq == 1, pageKeys: 16,
		},
		batch: s.B, heads: s.H, group: s.H / s.Hkv, queries: s.Sq, keys: s.Sk, position: s.Sk - s.Sq, left: problem.Open,
	}
	return j.fastest(j.candidates(&card), &card)
}

func TestEveryFastHeadSizeHasAPlan(t *testing.T) {
	for _, card := range []driver.Properties{standin.Ampere, standin.Ada, standin.Hopper} {
		for dtype, widest := range map[tensor.DType]int{tensor.Float16: 256, tensor.Float32: 256, tensor.Float64: 96} {
			for _, options := range optionSets(dtype) {
				for size := 8; size <= widest; size += 8 {
					if pl := planOn(card, dtype, options, workload.Shape{B: 1, H: 4, Hkv: 2, Sq: 100, Sk: 100, D: size}); pl.clusters == 0 {
						t.Errorf("%s has no plan for %v, head size %d, %+v", card.Name, dtype, size, options)
					}
				}
			}
		}
	}
}

func TestGrowingCacheNeedsFewKernels(t *testing.T) {
	for _, card := range []driver.Properties{standin.Ada, standin.Hopper} {
		for _, s := range []workload.Shape{{B: 1, H: 32, Hkv: 8, Sq: 1, D: 128}, {B: 1, H: 9, Hkv: 3, Sq: 1, D: 64}} {
			variants := map[kernels.Variant]bool{}
			for s.Sk = 1; s.Sk <= 4000; s.Sk++ {
				variants[planOn(card, tensor.BFloat16, kernels.Options{}, s).Variant] = true
			}
			if len(variants) > 6 {
				t.Errorf("%v on %s compiles %d kernels; a handful is wanted", s, card.Name, len(variants))
			}
		}
	}
}
