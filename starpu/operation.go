package starpu

import (
	"cmp"
	"fmt"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

// paceBytes is how far, in tiles finished with, a rank may run ahead of another that must store what it sends.
const paceBytes = 32 << 20

// operation submits the tasks of one call. Every rank goes through all of them, and takes part in those that
// it runs or has a tile for. It keeps its first error, which all ranks meet at the same point, and then does nothing.
type operation struct {
	*Cluster
	temporaries []*Tensor
	err         error
}

// operate checks a call on every rank, then submits it. check returns the facts on which the ranks must agree.
func (c *Cluster) operate(name string, arguments []argument, check func() (facts any, err error), submit func(*operation)) error {
	return c.locked(func() error {
		facts := []any{name}
		err := checkArguments(arguments...)
		if err == nil {
			for _, a := range arguments {
				facts = append(facts, a.tensor)
			}
			var options any
			options, err = check()
			facts = append(facts, options)
		}
		if err = c.agree(err, facts...); err != nil {
			return err
		}
		c.wake()
		o := &operation{Cluster: c}
		submit(o)
		for _, a := range arguments {
			if t := a.tensor; t != nil {
				for index := range t.tiles {
					t.at(index).forget()
				}
				t.written = t.written || o.err == nil
			}
		}
		for _, t := range o.temporaries {
			t.free()
		}
		return o.err
	})
}

// kind is a kind of task. Each element type of it has a performance model.
type kind struct {
	name   string
	openCL bool
}

// use is a task's access to a tile.
type use struct {
	tile
	mode engine.Mode
}

func (t tile) read() use    { return use{t, engine.Read} }
func (t tile) written() use { return use{t, engine.Write} }
func (t tile) updated() use { return use{t, engine.Update} }

// task is work on some tiles, the first of which gives its element type. run gets a view of each, in order.
type task struct {
	kind
	rank  int
	flops float64
	uses  []use
	run   func(tiles []flashcore.Tensor) error
}

func (o *operation) submit(t task) {
	runs := t.rank == o.Rank()
	involved := runs
	for _, u := range t.uses {
		involved = involved || u.of != nil && u.owner() == o.Rank()
	}
	if o.err != nil || !involved {
		return
	}
	accesses := make([]engine.Access, 0, len(t.uses))
	for _, u := range t.uses {
		if u.of != nil {
			accesses = append(accesses, engine.Access{Data: u.data(), Mode: u.mode})
		}
	}
	var work engine.Work
	if runs {
		o.backlog.add()
		work = func(buffers []uintptr, queue uintptr) { o.execute(&t, buffers, queue) }
	}
	err := o.codelet(t.kind, t.uses[0].of.dtype).Insert(t.rank, accesses, t.flops, work)
	if o.fail(err); err != nil && runs {
		o.backlog.done()
	}
}

func (c *Cluster) codelet(k kind, dtype flashcore.DType) engine.Codelet {
	name := fmt.Sprintf("flashcore_%s_%v", k.name, dtype)
	codelet, known := c.codelets[name]
	if !known {
		where := engine.CPU
		if k.openCL && c.onlyOpenCL {
			where = engine.OpenCL
		} else if k.openCL && dtype != flashcore.Float64 { // which not every GPU has
			where |= engine.OpenCL
		}
		codelet = engine.NewCodelet(name, where)
		c.codelets[name] = codelet
	}
	return codelet
}

// forget frees the copies of a tile that ranks have received, once the tasks submitted so far have ended.
func (t tile) forget() {
	if t.of != nil && t.of.data[t.index] != (engine.Data{}) {
		t.data().Forget()
	}
}

// finishWith forgets tiles, and now and then has the ranks meet, which is also when a task's error stops them.
func (o *operation) finishWith(tiles ...tile) {
	for _, t := range tiles {
		if t.forget(); t.of != nil {
			o.unpaced += t.bytes()
		}
	}
	if o.unpaced >= paceBytes && o.err == nil {
		o.unpaced, o.err = 0, o.agree(o.taskError())
	}
}

// temporary has the tensor freed when the operation's tasks have ended.
func (o *operation) temporary(t *Tensor, err error) *Tensor {
	o.err = cmp.Or(o.err, err)
	o.temporaries = append(o.temporaries, t)
	return t
}

// share gives tasks a small tensor that every rank has whole, or nil for none.
func (o *operation) share(host flashcore.Tensor) *Tensor {
	if host.IsZero() || o.err != nil {
		return nil
	}
	t := o.temporary(o.single(host.DType(), host.Shape(), engine.EveryRank))
	if o.err == nil {
		o.err = t.load(host)
	}
	return t
}
