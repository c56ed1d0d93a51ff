package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/examples/internal/model"
)

// encoder is BERT.
type encoder struct {
	model.Config
	TokenTypes int     `json:"type_vocab_size"`
	Epsilon    float64 `json:"layer_norm_eps"`
	Positions  string  `json:"position_embedding_type"`
	Causal     bool    `json:"is_decoder"`

	device        flashcore.Device
	words, places flashcore.Tensor
	firstNorm     flashcore.NormOptions
	layers        []layer
}

type layer struct {
	qkv, out, up, down       model.Linear
	attentionNorm, innerNorm flashcore.NormOptions
}

// batch is texts packed end to end. Text i has the tokens from starts[i] to starts[i+1]-1.
type batch struct{ ids, places, starts []int32 }

func (b *batch) add(ids []int) {
	for place, id := range ids {
		b.ids, b.places = append(b.ids, int32(id)), append(b.places, int32(place))
	}
	b.starts = append(b.starts, int32(len(b.ids)))
}

func newBatch() *batch { return &batch{starts: []int32{0}} }

func loadEncoder(folder model.Folder, l *model.Loader) (*encoder, error) {
	e := &encoder{Config: model.Config{Function: "gelu"}, TokenTypes: 2, Epsilon: 1e-12, Positions: "absolute", device: l.Device}
	switch err := cmp.Or(folder.Decode("config.json", e), e.Check("bert")); {
	case err != nil:
		return nil, err
	case e.Positions != "absolute":
		return nil, model.Unsupported("position_embedding_type", e.Positions, "absolute")
	case e.Causal:
		return nil, model.Unsupported("is_decoder", true, "an encoder")
	case e.Width%e.Heads != 0:
		return nil, model.Unsupported("num_attention_heads", e.Heads, "a divisor of hidden_size")
	}
	norm := func(name string) flashcore.NormOptions {
		weight, bias := l.Vector(name+".LayerNorm.weight", e.Width), l.Vector(name+".LayerNorm.bias", e.Width)
		return flashcore.NormOptions{Weight: weight, Bias: bias, Epsilon: flashcore.Some(e.Epsilon)}
	}
	e.words, e.firstNorm = l.Table("embeddings.word_embeddings.weight", e.Vocabulary, e.Width), norm("embeddings")
	for i := 0; i < e.Layers && l.Err == nil; i++ {
		name := fmt.Sprintf("encoder.layer.%d.", i)
		part := func(suffix string, outputs int) model.Part { return model.Part{Name: name + suffix, Outputs: outputs} }
		e.layers = append(e.layers, layer{
			qkv:  l.Linear(e.Width, part("attention.self.query", e.Width), part("attention.self.key", e.Width), part("attention.self.value", e.Width)),
			out:  l.Linear(e.Width, part("attention.output.dense", e.Width)),
			up:   l.Linear(e.Width, part("intermediate.dense", e.InnerWidth)),
			down: l.Linear(e.InnerWidth, part("output.dense", e.Width)),

			attentionNorm: norm(name + "attention.output"), innerNorm: norm(name + "output"),
		})
	}
	return e, e.loadPlaces(l)
}

// loadPlaces adds the embedding of token type 0, which every token has, to that of each position.
func (e *encoder) loadPlaces(l *model.Loader) error {
	places, placesErr := flashcore.Read[float32](l.Stored("embeddings.position_embeddings.weight", e.Context, e.Width))
	types, typesErr := flashcore.Read[float32](l.Stored("embeddings.token_type_embeddings.weight", e.TokenTypes, e.Width).Select(0, 0))
	err := cmp.Or(l.Err, placesErr, typesErr)
	if err == nil {
		for i := range places {
			places[i] += types[i%e.Width]
		}
		e.places, err = flashcore.Wrap(places, e.Context, e.Width).To(e.device)
	}
	return err
}

// room is the memory that one batch at a time works in.
type room struct{ x, qkv, attended, inner flashcore.Tensor }

func (e *encoder) fit(r *room, tokens int) (err error) {
	widths := map[*flashcore.Tensor]int{&r.x: e.Width, &r.qkv: 3 * e.Width, &r.attended: e.Width, &r.inner: e.InnerWidth}
	for t, width := range widths {
		if t.Dim(0) < tokens && err == nil {
			*t, err = e.device.New(e.firstNorm.Weight.DType(), tokens, width)
		}
	}
	return err
}

// encode returns the last layer's state of each token.
func (e *encoder) encode(b *batch, r *room) (states []float32, err error) {
	n := len(b.ids)
	integers, err := flashcore.Wrap(slices.Concat(b.ids, b.places, b.starts), 2*n+len(b.starts)).To(e.device)
	if err = cmp.Or(err, e.fit(r, n)); err != nil {
		return nil, err
	}
	defer integers.Close()
	ids, places, starts := integers.Slice(0, 0, n), integers.Slice(0, n, 2*n), integers.Slice(0, 2*n, integers.Len())
	x, qkv, attended, inner := r.x.Slice(0, 0, n), r.qkv.Slice(0, 0, n), r.attended.Slice(0, 0, n), r.inner.Slice(0, 0, n)
	heads := qkv.Reshape(n, 3, e.Heads, e.Width/e.Heads)
	q, k, v := heads.Select(1, 0), heads.Select(1, 1), heads.Select(1, 2)

	withPlaces := e.firstNorm
	withPlaces.Residual = attended
	err = cmp.Or(
		flashcore.Gather(x, e.words, ids, flashcore.GatherOptions{}),
		flashcore.Gather(attended, e.places, places, flashcore.GatherOptions{}),
		flashcore.LayerNorm(x, x, withPlaces))
	for i := range e.layers {
		l := &e.layers[i]
		err = cmp.Or(err,
			l.qkv.Apply(qkv, x, flashcore.MatMulOptions{}),
			flashcore.Attention(attended.Reshape(q.Shape()...), q, k, v, flashcore.AttentionOptions{CumulativeQ: starts, CumulativeKV: starts}),
			l.out.Apply(x, attended, flashcore.MatMulOptions{Beta: 1}),
			flashcore.LayerNorm(x, x, l.attentionNorm),
			l.up.Apply(inner, x, flashcore.MatMulOptions{Activation: e.Activation()}),
			l.down.Apply(x, inner, flashcore.MatMulOptions{Beta: 1}),
			flashcore.LayerNorm(x, x, l.innerNorm))
	}
	if err != nil {
		return nil, err
	}
	return flashcore.Read[float32](x)
}
