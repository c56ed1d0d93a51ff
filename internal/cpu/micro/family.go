package micro

//go:generate go run -C gen .

import "github.com/flashcore-go/flashcore/internal/tensor"

// Family is the kernels of one instruction set.
type Family struct {
	Name           string
	Single, Double *Set
	// Pairs is nil unless the family adds bfloat16 products to the one named Base.
	Pairs *Pairs
	Base  string
	// Parts, if not nil, puts attention in float16 through the same products. It has only the kernels that this needs.
	Parts *Pairs
	// flushing is Single with the Narrow of Pairs.
	flushing *Set
}

// Portable is the family in plain Go.
var Portable = &Family{
	Name:   "go",
	Single: portable[float32](tensor.Float16, tensor.BFloat16, tensor.Float32),
	Double: portable[float64](tensor.Float32, tensor.Float64),
}

// Families lists those that run on this processor, fastest first.
var Families = supported()

// Set returns the kernels that compute on tensors of a floating type.
func (f *Family) Set(t tensor.DType) *Set {
	if t == tensor.Float64 {
		return f.Double
	}
	return f.Single
}

// Fastest is Set for products and attention, which may round a subnormal bfloat16 to zero.
func (f *Family) Fastest(t tensor.DType) *Set {
	if t == tensor.BFloat16 && f.Pairs != nil {
		return f.flushing
	}
	return f.Set(t)
}

// widening makes a family whose sets fall back on those of a narrower one.
func (f *Family) widening(name string, single, double *Set) *Family {
	single.Narrower, double.Narrower = f.Single, f.Double
	return &Family{Name: name, Single: single, Double: double}
}

// pairing makes a family that differs only in its bfloat16 products.
func (f *Family) pairing(name string, pairs *Pairs) *Family {
	flushing := *f.Single
	flushing.Narrow[tensor.BFloat16] = pairs.Narrow
	return &Family{Name: name, Single: f.Single, Double: f.Double, Pairs: pairs, Base: f.Name, flushing: &flushing}
}
