package main

import "fmt"

// Tiles multiply only bfloat16, so a float16 goes through them as two: a high part and a low one.

// describeParts is the micro.Pairs with which AMX takes float16.
func describeParts(f *file) {
	s := f.begin("Parts", float32Type, fmt.Sprintf("Pairs{Grain: %d}", tileRows))
	// Each term differs from the one before in one factor. Scores need all four, since the softmax magnifies their error.
	terms := []term{{high, low}, {high, high}, {low, high}, {low, low}}
	for n := range f.vectors {
		s.add("Product", func(k kernel) { amx{k}.scores(n+1, terms) }, "Scores", n)
		s.add("Product", func(k kernel) { amx{k}.values(n+1, terms[:3]) }, "Values", n)
	}
	s.add("Softmax", kernel.weighParts, "Weigh")
	s.add("Convert", kernel.splitHalves, "Split")
	s.end()
}

// storeParts takes two vectors apart, given a function that cuts their high parts short.
func (k kernel) storeParts(highs, lows Mem, first, second Vec, shorten func(Vec) Vec) {
	m, mask := k.x86(), k.Bits(brainBits)
	const firstOrMaskedSecond = 0xf8
	pair := func(a, b Vec) Vec {
		return m.overwrite(m.result("VPSRLD", 16, a), "VPTERNLOGD", firstOrMaskedSecond, mask, b)
	}
	a, b := k.And(shorten(first), mask), k.And(shorten(second), mask)
	k.Store(k.real, highs, pair(a, b))
	k.Store(k.real, lows, pair(k.Sub(first, a), k.Sub(second, b)))
}

func (k kernel) splitHalves() {
	// A high part that is finite and strictly smaller leaves both parts with the number's sign. So an infinity meets no
	// zero and no opposite sign that it would not have met anyway.
	const smallerMagnitude = 2
	shorten := func(v Vec) Vec {
		return k.Mul(k.x86().result("VRANGEPS", smallerMagnitude, k.Constant(1<<16), v), k.Constant(1-0x1p-20))
	}
	k.eachRow([]string{"Dst", "Src"}, func(rows []Reg) {
		dst, src := k.Copy(rows[0]), k.Copy(rows[1])
		k.While(k.Argument("Columns"), 2*k.lanes(), func() {
			k.storeParts(dst.At(0), dst.At(k.bytes), k.Load(float16Type, src.At(0)), k.Load(float16Type, src.At(k.bytes/2)), shorten)
			k.Advance(dst, 2*k.bytes)
			k.Advance(src, k.bytes)
		})
	})
}

func (k kernel) weighParts() {
	const together = 2
	k.softmax(pairedTerms, func(c column, weigh func([]Vec) []Vec) {
		row, half := c.Address(c.lane("Scores")), k.Times(c.stride, tileRows)
		k.While(c.Argument("Rows"), 2*tileRows, func() {
			k.Repeat(k.Integer(tileRows/together), func() {
				var at []Mem
				for range together {
					top := k.Copy(row)
					at = append(at, top.At(0), top.Plus(half, 1))
					k.AdvanceBy(row, c.stride, 1)
				}
				s := weigh(each(len(at), func(i int) Vec { return k.Load(k.real, at[i]) }))
				for i := 0; i < len(s); i += 2 {
					k.storeParts(at[i], at[i+1], s[i], s[i+1], func(v Vec) Vec { return v })
				}
			})
			k.AdvanceBy(row, half, 1)
		})
	})
}
