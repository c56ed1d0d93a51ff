package main

import (
	"cmp"
	"fmt"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/examples/internal/model"
)

// chunk is the most tokens of a prompt that pass through the layers together.
const chunk = 256

// decoder is Llama, with the cache of one sequence.
type decoder struct {
	*config

	embeddings, lastNorm flashcore.Tensor
	layers               []layer
	head                 model.Linear
	// Room for a chunk, and for the scores of the next token.
	x, normed, qkv, attended, inner, logits flashcore.Tensor
}

type layer struct {
	qkv, out, gateAndUp, down              model.Linear
	attentionNorm, innerNorm, keys, values flashcore.Tensor
}

// loadDecoder makes a cache for so many tokens.
func loadDecoder(c *config, l *model.Loader, capacity int) (*decoder, error) {
	d := &decoder{config: c, embeddings: l.Table("model.embed_tokens.weight", c.Vocabulary, c.Width), lastNorm: l.Vector("model.norm.weight", c.Width)}
	queries, keys := c.Heads*c.HeadSize, c.KVHeads*c.HeadSize
	for i := 0; i < c.Layers && l.Err == nil; i++ {
		name := fmt.Sprintf("model.layers.%d.", i)
		part := func(suffix string, outputs int) model.Part { return model.Part{Name: name + suffix, Outputs: outputs} }
		d.layers = append(d.layers, layer{
			qkv:       l.Linear(c.Width, part("self_attn.q_proj", queries), part("self_attn.k_proj", keys), part("self_attn.v_proj", keys)),
			out:       l.Linear(queries, part("self_attn.o_proj", c.Width)),
			gateAndUp: l.Linear(c.Width, part("mlp.gate_proj", c.InnerWidth), part("mlp.up_proj", c.InnerWidth)),
			down:      l.Linear(c.InnerWidth, part("mlp.down_proj", c.Width)),

			attentionNorm: l.Vector(name+"input_layernorm.weight", c.Width), innerNorm: l.Vector(name+"post_attention_layernorm.weight", c.Width),
			keys: l.New(1, c.KVHeads, capacity, c.HeadSize), values: l.New(1, c.KVHeads, capacity, c.HeadSize),
		})
	}
	head := model.Part{Name: "lm_head", Outputs: c.Vocabulary}
	if c.Tied && !l.Has("lm_head.weight") {
		head.Name = "model.embed_tokens"
	}
	d.head = l.Linear(c.Width, head)
	d.x, d.normed, d.qkv, d.attended = l.New(chunk, c.Width), l.New(chunk, c.Width), l.New(chunk, queries+2*keys), l.New(chunk, queries)
	d.inner, d.logits = l.New(chunk, 2*c.InnerWidth), l.New(c.Vocabulary)
	return d, l.Err
}

// forward queues some more tokens, and leaves the scores of the next one in logits.
// The input holds the length of the cache before them, its length with them, and their ids.
func (d *decoder) forward(input flashcore.Tensor, stream flashcore.Stream) error {
	n := input.Len() - 2
	before, after, ids := input.Slice(0, 0, 1), input.Slice(0, 1, 2), input.Slice(0, 2, n+2)
	x, normed, qkv, attended, inner := d.x.Slice(0, 0, n), d.normed.Slice(0, 0, n), d.qkv.Slice(0, 0, n), d.attended.Slice(0, 0, n), d.inner.Slice(0, 0, n)
	byHead := func(t flashcore.Tensor, first, count int) flashcore.Tensor {
		return t.Reshape(1, n, t.Dim(1)/d.HeadSize, d.HeadSize).Slice(2, first, first+count).Transpose(1, 2)
	}
	q, k, v := byHead(qkv, 0, d.Heads), byHead(qkv, d.Heads, d.KVHeads), byHead(qkv, d.Heads+d.KVHeads, d.KVHeads)
	out, gate, up := byHead(attended, 0, d.Heads), inner.Slice(1, 0, d.InnerWidth), inner.Slice(1, d.InnerWidth, 2*d.InnerWidth)
	norm := func(out, x, weight flashcore.Tensor) error {
		return flashcore.RMSNorm(out, x, flashcore.NormOptions{Weight: weight, Epsilon: flashcore.Some(d.Epsilon), Stream: stream})
	}
	plain, added := flashcore.MatMulOptions{Stream: stream}, flashcore.MatMulOptions{Beta: 1, Stream: stream}
	activation := d.Activation()

	err := flashcore.Gather(x, d.embeddings, ids, flashcore.GatherOptions{Stream: stream})
	for i := range d.layers {
		l := &d.layers[i]
		err = cmp.Or(err,
			norm(normed, x, l.attentionNorm),
			l.qkv.Apply(qkv, normed, plain),
			flashcore.AppendKV(l.keys, l.values, k, v, before, flashcore.AppendOptions{RoPE: &d.rope, Q: q, QOut: q, Stream: stream}),
			flashcore.Attention(out, q, l.keys, l.values, flashcore.AttentionOptions{Causal: true, KVLengths: after, Stream: stream}),
			l.out.Apply(x, attended, added),
			norm(normed, x, l.innerNorm),
			l.gateAndUp.Apply(inner, normed, plain),
			flashcore.Activate(gate, gate, activation, flashcore.ActivateOptions{Gate: up, Stream: stream}),
			l.down.Apply(x, gate, added))
	}
	last := normed.Select(0, 0)
	return cmp.Or(err, norm(last, x.Select(0, n-1), d.lastNorm), d.head.Apply(d.logits, last, plain))
}
