package problem

import (
	"math"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Gather sets each row of Out to the row of Table that its index names.
// After Check, Out and Indices are Rows, and a row of Indices is one element.
type Gather struct {
	Call

	Out, Indices tensor.View
	Table        tensor.View // [count, D]; its type is that of Out, or both are floating
}

// Arguments lists the tensors.
func (p *Gather) Arguments() [3]Argument {
	return [...]Argument{{"table", &p.Table, 0}, {"indices", &p.Indices, 0}, {"out", &p.Out, Output}}
}

// Index reads the index of a row, from CPU memory.
func (p *Gather) Index(row int) int {
	return int(tensor.LoadInt(p.Indices.DType, unsafe.Add(p.Indices.At(), RowOffset(&p.Indices, row))))
}

// Check checks the arguments, and the indices too if they are in CPU memory.
func (p *Gather) Check() error {
	arguments := p.Arguments()
	if err := p.CheckMemory(arguments[:]); err != nil {
		return err
	}
	var c checker
	c.integer("indices", &p.Indices)
	if !p.Out.DType.IsFloat() || !p.Table.DType.IsFloat() {
		c.sameType("out", &p.Out, "table", &p.Table)
	}
	c.rank("table", &p.Table, 2, "[count, D]")
	count := p.Table.Shape[0]
	c.within("the number of rows in table", count, 0, math.MaxInt32)
	rank := int(p.Indices.Rank)
	if c.within("the number of axes of indices", rank, 0, tensor.MaxRank-1); c.err != nil {
		return c.err
	}
	shape := p.Indices.Shape
	shape[rank] = p.Table.Shape[1]
	if c.shape("out", &p.Out, "[the shape of indices, D]", shape[:rank+1]...); c.err != nil {
		return c.err
	}
	p.Indices.Repeat(rank, 1)
	asRows(&p.Out, &p.Indices)
	for row := 0; p.Indices.Buffer.Host != nil && row < p.Indices.Len() && c.err == nil; row++ {
		if index := p.Index(row); index < 0 || index >= count {
			c.invalid("entry %d of indices is %d; the number of one of the %d rows of table is needed", row, index, count)
		}
	}
	return c.err
}
