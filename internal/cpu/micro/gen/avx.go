package main

import (
	"encoding/binary"
	"fmt"
	"math"
)

var (
	avx2Target = &target{
		name: "avx2", arch: "amd64", bytes: 32, registers: 16, vectors: 2, general: amd64General,
		machine: func(f *function) Machine { return avx2{avx{amd64{f}}} },
	}
	avx512Target = &target{
		name: "avx512", arch: "amd64", bytes: 64, registers: 32, vectors: 4, general: amd64General,
		machine: func(f *function) Machine { return avx512{avx{amd64{f}}} },
	}
)

// Predicates of VCMPPS.
const (
	unordered = 0x03
	lessThan  = 0x11
	notLess   = 0x15
)

// brainBits is the half of a float32 that is a bfloat16.
const brainBits = 0xffff0000

// avx is what AVX2 and AVX-512 have in common. Go's assembler puts operands in the reverse of Intel's order.
type avx struct{ amd64 }

func (m avx) packed(opcode string) string { return opcode + m.pick("PS", "PD") }

// result emits an instruction whose last operand is a new vector.
func (m avx) result(opcode string, sources ...any) Vec {
	v := newVec()
	m.op(opcode, append(sources, v)...)
	return v
}

// overwrite is result for an instruction that also reads its last operand, which starts as a copy of old.
func (m avx) overwrite(old Vec, opcode string, sources ...any) Vec {
	v := newVec()
	m.Assign(v, old)
	m.op(opcode, append(sources, v)...)
	return v
}

func (m avx) Parameter(field string) Vec {
	if m.real == float64Type {
		return m.result("VBROADCASTSD", m.argument(field))
	}
	x := part{newVec(), 16}
	m.op("VMOVSD", m.argument(field), x)
	m.op("VCVTSD2SS", x, x, x)
	return m.result("VBROADCASTSS", x)
}

func (m avx) Zero() Vec {
	x := part{newVec(), 16}
	m.op("VXORPS", x, x, x)
	return x.Vec
}

func (m avx) Read(offset int) Vec {
	return m.result("VMOVUPS", fmt.Sprintf("%s+%d(SB)", m.constants.symbol, offset))
}

func (m avx) Broadcast(from Mem) Vec  { return m.result(m.pick("VBROADCASTSS", "VBROADCASTSD"), from) }
func (m avx) Multiplier(from Mem) Vec { return m.Broadcast(from) }

func (m avx) Assign(dst, src Vec)      { m.op("VMOVAPS", src, dst).copies = true }
func (m avx) Accumulate(sum, a, b Vec) { m.op(m.packed("VFMADD231"), b, a, sum) }
func (m avx) MulAdd(a, b, c Vec) Vec   { return m.overwrite(a, m.packed("VFMADD213"), c, b) }
func (m avx) Add(a, b Vec) Vec         { return m.result(m.packed("VADD"), b, a) }
func (m avx) Sub(a, b Vec) Vec         { return m.result(m.packed("VSUB"), b, a) }
func (m avx) Mul(a, b Vec) Vec         { return m.result(m.packed("VMUL"), b, a) }
func (m avx) Div(a, b Vec) Vec         { return m.result(m.packed("VDIV"), b, a) }
func (m avx) Sqrt(v Vec) Vec           { return m.result(m.packed("VSQRT"), v) }
func (m avx) Max(a, b Vec) Vec         { return m.result(m.packed("VMAX"), b, a) }
func (m avx) Min(a, b Vec) Vec         { return m.result(m.packed("VMIN"), b, a) }
func (m avx) And(a, b Vec) Vec         { return m.result("VANDPS", b, a) }

func (m avx) ToExponent(v Vec) Vec {
	return m.result(m.pick("VPSLLD", "VPSLLQ"), m.precision().mantissaBits, v)
}

func (m avx) Load(t Type, from Mem) Vec {
	switch t {
	case m.real:
		return m.result("VMOVUPS", from)
	case float32Type:
		return m.result("VCVTPS2PD", from)
	case float16Type:
		return m.result("VCVTPH2PS", from)
	case bfloat16Type:
		return m.result("VPSLLD", 16, m.result("VPMOVZXWD", from))
	default:
		// Taking 1 from a byte of 0 sets every bit, and from any other only bits that −inf lacks.
		bytes := m.result(m.pick("VPMOVZXBD", "VPMOVZXBQ"), from)
		return m.And(m.result(m.pick("VPSUBD", "VPSUBQ"), m.Bits(1), bytes), m.Constant(math.Inf(-1)))
	}
}

func (m avx) LoadAlternate(from Mem, parity int) Vec {
	if parity == 1 {
		return m.result("VANDPS", from, m.Bits(brainBits))
	}
	return m.result("VPSLLD", 16, m.Load(m.real, from))
}

// store is Store for all types but bfloat16.
func (m avx) store(t Type, to Mem, v Vec) {
	switch t {
	case m.real:
		m.op("VMOVUPS", v, to)
	case float16Type:
		m.op("VCVTPS2PH", 0, v, to)
	default:
		half := part{newVec(), m.bytes / 2}
		m.op(map[int]string{32: "VCVTPD2PSY", 64: "VCVTPD2PS"}[m.bytes], v, half)
		m.op("VMOVUPS", half, to)
	}
}

func (m avx) Bypass(to Mem, v Vec) { m.op("VMOVNTPS", v, to) }
func (m avx) Fence()               { m.op("SFENCE") }

// roundToBrain leaves the nearest bfloat16 in the high half of each element that is not NaN.
func (m avx) roundToBrain(v Vec) Vec {
	odd := m.And(m.result("VPSRLD", 16, v), m.Bits(1))
	return m.result("VPADDD", odd, m.result("VPADDD", m.Bits(0x7fff), v))
}

func (m avx) unpackDoubles(a, b Vec) (Vec, Vec) {
	return m.result("VUNPCKLPD", b, a), m.result("VUNPCKHPD", b, a)
}

type avx2 struct{ avx }

func (m avx2) Store(t Type, to Mem, v Vec) {
	if t != bfloat16Type {
		m.store(t, to, v)
		return
	}
	rounded := m.result("VBLENDVPS", m.result("VCMPPS", unordered, v, v), v, m.roundToBrain(v))
	low, high := part{m.result("VPSRLD", 16, rounded), 16}, part{newVec(), 16}
	m.op("VEXTRACTI128", 1, low.Vec, high)
	m.op("VPACKUSDW", high, low, low)
	m.op("VMOVUPS", low, to)
}

func (m avx2) IfLess(a, b, then, otherwise Vec) Vec {
	return m.result(m.packed("VBLENDV"), m.result(m.packed("VCMP"), lessThan, b, a), then, otherwise)
}

func (m avx2) Exchange(a, b Vec, span int) (Vec, Vec) {
	const odd = 0xaa
	switch span * m.real.Size {
	case 4:
		return m.result("VBLENDPS", odd, m.result("VMOVSLDUP", b), a), m.result("VBLENDPS", odd, b, m.result("VMOVSHDUP", a))
	case 8:
		return m.unpackDoubles(a, b)
	default:
		return m.result("VPERM2F128", 0x20, b, a), m.result("VPERM2F128", 0x31, b, a)
	}
}

// avx512 needs the F, DQ, BW and VL extensions. K1 is its only mask, and never lives past one operation.
type avx512 struct{ avx }

func (m avx512) Store(t Type, to Mem, v Vec) {
	if t != bfloat16Type {
		m.store(t, to, v)
		return
	}
	rounded := m.roundToBrain(v)
	m.op("VCMPPS", unordered, v, v, "K1")
	m.op("VPMOVDW", m.result("VPSRLD", 16, m.result("VBLENDMPS", v, rounded, "K1")), to)
}

func (m avx512) IfLess(a, b, then, otherwise Vec) Vec {
	m.op(m.packed("VCMP"), lessThan, b, a, "K1")
	return m.result(m.packed("VBLENDM"), then, otherwise, "K1")
}

func (m avx512) Exchange(a, b Vec, span int) (Vec, Vec) {
	words := span * m.real.Size / 4
	switch words {
	case 2:
		return m.unpackDoubles(a, b)
	case 8:
		return m.result("VSHUFF64X2", 0x44, b, a), m.result("VSHUFF64X2", 0xee, b, a)
	}
	// Words 16 to 31 are those of b.
	permute := func(shift int) Vec {
		var indices []byte
		for i := range 16 {
			indices = binary.LittleEndian.AppendUint32(indices, uint32(i&^words+shift+i&words/words*16))
		}
		return m.overwrite(a, "VPERMT2PS", b, m.Pattern(indices))
	}
	return permute(0), permute(words)
}

func (m avx512) Fraction(x Vec) Vec {
	const roundDown = 1
	return m.result(m.packed("VREDUCE"), roundDown, x)
}

func (m avx512) TimesPower(v, x, least Vec) Vec {
	m.op(m.packed("VCMP"), notLess, least, x, "K1")
	return m.result(m.packed("VSCALEF")+".Z", x, v, "K1")
}
