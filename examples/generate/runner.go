package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/cuda"
)

// runner feeds a decoder, and picks each next token.
type runner struct {
	*decoder
	cached int
	scores []float32
	// seen holds the ids so far, if repeats are penalised.
	seen map[int]bool
	// step runs an input in CPU memory, and returns the logits there.
	step func(input flashcore.Tensor) (flashcore.Tensor, error)
}

func newRunner(d *decoder, device flashcore.Device) (r *runner, err error) {
	r = &runner{decoder: d, scores: make([]float32, d.Vocabulary), seen: map[int]bool{}}
	r.step = func(input flashcore.Tensor) (flashcore.Tensor, error) { return d.logits, d.forward(input, nil) }
	if device != flashcore.CPU {
		r.step, err = captureStep(d, device)
	}
	return r, err
}

// captureStep records the step of one token, with its copies to and from the GPU, as one graph.
// Lengths are read from the input at each launch, so that graph serves every position.
func captureStep(d *decoder, device flashcore.Device) (func(flashcore.Tensor) (flashcore.Tensor, error), error) {
	stream, streamErr := cuda.NewStream(device)
	sent, sentErr := cuda.NewPinned(device, flashcore.Int32, 2+chunk)
	logits, logitsErr := cuda.NewPinned(device, d.logits.DType(), d.Vocabulary)
	received, err := device.New(flashcore.Int32, 2+chunk)
	if err = cmp.Or(streamErr, sentErr, logitsErr, err); err != nil {
		return nil, err
	}
	enqueue := func(length int) error {
		input := received.Slice(0, 0, length)
		return cmp.Or(stream.CopyAsync(input, sent.Tensor.Slice(0, 0, length)), d.forward(input, stream), stream.CopyAsync(logits.Tensor, d.logits))
	}
	const oneToken = 3
	graph, err := stream.Capture(func() error { return enqueue(oneToken) })
	return func(input flashcore.Tensor) (flashcore.Tensor, error) {
		err := flashcore.Copy(sent.Tensor.Slice(0, 0, input.Len()), input, flashcore.CopyOptions{})
		if input.Len() == oneToken {
			return logits.Tensor, cmp.Or(err, graph.Launch(stream), stream.Wait())
		}
		return logits.Tensor, cmp.Or(err, enqueue(input.Len()), stream.Wait())
	}, err
}

// next adds tokens to the sequence, and returns the likeliest to follow.
func (r *runner) next(ids ...int) (best int, err error) {
	var logits flashcore.Tensor
	for part := range slices.Chunk(ids, chunk) {
		input := []int32{int32(r.cached), int32(r.cached + len(part))}
		for _, id := range part {
			if input = append(input, int32(id)); r.Penalty != 1 {
				r.seen[id] = true
			}
		}
		if logits, err = r.step(flashcore.Wrap(input, len(input))); err != nil {
			return 0, err
		}
		r.cached += len(part)
	}
	err = flashcore.Copy(flashcore.Wrap(r.scores, len(r.scores)), logits, flashcore.CopyOptions{})
	r.penalise(r.scores, r.seen)
	top := r.scores[0]
	for id, score := range r.scores {
		if score > top {
			best, top = id, score
		} else if score != score {
			return 0, errors.New("the model's scores are NaN; sound weights, or a --dtype with more range, are needed")
		}
	}
	return best, err
}
