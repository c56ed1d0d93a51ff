package cpu

import (
	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
)

type gatherer struct {
	patching
	*problem.Gather
	family *micro.Family
}

var gatherers recycler[gatherer]

func (d *device) Gather(p *problem.Gather) error {
	family, _, err := d.family(&p.Call)
	if err != nil {
		return err
	}
	g := gatherers.get()
	defer gatherers.put(g)
	g.Gather, g.family = p, family
	g.cut(family, &p.Out, patchElements)
	err = g.job.Run(p.Context, g, g.tasks, passCost(&p.Out, 2))
	g.Gather = nil
	return err
}

func (g *gatherer) Do(task int, scratch *pool.Scratch) {
	p := g.patch(task, scratch)
	out, size := p.of(&g.Out), g.Table.DType.Size()
	for i := range p.rows {
		row := matrix{g.Table.At(g.Index(p.row+i), p.column), 0, g.Table.Strides[1] * size, g.Table.DType}
		convert(g.family, out.from(i, 0), row, 1, p.columns)
	}
}
