package main

import (
	"go/ast"
	"log"
	"strconv"
)

// dropout is the file that defines the pattern.
var dropout = parse("../../../problem/dropout.go")

func dropoutConstant(name string) int {
	n, err := strconv.ParseUint(dropout[name].(*ast.BasicLit).Value, 0, 32)
	if err != nil {
		log.Fatal(err)
	}
	return int(n)
}

func describeTraining(f *file, name string, real Type) {
	s := f.begin(name, real, "Training{}")
	for n := range f.vectors {
		s.add("Product", func(k kernel) { product{vectors: n + 1, multiply: k.Accumulate, finish: k.addSums}.describe(k) }, "Sums", n)
	}
	s.add("Derivative", kernel.differentiate, "Differentiate")
	s.add("Derivative", kernel.uncap, "Uncap")
	s.add("Draws", kernel.drop, "Drop")
	s.end()
}

func (k kernel) addSums(sums []Vec, c func(int) Mem, _ Mem) {
	for i, sum := range sums {
		k.Store(k.real, c(i), k.Add(sum, k.Load(k.real, c(i))))
	}
}

// rowsOf walks down the column in one of a Derivative's matrices, a row for each call.
func (c column) rowsOf(field string, stride Reg) func(visit func(row Mem)) {
	row := c.Address(c.lane(field))
	return func(visit func(Mem)) {
		visit(row.At(0))
		c.AdvanceBy(row, stride, 1)
	}
}

func (k kernel) differentiate() {
	together, factor, stride := 4, k.Parameter("Factor"), k.Argument("Stride")
	if k.registers < 32 {
		together = 3
	}
	k.columns(func(c column) {
		reference, delta := k.Load(k.real, c.lane("Reference")), k.Load(k.real, c.lane("Delta"))
		offset := k.Sub(k.Zero(), k.Load(k.real, c.lane("LogSum")))
		weights, gradients := c.rowsOf("Weights", stride), c.rowsOf("Gradients", stride)
		c.read(together, 1, func(s []Vec) {
			s = apply(s, func(_ int, v Vec) Vec { return k.Min(k.Zero(), k.MulAdd(k.Sub(v, reference), factor, offset)) })
			for _, weight := range k.exp2(s, k.precision().terms) {
				weights(func(row Mem) { k.Store(k.real, row, weight) })
				gradients(func(row Mem) { k.Store(k.real, row, k.Mul(weight, k.Sub(k.Load(k.real, row), delta))) })
			}
		})
	})
}

func (k kernel) uncap() {
	factor, one, stride := k.Parameter("Factor"), k.Constant(1), k.Argument("Stride")
	k.columns(func(c column) {
		gradients := c.rowsOf("Gradients", stride)
		c.read(4, 1, func(scores []Vec) {
			for _, s := range scores {
				tanh := k.Mul(s, factor)
				slope := k.Mul(k.Sub(one, tanh), k.Add(one, tanh))
				gradients(func(row Mem) { k.Store(k.real, row, k.Mul(slope, k.Load(k.real, row))) })
			}
		})
	})
}

// drop follows problem.DropoutRow.Draw.
func (k kernel) drop() {
	w := k.Machine.(Words)
	word := func(name string) Vec { return k.Bits(uint64(dropoutConstant(name)) * (1<<32 + 1)) }
	start, step := w.MulWords(w.Word("Key"), word("DrawStep")), w.MulWords(w.Word("Step"), word("DrawStep"))
	first, second, threshold, gain := word("DrawFactor1"), word("DrawFactor2"), w.Word("Threshold"), k.Parameter("Gain")
	stride := k.Argument("Stride")
	k.columns(func(c column) {
		c.stride = stride
		counter, k1 := w.AddWords(start, k.Load(k.real, c.lane("K0"))), k.Load(k.real, c.lane("K1"))
		c.updateEach(func(s Vec) Vec {
			x := w.MulWords(w.Xor(w.Fold(counter, dropoutConstant("DrawShift1")), k1), first)
			k.Assign(counter, w.AddWords(counter, step))
			return w.IfAtLeast(w.MulWords(w.Fold(x, dropoutConstant("DrawShift2")), second), threshold, k.Mul(s, gain))
		})
	})
}
