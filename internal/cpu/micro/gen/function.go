package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
)

// value is a virtual register.
type value struct {
	vector bool
	// element marks a vector of which only the first element is set.
	element bool
	// first and last are the instructions between which it is live, and number is its real register.
	first, last, number int
}

// instruction is a line of assembly, which can only be spelled once registers are allocated.
type instruction struct {
	text   func() string
	values []*value
	// copies says that values are a source and a destination, which had best be one register.
	copies bool
	// label is defined here, or else branched to.
	label   string
	defines bool
}

// function collects the instructions of one kernel.
type function struct {
	*target
	real      Type
	fields    map[string]field
	constants *constants
	machine   Machine

	prologue, body []instruction
	hoisted        map[int]Vec
	labels         int
	// frugal loads each constant where it is asked for, however many registers there are.
	frugal bool
}

func (f *function) lanes() int { return f.bytes / f.real.Size }

// pick chooses by precision.
func (f *function) pick(single, double string) string {
	if f.real == float64Type {
		return double
	}
	return single
}

func newReg() Reg { return Reg{&value{first: -1}} }
func newVec() Vec { return Vec{&value{first: -1, vector: true}} }

// emit adds an instruction. Its operands may be of any type; those that are or hold registers are tracked.
func (f *function) emit(text func() string, operands ...any) *instruction {
	in := instruction{text: text}
	for _, operand := range operands {
		if holder, ok := operand.(interface{ held() []*value }); ok {
			in.values = append(in.values, holder.held()...)
		}
	}
	f.body = append(f.body, in)
	return &f.body[len(f.body)-1]
}

func (v *value) held() []*value { return []*value{v} }

func (m Mem) held() []*value {
	if m.Scale == 0 {
		return m.Base.held()
	}
	return []*value{m.Base.value, m.Index.value}
}

// line is emit for an instruction that the assembler knows.
func (f *function) line(spell func(operand any) string, opcode string, operands ...any) *instruction {
	return f.emit(func() string {
		words := make([]string, len(operands))
		for i, operand := range operands {
			words[i] = spell(operand)
		}
		return strings.TrimSpace(opcode + " " + strings.Join(words, ", "))
	}, operands...)
}

func (f *function) newLabel(name string) string {
	f.labels++
	return fmt.Sprint(name, f.labels)
}

func (f *function) define(label string) {
	f.body = append(f.body, instruction{label: label, defines: true})
}

// argument spells a field of the kernel's argument.
func (f *function) argument(name string) string {
	field, ok := f.fields[name]
	if !ok {
		panic("the argument has no field " + name)
	}
	return fmt.Sprintf("a_%s+%d(FP)", field.path, field.offset)
}

// Constant fills a vector with a number.
func (f *function) Constant(x float64) Vec {
	if f.real == float64Type {
		return f.Bits(math.Float64bits(x))
	}
	return f.Bits(uint64(math.Float32bits(float32(x))))
}

// Bits fills each element of a vector with the same bits.
func (f *function) Bits(bits uint64) Vec {
	return f.Pattern(slices.Repeat(binary.LittleEndian.AppendUint64(nil, bits)[:f.real.Size], f.lanes()))
}

// Pattern is a constant vector. With 32 registers it is loaded once on entry, and with fewer where it is asked for.
func (f *function) Pattern(bytes []byte) Vec {
	offset := f.constants.place(bytes)
	if f.registers < 32 || f.frugal {
		return f.machine.Read(offset)
	}
	if _, loaded := f.hoisted[offset]; !loaded {
		f.body, f.prologue = f.prologue, f.body
		f.hoisted[offset] = f.machine.Read(offset)
		f.body, f.prologue = f.prologue, f.body
	}
	return f.hoisted[offset]
}

// assemble allocates registers and spells the function's body.
func (f *function) assemble() string {
	code := slices.Concat(f.prologue, f.body)
	findLives(code)
	f.allocate(code)
	var text strings.Builder
	for _, in := range code {
		switch {
		case in.defines:
			text.WriteString(in.label + ":\n")
		case !in.copies || in.values[0].number != in.values[1].number:
			text.WriteString("\t" + in.text() + "\n")
		}
	}
	return text.String()
}

// findLives makes each value live from its first mention to its last, and through every loop that it enters.
func findLives(code []instruction) {
	var values []*value
	defined := map[string]int{}
	for i, in := range code {
		for _, v := range in.values {
			if v.first < 0 {
				v.first, values = i, append(values, v)
			}
			v.last = i
		}
		if in.defines {
			defined[in.label] = i
		} else if top, backward := defined[in.label]; backward {
			for _, v := range values {
				if v.first < top && v.last > top {
					v.last = i
				}
			}
		}
	}
}

// allocate never spills: a kernel that needs too many registers must be described another way.
func (f *function) allocate(code []instruction) {
	numbers := map[bool][]int{false: f.general}
	for n := range f.registers {
		numbers[true] = append(numbers[true], n)
	}
	holders := map[bool]map[int]*value{false: {}, true: {}}
	for i, in := range code {
		for _, v := range in.values {
			held := holders[v.vector]
			if v.first != i || held[v.number] == v {
				continue
			}
			choices := numbers[v.vector]
			if in.copies {
				choices = append([]int{in.values[0].number}, choices...)
			}
			free := slices.IndexFunc(choices, func(n int) bool { return held[n] == nil || held[n].last <= i })
			if free < 0 {
				panic("out of registers at " + in.text())
			}
			v.number = choices[free]
			held[v.number] = v
		}
	}
}

// constants is a file's read-only data.
type constants struct {
	symbol  string
	bytes   []byte
	offsets map[string]int
}

func (c *constants) place(bytes []byte) int {
	if _, placed := c.offsets[string(bytes)]; !placed {
		c.offsets[string(bytes)] = len(c.bytes)
		c.bytes = append(c.bytes, bytes...)
	}
	return c.offsets[string(bytes)]
}

func (c *constants) String() string {
	var text strings.Builder
	for offset := 0; offset < len(c.bytes); offset += 8 {
		fmt.Fprintf(&text, "DATA %s+%d(SB)/8, $%#016x\n", c.symbol, offset, binary.LittleEndian.Uint64(c.bytes[offset:]))
	}
	fmt.Fprintf(&text, "GLOBL %s(SB), RODATA|NOPTR, $%d\n", c.symbol, len(c.bytes))
	return text.String()
}
