package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/tensorfile"
)

// Loader takes tensors from a model's files, which stay mapped, to a device. It keeps the first error that it meets.
type Loader struct {
	Device flashcore.Device
	// Weights is the type of the large matrices, and Activations that of all else. The CPU computes in float32.
	Weights, Activations flashcore.DType
	Err                  error

	stored map[string]flashcore.Tensor
}

// olderNames are those of early BERT models, and of any with a head.
var olderNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias", "bert.", "")

// NewLoader maps model.safetensors, or its shards. A dtype of 0 stands for that of the largest tensor.
func NewLoader(folder Folder, device flashcore.Device, dtype flashcore.DType) (*Loader, error) {
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	paths := []string{"model.safetensors"}
	if _, err := os.Stat(folder.Path(paths[0])); err != nil {
		if err := folder.Decode("model.safetensors.index.json", &index); err != nil {
			return nil, err
		}
		if paths = slices.Compact(slices.Sorted(maps.Values(index.Shards))); len(paths) == 0 {
			return nil, fmt.Errorf("%s has neither model.safetensors nor an index of shards; weights in that format are needed", folder)
		}
	}
	l := &Loader{Device: device, Activations: flashcore.Float32, stored: map[string]flashcore.Tensor{}}
	var largest flashcore.Tensor
	for _, path := range paths {
		file, err := tensorfile.Open(folder.Path(path))
		if err != nil {
			return nil, err
		}
		for _, name := range file.Names() {
			t, err := file.Tensor(name)
			if err != nil {
				return nil, err
			}
			if l.stored[olderNames.Replace(name)] = t; t.Len() > largest.Len() {
				largest = t
			}
		}
	}
	if l.Weights = cmp.Or(dtype, largest.DType()); device != flashcore.CPU || l.Weights == flashcore.Float64 {
		l.Activations = l.Weights
	}
	return l, nil
}

func (l *Loader) keep(t flashcore.Tensor, err error) flashcore.Tensor {
	l.Err = cmp.Or(l.Err, err)
	return t
}

// Has reports whether the files hold a tensor.
func (l *Loader) Has(name string) bool { return !l.stored[name].IsZero() }

// Stored is a tensor as it lies in its file.
func (l *Loader) Stored(name string, shape ...int) flashcore.Tensor {
	switch t := l.stored[name]; {
	case t.IsZero():
		return l.keep(t, fmt.Errorf("the model has no tensor named %s; one of shape %v is needed", name, shape))
	case !slices.Equal(t.Shape(), shape):
		return l.keep(t, fmt.Errorf("%s has shape %v; by config.json, %v is needed", name, t.Shape(), shape))
	default:
		return t
	}
}

// New is a tensor of zeros for activations.
func (l *Loader) New(shape ...int) flashcore.Tensor {
	return l.keep(l.Device.New(l.Activations, shape...))
}

// Vector is a norm's weight or bias.
func (l *Loader) Vector(name string, length int) flashcore.Tensor {
	return l.keep(l.Stored(name, length).Convert(l.Device, l.Activations))
}

// Table is a matrix for Gather. The CPU reads it from the file.
func (l *Loader) Table(name string, rows, columns int) flashcore.Tensor {
	t := l.Stored(name, rows, columns)
	if l.Device == flashcore.CPU && t.DType() == l.Weights {
		return t
	}
	return l.keep(t.Convert(l.Device, l.Weights))
}

// Part names a linear layer and the number of its outputs.
type Part struct {
	Name    string
	Outputs int
}

// Linear is one linear layer, or several on the same input with their outputs side by side.
type Linear struct {
	weights flashcore.Weights
	bias    flashcore.Tensor
}

// Linear joins layers into one product. It takes each one's bias if the files have it.
func (l *Loader) Linear(inputs int, parts ...Part) (linear Linear) {
	outputs, biased := 0, false
	for _, part := range parts {
		l.Stored(part.Name+".weight", part.Outputs, inputs)
		outputs, biased = outputs+part.Outputs, biased || l.Has(part.Name+".bias")
	}
	if l.Err != nil {
		return linear
	}
	joined, first := l.keep(l.Device.New(l.Weights, outputs, inputs)), 0
	if biased {
		linear.bias = l.New(outputs)
	}
	for _, part := range parts {
		place := func(whole flashcore.Tensor, name string, shape ...int) {
			l.Err = cmp.Or(l.Err, flashcore.Copy(whole.Slice(0, first, first+part.Outputs), l.Stored(name, shape...), flashcore.CopyOptions{}))
		}
		if place(joined, part.Name+".weight", part.Outputs, inputs); l.Has(part.Name + ".bias") {
			place(linear.bias, part.Name+".bias", part.Outputs)
		}
		first += part.Outputs
	}
	var err error
	linear.weights, err = flashcore.Pack(joined.Transpose(0, 1), flashcore.PackOptions{Input: l.Activations})
	l.Err = cmp.Or(l.Err, errors.Join(err, joined.Close()))
	return linear
}

// Apply is MatMul with the layer's weights and bias.
func (l *Linear) Apply(out, x flashcore.Tensor, options flashcore.MatMulOptions) error {
	options.Bias = l.bias
	return l.weights.MatMul(out, x, options)
}
