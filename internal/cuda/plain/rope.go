package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

type ropeKernel struct {
	RoPESpec
	RoPEParams

	k *ptx.Kernel
	// What the thread works on. Its heads start at head, and only the first few of them may exist.
	b, token, head, lane, heads ptx.Value
	turning, hasSecond          ptx.Value
	units                       [2]ptx.Value
}

// Generate returns the kernel, whose parameter is RoPEParams.
func (s RoPESpec) Generate() *ptx.Kernel {
	g := &ropeKernel{RoPESpec: s}
	k := newKernel("rope", &g.RoPEParams)
	if g.k = k; s.Overlap {
		k.Target = "sm_90"
		k.Emit("griddepcontrol.launch_dependents")
	}
	g.place()
	var turns []ptx.Value
	if s.Tables == 0 {
		turns = g.frequencies()
	}
	if s.Overlap {
		k.Emit("griddepcontrol.wait")
	}

	// The loads go first, to be in flight while the positions are read and the angles found.
	loaded := make([][2][]ptx.Value, s.Heads)
	g.eachUnit(g.addresses(func(_ int, part *RoPEPart) (*kernels.Tensor, ptx.Value, ptx.Value) { return &part.Src, g.b, g.token }),
		func(head, unit int, at ptx.Address, exists ptx.Value) {
			loaded[head][unit] = unitRegisters(k, g.DType, g.Width)
			k.When(exists, func() { at.LoadInto(ptx.Global, loaded[head][unit]...) })
		})

	length, page, slot := k.Var(ptx.S32, 0), k.Var(ptx.S32, g.b), k.Var(ptx.S32, g.token)
	k.Uniform().If(g.Slots.Lengths.Present(k), func() {
		before, found, within := g.Slots.locate(g.b, g.token)
		length.Set(before)
		page.Set(found)
		slot.Set(within)
	})
	k.Divergent().If(g.turning, func() {
		sin, cos := g.angles(g.position(length), turns)
		for _, units := range loaded {
			g.turn(units, sin, cos)
		}
	})
	g.eachUnit(g.addresses(func(n int, part *RoPEPart) (*kernels.Tensor, ptx.Value, ptx.Value) {
		if n == 0 {
			return &part.Dst, g.b, g.token
		}
		return &part.Dst, page, slot
	}), func(head, unit int, at ptx.Address, exists ptx.Value) {
		k.When(exists, func() { at.Store(ptx.Global, loaded[head][unit]...) })
	})
	return k
}

// inPart emits body once for each part, of which a block runs its own.
func (g *ropeKernel) inPart(body func(n int, part *RoPEPart)) {
	var from func(n int)
	from = func(n int) {
		if part := &g.Parts[n]; n == len(g.Parts)-1 {
			body(n, part)
		} else {
			g.k.Uniform().IfElse(g.k.Block().Lt(g.k.Param(&part.EndBlock)), func() { body(n, part) }, func() { from(n + 1) })
		}
	}
	from(0)
}

// place finds the thread's work, or ends the thread.
func (g *ropeKernel) place() {
	k := g.k
	for _, v := range []*ptx.Value{&g.b, &g.token, &g.head, &g.lane, &g.heads, &g.units[0], &g.units[1]} {
		*v = k.Register(ptx.S32)
	}
	g.turning, g.hasSecond = k.Register(ptx.Pred), k.Register(ptx.Pred)
	g.inPart(func(n int, part *RoPEPart) {
		block := k.Block()
		if n > 0 {
			block = block.Sub(k.Param(&g.Parts[n-1].EndBlock))
		}
		index := block.MulAdd(Threads, k.Thread())
		k.ExitIf(index.As(ptx.U32).Ge(k.Param(&part.Threads)))
		row, lane := index.DivMod(&part.Lanes)
		rest, inner := row.DivMod(&part.Inner)
		b, outer := rest.DivMod(&part.Outer)
		headsInner := k.Param(&part.HeadsInner).Ne(0)
		g.b.Set(b)
		g.token.Set(headsInner.Select(outer, inner))
		g.head.Set(headsInner.Select(inner, outer).Mul(g.Heads))
		g.heads.Set(k.Param(&part.Heads).Sub(g.head))
		g.lane.Set(lane)

		turning := k.Param(&part.Turning)
		g.turning.Set(lane.Lt(turning))
		first := lane.Add(k.Param(&g.FirstLane))
		second := first.Add(k.Param(&g.AllLanes))
		if g.Interleaved && g.Width == 1 {
			first, second = first.Mul(2), first.MulAdd(2, 1)
		}
		copied := lane.Sub(turning).Add(k.Param(&part.Copied))
		g.units[0].Set(g.turning.Select(first, copied))
		g.units[1].Set(g.turning.Select(second, copied.Add(k.Param(&part.Lanes.Value).Sub(turning))))
		g.hasSecond.Set(g.units[1].Lt(k.Param(&part.Units)))
	})
}

// ropeAddresses is where a thread's units are in its first head, and the bytes to the next head.
type ropeAddresses struct {
	units [2]ptx.Value
	head  ptx.Value
}

func (g *ropeKernel) addresses(where func(n int, part *RoPEPart) (t *kernels.Tensor, first, row ptx.Value)) ropeAddresses {
	a := ropeAddresses{[2]ptx.Value(g.k.Registers(ptx.S64, 2)), g.k.Register(ptx.S64)}
	g.inPart(func(n int, part *RoPEPart) {
		t, first, row := where(n, part)
		start := t.RowAt(first, g.head, row)
		for i, unit := range g.units {
			a.units[i].Set(step(start, unit, &t.Column))
		}
		a.head.Set(g.k.Param(&t.Head))
	})
	return a
}

func (g *ropeKernel) eachUnit(a ropeAddresses, visit func(head, unit int, at ptx.Address, exists ptx.Value)) {
	for head := range g.Heads {
		exists := g.heads.Gt(head)
		visit(head, 0, a.head.MulAdd(head, a.units[0]).At(0), exists)
		visit(head, 1, a.head.MulAdd(head, a.units[1]).At(0), exists.And(g.hasSecond))
	}
}

// turn rotates a lane's two units in their registers.
func (g *ropeKernel) turn(units [2][]ptx.Value, sin, cos []ptx.Value) {
	x := append(widenUnit(g.DType, units[0]), widenUnit(g.DType, units[1])...)
	for pair := range g.Width {
		i, j := pair, pair+g.Width
		if g.Interleaved {
			i, j = 2*pair, 2*pair+1
		}
		x[i], x[j] = x[i].MulAdd(cos[pair], x[j].Mul(sin[pair]).Neg()), x[j].MulAdd(cos[pair], x[i].Mul(sin[pair]))
	}
	for unit, registers := range units {
		for i, rounded := range ptx.Round(g.DType, x[unit*g.Width:][:g.Width]...) {
			registers[i].Set(rounded)
		}
	}
}

func (g *ropeKernel) position(length ptx.Value) ptx.Value {
	k := g.k
	position := length.Add(g.token).To(ptx.S64).Add(k.Param(&g.Offset))
	k.Uniform().If(g.Positions.Present(k), func() {
		at := step(step(k.Param(&g.Positions.Address), g.b, &g.PositionsBatch), g.token, &g.Positions.Stride).At(0)
		k.Uniform().IfElse(k.Param(&g.Positions.Size).Eq(8),
			func() { at.LoadInto(ptx.Global, position) },
			func() { position.Set(at.Load(ptx.Global, ptx.S32).To(ptx.S64)) })
	})
	return position
}

func (g *ropeKernel) frequencies() (turns []ptx.Value) {
	offset := g.turning.Select(g.lane, 0).MulWide(8 * g.Width)
	at := g.k.Op(ptx.S64, "cvta.to.global.u64", g.k.ParamAddress(&g.Turns).Add(offset))
	return at.At(0).LoadVector(ptx.Global, ptx.S64, g.Width)
}

// angles finds the sine and cosine of each of the lane's pairs.
func (g *ropeKernel) angles(position ptx.Value, turns []ptx.Value) (sin, cos []ptx.Value) {
	k, t := g.k, ptx.Accumulator(g.DType)
	sinGain, cosGain := g.SinGain.Load(k, t), g.CosGain.Load(k, t)
	if g.Tables == 0 {
		for _, frequency := range turns {
			s, c := position.Mul(frequency).SinCos(sinGain, cosGain)
			sin, cos = append(sin, s), append(cos, c)
		}
		return sin, cos
	}
	outside := position.Lt(0).Or(position.Ge(k.Param(&g.TableRows)))
	kernels.Report(outside, &g.Slots.Fault, gpu.FaultPositions)
	k.ExitIf(outside)
	read := func(table *Table) (values []ptx.Value) {
		row := position.MulAdd(k.Param(&table.Row), k.Param(&table.Address))
		for run := range g.Width / g.run() {
			pair := k.Param(&g.AllLanes).MulAdd(run, g.lane).Mul(g.run())
			for _, value := range loadFloats(step(row, pair, &table.Column), g.Tables, g.run()) {
				values = append(values, value.To(t))
			}
		}
		return values
	}
	for _, s := range read(&g.Sin) {
		sin = append(sin, s.Mul(sinGain))
	}
	return sin, read(&g.Cos)
}
