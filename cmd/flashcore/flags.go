package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type deviceFlag struct {
	Device string `default:"auto" help:"cpu, cuda[:N], opencl[:N], cudnn[:N] or auto."`
}

type typeFlag struct {
	DType dtypeFlag `name:"dtype" help:"f16, bf16, f32 or f64. The default is f32 on the CPU and f16 on a GPU." placeholder:"TYPE"`
}

func (t *typeFlag) on(device flashcore.Device) flashcore.DType {
	if device == flashcore.CPU {
		return cmp.Or(flashcore.DType(t.DType), flashcore.Float32)
	}
	return cmp.Or(flashcore.DType(t.DType), flashcore.Float16)
}

// positiveFlag refuses zero, which the library would take for "not given".
type positiveFlag[T int | float64] struct{ value T }

func (p *positiveFlag[T]) UnmarshalText(text []byte) error {
	if json.Unmarshal(text, &p.value) != nil || p.value <= 0 {
		return fmt.Errorf("got %q; a positive %T is needed", text, p.value)
	}
	return nil
}

type shapeFlag workload.Shape

func parseLengths(text []byte) (n []int, err error) {
	for field := range strings.SplitSeq(string(text), ",") {
		length, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || length < 1 || length > problem.MaxLength {
			return nil, fmt.Errorf("got %q in %q; a number from 1 to %d is needed", field, text, problem.MaxLength)
		}
		n = append(n, length)
	}
	return n, nil
}

func (s *shapeFlag) UnmarshalText(text []byte) error {
	n, err := parseLengths(text)
	if err != nil {
		return err
	}
	switch len(n) {
	case 4:
		*s = shapeFlag{B: n[0], H: n[1], Hkv: n[1], Sq: n[2], Sk: n[2], D: n[3]}
	case 6:
		*s = shapeFlag{B: n[0], H: n[1], Hkv: n[2], Sq: n[3], Sk: n[4], D: n[5]}
	default:
		return fmt.Errorf("got %q; B,H,S,D or B,H,Hkv,Sq,Sk,D is needed", text)
	}
	return nil
}

var floatTypes = []flashcore.DType{flashcore.Float16, flashcore.BFloat16, flashcore.Float32, flashcore.Float64}

type dtypeFlag flashcore.DType

func (d *dtypeFlag) UnmarshalText(text []byte) error {
	for _, dtype := range floatTypes {
		if name := dtype.String(); string(text) == name || string(text) == strings.Replace(name, "loat", "", 1) {
			*d = dtypeFlag(dtype)
			return nil
		}
	}
	return fmt.Errorf("got %q; f16, bf16, f32 or f64 is needed", text)
}
