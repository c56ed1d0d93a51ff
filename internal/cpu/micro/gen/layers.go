package main

import (
	"go/ast"
	"go/types"
	"log"
	"math"
	"strconv"
)

// tails is the file that defines GELU's polynomial.
var tails = parse("../../../problem/activation.go")

func number(e ast.Expr) float64 {
	x, err := strconv.ParseFloat(types.ExprString(e), 64)
	if err != nil {
		log.Fatal(err)
	}
	return x
}

func describeLayers(f *file, name string, real Type) {
	s := f.begin(name, real, "Layers{}")
	for gated := range 2 {
		s.add("Elements", func(k kernel) { k.activate(k.gelu, gated == 1) }, "GELU", gated)
		s.add("Elements", func(k kernel) { k.activate(k.silu, gated == 1) }, "SiLU", gated)
	}
	s.add("Norm", kernel.normalise, "Normalise")
	s.end()
}

// along walks a row, some vectors at a time, and stops short of so many. visit gets the vectors' addresses in a row
// that starts at a pointer. The result gives the address of the next one.
func (k kernel) along(together, short int, visit func(vectors int, at func(row Reg, v int) Mem)) func(row Reg, v int) Mem {
	offset, columns := k.Integer(0), k.Argument("Columns")
	at := func(row Reg, v int) Mem { return row.Plus(offset, 1).At(v * k.bytes) }
	if short > 0 {
		k.Advance(columns, -short*k.lanes())
	}
	k.Cover(columns, k.lanes(), []int{together, 1}, func(vectors int) {
		visit(vectors, at)
		k.Advance(offset, vectors*k.bytes)
	})
	return at
}

// eachRow runs body with a pointer to a row of each of the argument's matrices.
func (k kernel) eachRow(matrices []string, body func(rows []Reg)) {
	rows := each(len(matrices), func(i int) Reg { return k.Argument(matrices[i]) })
	k.Repeat(k.Argument("Rows"), func() {
		body(rows)
		for i, name := range matrices {
			k.AdvanceBy(rows[i], k.Argument(name+"Stride"), 1)
		}
	})
}

func (k kernel) activate(f func([]Vec) []Vec, gated bool) {
	k.frugal = true // the polynomials have too many coefficients to keep
	k.eachRow([]string{"Dst", "Src", "Gate"}, func(rows []Reg) {
		k.along(k.registers/8, 0, func(vectors int, at func(Reg, int) Mem) {
			for v, y := range f(each(vectors, func(v int) Vec { return k.Load(k.real, at(rows[1], v)) })) {
				if gated {
					y = k.Mul(y, k.Load(k.real, at(rows[2], v)))
				}
				k.Store(k.real, at(rows[0], v), y)
			}
		})
	})
}

func (k kernel) magnitudes(x []Vec) []Vec {
	return apply(x, func(_ int, v Vec) Vec { return k.And(v, k.Bits(1<<(8*k.real.Size-1)-1)) })
}

// gelu follows package problem.
func (k kernel) gelu(x []Vec) []Vec {
	literals, end := tails[k.pick("SingleTail", "DoubleTail")].(*ast.CompositeLit).Elts, number(tails[k.pick("SingleTailEnd", "DoubleTailEnd")])
	a := k.magnitudes(x)
	powers := k.polynomial(a, each(len(literals), func(i int) float64 { return number(literals[i]) }))
	return apply(k.exp2(powers, k.precision().terms), func(i int, tail Vec) Vec {
		return k.Sub(k.Max(k.Constant(0), x[i]), k.IfLess(a[i], k.Constant(end), k.Mul(a[i], tail), k.Constant(0)))
	})
}

// silu takes e = exp(−|x|), which cannot overflow. The sigmoid is 1/(1 + e), or e/(1 + e) below zero.
func (k kernel) silu(x []Vec) []Vec {
	powers := apply(k.magnitudes(x), func(_ int, a Vec) Vec { return k.Mul(a, k.Constant(-math.Log2E)) })
	return apply(k.exp2(powers, k.precision().terms), func(i int, e Vec) Vec {
		return k.Div(k.IfLess(x[i], k.Constant(0), k.Mul(x[i], e), x[i]), k.Add(e, k.Constant(1)))
	})
}

// sumOfAll fills a vector with the sum of all the elements of some.
func (k kernel) sumOfAll(vectors []Vec) Vec {
	for len(vectors) > 1 {
		vectors = append(vectors[2:], k.Add(vectors[0], vectors[1]))
	}
	sum := vectors[0]
	for span := 1; span < k.lanes(); span *= 2 {
		sum = k.Add(k.Exchange(sum, sum, span))
	}
	return sum
}

func (k kernel) normalise() {
	const together = 4
	share, epsilon := k.Parameter("Share"), k.Parameter("Epsilon")
	k.eachRow([]string{"Out", "X", "Residual", "Sum"}, func(rows []Reg) {
		out, x, residual, sum := rows[0], rows[1], rows[2], rows[3]
		sums, mean := k.zeros(1, together)[0], k.Zero()
		k.along(together, 0, func(vectors int, at func(Reg, int) Mem) {
			for v := range vectors {
				s := k.Add(k.Load(k.real, at(x, v)), k.Load(k.real, at(residual, v)))
				k.Store(k.real, at(sum, v), s)
				k.Assign(sums[v], k.Add(sums[v], s))
			}
		})
		k.If(k.Argument("Centred"), 1, func() { k.Assign(mean, k.Mul(k.sumOfAll(sums), share)) })

		deviation := func(at Mem) Vec { return k.Sub(k.Load(k.real, at), mean) }
		squares := k.zeros(1, together)[0]
		last := k.along(together, 1, func(vectors int, at func(Reg, int) Mem) {
			for v := range vectors {
				d := deviation(at(sum, v))
				k.Accumulate(squares[v], d, d)
			}
		})
		d := k.Mul(deviation(last(sum, 0)), k.Load(k.real, k.Argument("Kept").At(0)))
		k.Accumulate(squares[together-1], d, d)

		scale := k.Div(k.Constant(1), k.Sqrt(k.MulAdd(k.sumOfAll(squares), share, epsilon)))
		weight, bias := k.Argument("Weight"), k.Argument("Bias")
		k.along(together, 0, func(vectors int, at func(Reg, int) Mem) {
			for v := range vectors {
				scaled := k.Mul(deviation(at(sum, v)), scale)
				k.Store(k.real, at(out, v), k.MulAdd(scaled, k.Load(k.real, at(weight, v)), k.Load(k.real, at(bias, v))))
			}
		})
	})
}
