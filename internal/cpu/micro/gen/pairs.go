package main

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// describePairs is the micro.Pairs of AVX512-BF16, whose instructions Go's assembler lacks.
func describePairs() *file {
	f := newFile(avx512Target, "bf16")
	s := f.begin("Pairs", float32Type, "Pairs{Grain: 1, PairedMatMul: avx512matmulPairs()}")
	for n := range f.vectors {
		s.add("Product", func(k kernel) { product{vectors: n + 1, multiply: k.dotPairs, finish: k.storeWithPeak}.describe(k) }, "Scores", n)
		s.add("Product", func(k kernel) { product{vectors: n + 1, multiply: k.dotPairs, finish: k.addToRescaled}.describe(k) }, "Values", n)
	}
	s.add("Softmax", kernel.weighPairs, "Weigh")
	s.add("Convert", kernel.pack, "Pack")
	s.add("Convert", func(k kernel) { k.narrowWith(bfloat16Type, k.storeBrain) }, "Narrow")
	describeRotary(s, bfloat16Type, storeBrains)
	s.add("Rounds", func(k kernel) { k.burn(k.dotPairs) }, "Burn")
	s.end()
	return f
}

func (k kernel) x86() avx512 { return k.Machine.(avx512) }

// raw spells machine code.
func raw(comment string, code ...int) string {
	words := each(len(code), func(i int) string { return fmt.Sprintf("BYTE $%#02x", code[i]&0xff) })
	return strings.Join(words, "; ") + " // " + comment
}

// Values of the pp field of VEX and EVEX.
const (
	noPrefix = iota
	prefix66
	prefixF3
	prefixF2
)

// evex emits a 512-bit instruction of opcode map 0F38 on three registers.
func (k kernel) evex(name string, prefix, opcode int, dst, a, b Vec) {
	k.emit(func() string {
		reg, v, rm := dst.number, a.number, b.number
		extensions := reg>>3&1<<7 | rm>>4<<6 | rm>>3&1<<5 | reg>>4<<4
		return raw(fmt.Sprintf("%s zmm%d, zmm%d, zmm%d", name, reg, v, rm),
			0x62, ^extensions&0xf0|2, ^v&15<<3|4|prefix, 0x40|^v>>4&1<<3, opcode, 0xc0|reg&7<<3|rm&7)
	}, dst, a, b)
}

func (k kernel) dotPairs(sum, a, b Vec) { k.evex("vdpbf16ps", prefixF3, 0x52, sum, a, b) }

// storeBrain rounds with one instruction.
func (k kernel) storeBrain(to Mem, v Vec) {
	twice := newVec()
	k.evex("vcvtne2ps2bf16", prefixF2, 0x72, twice, v, v)
	k.x86().op("VMOVUPS", part{twice, k.bytes / 2}, to)
}

// pair rounds two vectors to bfloat16 and interleaves them.
func (k kernel) pair(even, odd Vec) Vec {
	halves := newVec()
	k.evex("vcvtne2ps2bf16", prefixF2, 0x72, halves, odd, even)
	var order []byte
	for i := range 2 * k.lanes() {
		order = binary.LittleEndian.AppendUint16(order, uint16(i/2+i%2*k.lanes()))
	}
	return k.x86().result("VPERMW", halves, k.Pattern(order))
}

// pairedTerms of the exponential leave an error of 6e-6, far below that of rounding to half precision.
const pairedTerms = 4

func (k kernel) weighPairs() {
	k.softmax(pairedTerms, func(c column, weigh func([]Vec) []Vec) {
		c.update(4, 2, func(s []Vec) []Vec {
			s = weigh(s)
			return each(len(s)/2, func(i int) Vec { return k.pair(s[2*i], s[2*i+1]) })
		})
	})
}

func (k kernel) pack() { k.transposeWith(2, bfloat16Type, k.loadPairs) }

// loadPairs interleaves a row of bfloat16 with the next.
func (k kernel) loadPairs(row, stride Reg) Vec {
	return k.x86().result("VPORD", k.x86().result("VPMOVZXWD", row.At(0)), k.Load(bfloat16Type, row.Plus(stride, 1)))
}
