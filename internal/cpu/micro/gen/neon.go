package main

import (
	"fmt"
	"math"
	"slices"
)

var neonTarget = &target{
	name: "neon", arch: "arm64", bytes: 16, registers: 32, vectors: 4, general: arm64General,
	machine: func(f *function) Machine { return neon{arm64{f}} },
}

// neon is Advanced SIMD. Go's assembler lacks most of its floating-point instructions, so those are raw words.
type neon struct{ arm64 }

// encodings have the register fields zero, and are those for float32. One more bit makes them float64.
var encodings = map[string]uint32{
	"fadd": 0x4e20d400, "fsub": 0x4ea0d400, "fmul": 0x6e20dc00, "fdiv": 0x6e20fc00,
	"fmax": 0x4e20f400, "fmin": 0x4ea0f400, "fcmgt": 0x6ea0e400, "fcmeq": 0x4e20e400,
	"fsqrt": 0x6ea1f800, "fmla": 0x4e20cc00, "fmla by element": 0x4f801000,
	"fcvtl": 0x0e217800, "fcvtn": 0x0e216800, "shll": 0x2e613800, "shrn": 0x0f108400,
}

// word emits an instruction with a destination and one or two sources.
func (m neon) word(name string, dst Vec, sources ...Vec) Vec {
	const double = 1 << 22
	operands := []any{dst}
	for _, source := range sources {
		operands = append(operands, source)
	}
	m.emit(func() string {
		word, comment := encodings[name]|uint32(dst.number), fmt.Sprintf("%s v%d", name, dst.number)
		if m.real == float64Type {
			word |= double
		}
		for i, source := range sources {
			word |= uint32(source.number) << [...]int{5, 16}[i]
			comment += fmt.Sprint(", v", source.number)
		}
		return fmt.Sprintf("WORD $%#08x // %s", word, comment)
	}, operands...)
	return dst
}

func arranged(v Vec, arrangement string) shaped { return shaped{v.value, "V%d." + arrangement} }

// result emits an instruction that the assembler knows, on vectors of one arrangement, into a new one.
func (m neon) result(opcode, arrangement string, sources ...any) Vec {
	v := newVec()
	operands := slices.Concat(sources, []any{v})
	for i, operand := range operands {
		if vector, ok := operand.(Vec); ok {
			operands[i] = arranged(vector, arrangement)
		}
	}
	m.op(opcode, operands...)
	return v
}

func (m neon) arrangement() string { return m.pick("S4", "D2") }

// moves are the loads and stores of a vector's low bytes.
var moves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

func (m neon) loadBytes(bytes int, from any) Vec {
	v := newVec()
	m.op(moves[bytes], from, v)
	return v
}

func (m neon) spread(v Vec) Vec {
	return m.result("VDUP", m.arrangement(), arranged(v, m.pick("S[0]", "D[0]")))
}

func (m neon) Parameter(field string) Vec {
	v := m.loadBytes(8, m.argument(field))
	if m.real == float32Type {
		m.op("FCVTDS", v, v)
	}
	return m.spread(v)
}

func (m neon) Zero() Vec { return m.result("VMOVI", "B16", 0) }

func (m neon) Read(offset int) Vec {
	return m.Load(m.real, m.load("$"+m.constants.symbol+"(SB)").At(offset))
}

func (m neon) Load(t Type, from Mem) Vec {
	if t == boolType {
		return m.loadBool(m.direct(from))
	}
	v := m.loadBytes(m.lanes()*t.Size, m.direct(from))
	switch t {
	case m.real:
		return v
	case bfloat16Type:
		return m.word("shll", newVec(), v)
	default:
		return m.word("fcvtl", newVec(), v)
	}
}

func (m neon) loadBool(from Mem) Vec {
	bytes := newReg()
	m.op(m.pick("MOVWU", "MOVHU"), from, bytes)
	v := m.loadBytes(8, bytes)
	for _, step := range [][2]string{{"B8", "H8"}, {"H4", "S4"}, {"S2", "D2"}}[:log2(m.real.Size)] {
		v = m.result("VUXTL", step[1], arranged(v, step[0]))
	}
	return m.And(m.result("VCMEQ", m.arrangement(), v, m.Zero()), m.Constant(math.Inf(-1)))
}

func (m neon) Store(t Type, to Mem, v Vec) {
	switch t {
	case m.real:
	case bfloat16Type:
		odd := m.And(m.result("VUSHR", "S4", 16, v), m.Bits(1))
		rounded := m.result("VADD", "S4", odd, m.result("VADD", "S4", m.Bits(0x7fff), v))
		v = m.word("shrn", newVec(), m.choose(m.word("fcmeq", newVec(), v, v), rounded, v))
	default:
		v = m.word("fcvtn", newVec(), v)
	}
	m.op(moves[m.lanes()*t.Size], v, m.direct(to))
}

func (m neon) Broadcast(from Mem) Vec { return m.spread(m.Multiplier(from)) }

func (m neon) Multiplier(from Mem) Vec {
	if from.Scale != 1 || from.Offset != 0 {
		from = m.direct(from)
	}
	v := m.loadBytes(m.real.Size, from)
	v.element = true
	return v
}

func (m neon) Assign(dst, src Vec) {
	m.op("VMOV", arranged(src, "B16"), arranged(dst, "B16")).copies = true
}

func (m neon) Accumulate(sum, a, b Vec) {
	if b.element {
		m.word("fmla by element", sum, a, b)
	} else {
		m.word("fmla", sum, a, b)
	}
}

func (m neon) MulAdd(a, b, c Vec) Vec {
	sum := newVec()
	m.Assign(sum, c)
	m.Accumulate(sum, a, b)
	return sum
}

func (m neon) Add(a, b Vec) Vec { return m.word("fadd", newVec(), a, b) }
func (m neon) Sub(a, b Vec) Vec { return m.word("fsub", newVec(), a, b) }
func (m neon) Mul(a, b Vec) Vec { return m.word("fmul", newVec(), a, b) }
func (m neon) Div(a, b Vec) Vec { return m.word("fdiv", newVec(), a, b) }
func (m neon) Sqrt(v Vec) Vec   { return m.word("fsqrt", newVec(), v) }
func (m neon) Max(a, b Vec) Vec { return m.word("fmax", newVec(), a, b) }
func (m neon) Min(a, b Vec) Vec { return m.word("fmin", newVec(), a, b) }
func (m neon) And(a, b Vec) Vec { return m.result("VAND", "B16", a, b) }

// choose uses the mask up.
func (m neon) choose(mask, then, otherwise Vec) Vec {
	m.op("VBSL", arranged(otherwise, "B16"), arranged(then, "B16"), arranged(mask, "B16"))
	return mask
}

func (m neon) IfLess(a, b, then, otherwise Vec) Vec {
	return m.choose(m.word("fcmgt", newVec(), b, a), then, otherwise)
}

func (m neon) ToExponent(v Vec) Vec {
	return m.result("VSHL", m.arrangement(), m.precision().mantissaBits, v)
}

func (m neon) Exchange(a, b Vec, span int) (Vec, Vec) {
	runs := map[int]string{4: "S4", 8: "D2"}[span*m.real.Size]
	return m.result("VTRN1", runs, b, a), m.result("VTRN2", runs, b, a)
}
