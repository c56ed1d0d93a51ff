package kernels

import (
	"embed"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"

	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

//go:embed cl
var files embed.FS

// source is the OpenCL C of one kernel. The struct of its parameters is declared from the Go type, so the two cannot differ.
type source struct {
	kernel string
	// params is named like its C struct with "Params" added.
	params reflect.Type
	// parts are files in cl/, in the order that they need each other.
	parts []string
}

func newSource[Params any](kernel string, parts ...string) *source {
	return &source{kernel, reflect.TypeFor[Params](), append([]string{"elements"}, parts...)}
}

// constants are the macros that every kernel gets.
var constants = struct {
	Float16, Bfloat16, Float32, Float64, Bool, Int32, MaxRank tensor.DType

	FaultQLengths, FaultKVLengths, FaultCumulativeQ, FaultCumulativeKV int
	FaultBlockTable, FaultAppendSlots, FaultNewLengths, FaultPositions int
}{
	tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64, tensor.Bool, tensor.Int32, tensor.MaxRank,
	problem.FaultQLengths, problem.FaultKVLengths, problem.FaultCumulativeQ, problem.FaultCumulativeKV,
	problem.FaultBlockTable, problem.FaultAppendSlots, problem.FaultNewLengths, problem.FaultPositions,
}

func (s *source) text() (string, error) {
	var text strings.Builder
	declare(&text, reflect.TypeFor[tensorParams]())
	declare(&text, s.params)
	for _, part := range s.parts {
		code, err := files.ReadFile("cl/" + part + ".cl")
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "#line 1 \"%s.cl\"\n%s", part, code)
	}
	return text.String(), nil
}

// declare writes a struct of int32, int64, tensorParams and arrays of them, which C lays out as Go does.
func declare(text *strings.Builder, t reflect.Type) {
	text.WriteString("typedef struct {\n")
	for field := range t.Fields() {
		name, element := snake(field.Name), field.Type
		if element.Kind() == reflect.Array {
			name, element = fmt.Sprintf("%s[%d]", name, element.Len()), element.Elem()
		}
		fmt.Fprintf(text, "    %s %s;\n", typeName(element), name)
	}
	fmt.Fprintf(text, "} %s;\n", typeName(t))
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Int32:
		return "int"
	case reflect.Int64:
		return "long"
	}
	name := strings.TrimSuffix(t.Name(), "Params")
	return strings.ToUpper(name[:1]) + name[1:]
}

// defines turns the integers and booleans of a struct, and of the structs within it, into build options.
func defines(macros reflect.Value) (options string) {
	for field, value := range macros.Fields() {
		switch {
		case value.Kind() == reflect.Struct:
			options += defines(value)
		case value.Kind() == reflect.Bool:
			options += define(field.Name, int64(flag(value.Bool())))
		case value.CanInt():
			options += define(field.Name, value.Int())
		default:
			options += define(field.Name, int64(value.Uint()))
		}
	}
	return options
}

func define(name string, value int64) string {
	return fmt.Sprintf(" -D%s=%d", strings.ToUpper(snake(name)), value)
}

var wordStart, initialism = regexp.MustCompile(`([a-z])([A-Z])`), regexp.MustCompile(`([A-Z])([A-Z][a-z])`)

func snake(name string) string {
	return strings.ToLower(initialism.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "${1}_$2"))
}

// tensorParams describes a view of up to four axes within its buffer, in elements. An absent one has type 0.
type tensorParams struct {
	Offset, S0, S1, S2, S3 int64
	Type, Quads            int32
}

func tensorOf(v *tensor.View) tensorParams {
	if !v.Present() {
		return tensorParams{}
	}
	s := &v.Strides
	return tensorParams{int64(v.Offset / v.DType.Size()), int64(s[0]), int64(s[1]), int64(s[2]), int64(s[3]), int32(v.DType), flag(inQuads(v))}
}

// inQuads reports whether the fourth axis is made of aligned runs of four.
func inQuads(v *tensor.View) bool {
	spread := v.Offset/v.DType.Size() | v.Shape[3]
	for axis, length := range v.Shape[:3] {
		if length > 1 {
			spread |= v.Strides[axis]
		}
	}
	return v.Strides[3] == 1 && spread%4 == 0
}

// scalarOf gives the bits of x in the type in which sums of dtype are kept. A device may have no float64 to convert.
func scalarOf(x float64, dtype tensor.DType) int64 {
	if dtype == tensor.Float64 {
		return int64(math.Float64bits(x))
	}
	return int64(math.Float32bits(float32(x)))
}

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
