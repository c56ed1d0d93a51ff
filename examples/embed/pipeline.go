package main

import (
	"cmp"
	"encoding/json"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

// pipeline packs texts into batches, encodes a few at once, and writes their embeddings in order.
// A thread with a batch of its own keeps it in its cache, and waits for no other.
type pipeline struct {
	*encoder
	*recipe
	tokens int
	out    *json.Encoder

	pending *batch
	rooms   chan *room
	// written waits until the batches so far are, and returns their first error.
	written func() error
	failed  atomic.Bool
}

func newPipeline(e *encoder, r *recipe, tokens int, out io.Writer) *pipeline {
	p := &pipeline{encoder: e, recipe: r, tokens: tokens, out: json.NewEncoder(out), pending: newBatch(), written: func() error { return nil }}
	p.rooms = make(chan *room, min(runtime.GOMAXPROCS(0), 8))
	for range cap(p.rooms) {
		p.rooms <- new(room)
	}
	return p
}

func (p *pipeline) add(ids []int) error {
	if p.failed.Load() {
		return p.written()
	}
	if len(p.pending.ids)+len(ids) > p.tokens {
		p.start()
	}
	p.pending.add(ids)
	return nil
}

func (p *pipeline) finish() error {
	p.start()
	return p.written()
}

func (p *pipeline) start() {
	b, earlier := p.pending, p.written
	if p.pending = newBatch(); len(b.ids) == 0 {
		return
	}
	room, done := <-p.rooms, make(chan error, 1)
	p.written = sync.OnceValue(func() error { return <-done })
	go func() {
		states, err := p.encode(b, room)
		if err = cmp.Or(earlier(), err); err == nil {
			err = p.write(b, states)
		}
		if err != nil {
			p.failed.Store(true)
		}
		done <- err
		p.rooms <- room
	}()
}

func (p *pipeline) write(b *batch, states []float32) (err error) {
	for i := 1; i < len(b.starts) && err == nil; i++ {
		first, end := int(b.starts[i-1]), int(b.starts[i])
		err = p.out.Encode(map[string]any{"ids": b.ids[first:end], "embedding": p.pool(states[first*p.Width:end*p.Width], p.Width)})
	}
	return err
}
