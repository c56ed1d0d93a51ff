package main

// Reg is a general register, and Vec a vector one. Both are virtual until the function is complete.
type (
	Reg struct{ *value }
	Vec struct{ *value }
)

// Mem is the address Base + Index·Scale + Offset. Scale is 1, 2, 4 or 8, or 0 if there is no index.
type Mem struct {
	Base, Index   Reg
	Scale, Offset int
}

// At is the address some bytes past a pointer.
func (r Reg) At(offset int) Mem { return Mem{Base: r, Offset: offset} }

// Plus is the address index·scale bytes past a pointer.
func (r Reg) Plus(index Reg, scale int) Mem { return Mem{Base: r, Index: index, Scale: scale} }

// At moves an address on by some bytes.
func (m Mem) At(offset int) Mem {
	m.Offset += offset
	return m
}

// Type is how elements are stored. Name is that of the constant in package tensor.
type Type struct {
	Name string
	Size int
}

var (
	float16Type  = Type{"Float16", 2}
	bfloat16Type = Type{"BFloat16", 2}
	float32Type  = Type{"Float32", 4}
	float64Type  = Type{"Float64", 8}
	boolType     = Type{"Bool", 1}
)

// Condition compares signed integers. Its text is the suffix that both assemblers use.
type Condition string

const (
	less    Condition = "LT"
	atLeast Condition = "GE"
	equal   Condition = "EQ"
)

// Scalar is what kernels need of an architecture's general registers.
type Scalar interface {
	// Argument loads a pointer or integer field of the kernel's argument.
	Argument(field string) Reg
	Integer(n int) Reg
	Fetch(from Mem) Reg
	// Address computes an address into a new register, and Point into an old one.
	Address(of Mem) Reg
	Point(r Reg, to Mem)
	// Prefetch asks for a line to be brought near, and never faults.
	Prefetch(line Mem)

	Branch(r Reg, c Condition, n int, label string)
	// CountDown subtracts one, and branches unless that leaves zero.
	CountDown(r Reg, label string)
	Return()
}

// Vector is what kernels need of an instruction set, in one precision. A method that returns a Vec
// leaves its operands alone. Copies that turn out to be needless are dropped.
type Vector interface {
	// Parameter fills a vector with a float64 field of the kernel's argument.
	Parameter(field string) Vec
	Zero() Vec
	// Read loads a vector of the function's constants.
	Read(offset int) Vec
	// Load widens a vector's worth of elements. Bool gives 0 for true and −inf for false.
	Load(t Type, from Mem) Vec
	// Store rounds to nearest even.
	Store(t Type, to Mem, v Vec)
	Broadcast(from Mem) Vec
	// Multiplier is Broadcast for a value used only as the last operand of Accumulate.
	Multiplier(from Mem) Vec

	Assign(dst, src Vec)
	// Accumulate adds a·b to sum, with one rounding.
	Accumulate(sum, a, b Vec)
	// MulAdd is a·b + c, with one rounding.
	MulAdd(a, b, c Vec) Vec
	Add(a, b Vec) Vec
	Sub(a, b Vec) Vec
	Mul(a, b Vec) Vec
	Div(a, b Vec) Vec
	Sqrt(v Vec) Vec
	// Max and Min give NaN where b is NaN.
	Max(a, b Vec) Vec
	Min(a, b Vec) Vec
	And(a, b Vec) Vec
	// IfLess is then where a < b, and otherwise elsewhere.
	IfLess(a, b, then, otherwise Vec) Vec
	// ToExponent shifts each element's lowest bits into the place of its exponent.
	ToExponent(v Vec) Vec
	// Exchange swaps the odd runs of a with the even runs of b. A run has span elements.
	Exchange(a, b Vec, span int) (Vec, Vec)
}

// PowerSplitter is an instruction set with its own way to take 2ˣ apart and put it together.
type PowerSplitter interface {
	// Fraction is x − ⌊x⌋, or 0 for an infinity.
	Fraction(x Vec) Vec
	// TimesPower is v·2^⌊x⌋, or 0 where x is less than least.
	TimesPower(v, x, least Vec) Vec
}

// Bypasser is an instruction set with stores that do not first read their lines into the caches.
type Bypasser interface {
	// Bypass stores an aligned vector, which other threads may not see until after Fence.
	Bypass(to Mem, v Vec)
	Fence()
}

// Alternator is an instruction set that widens every other bfloat16 of a vector sooner than a run of them.
type Alternator interface {
	Zipper
	// LoadAlternate widens the even (0) or the odd (1) of two vectors' worth of bfloat16.
	LoadAlternate(from Mem, parity int) Vec
}

// Machine emits one function's instructions.
type Machine interface {
	Scalar
	Vector
}

// target is an instruction set.
type target struct {
	name, arch string
	// bytes in a vector, vector registers, and vectors in a row of a product.
	bytes, registers, vectors int
	// general lists the numbers of the general registers that a function may change.
	general []int
	machine func(*function) Machine
}
