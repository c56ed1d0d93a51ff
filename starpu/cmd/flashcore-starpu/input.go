package main

import (
	"fmt"
	"slices"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/starpu"
	"github.com/flashcore-go/flashcore/tensorfile"
)

// input reads this rank's part of a file.
type input struct {
	cluster *starpu.Cluster
	path    string
	tokens  int

	q, k, v *starpu.Tensor
	options starpu.AttentionOptions
	ignored []string
}

// open maps the file only while it is used, since the pages that a rank has read count as its memory until then.
func (in *input) open(use func(*tensorfile.File) error) error {
	file, err := tensorfile.Open(in.path)
	if err == nil {
		defer file.Close() // it is only read
	}
	if err = in.cluster.Agree(err); err != nil {
		return err
	}
	return use(file)
}

func (in *input) read() error {
	shapes := map[string][]int{}
	err := in.open(func(file *tensorfile.File) error { return in.cluster.Agree(in.survey(file, shapes)) })
	if err != nil {
		return err
	}
	queries, keys := in.cluster.AttentionLayouts(shapes["q"], shapes["k"], in.tokens)
	values := keys
	if len(shapes["v"]) != len(shapes["k"]) {
		values = starpu.Layout{} // Attention will name the fault
	}
	if in.q, err = in.load("q", queries); err == nil {
		in.k, err = in.load("k", keys)
	}
	if err == nil {
		in.v, err = in.load("v", values)
	}
	if mask, given := shapes["mask"]; given && err == nil {
		var layout starpu.Layout
		if len(mask) <= 4 && len(queries.Tile) == 4 && len(keys.Tile) == 4 {
			layout.Tile = append(in.q.Tile()[:3], in.k.Tile()[2])[4-len(mask):]
		}
		in.options.Mask, err = in.load("mask", layout)
	}
	return err
}

// survey copies the small tensors, and notes the shapes of those that are cut into tiles.
func (in *input) survey(file *tensorfile.File, shapes map[string][]int) error {
	o := &in.options
	small := map[string]*flashcore.Tensor{
		"alibi_slopes": &o.ALiBiSlopes, "sinks": &o.Sinks, "q_lengths": &o.QLengths, "kv_lengths": &o.KVLengths,
		"cumulative_q": &o.CumulativeQ, "cumulative_kv": &o.CumulativeKV,
	}
	tiled := []string{"q", "k", "v", "mask"}
	for _, name := range slices.Concat(tiled[:3], file.Names()) {
		option, isSmall := small[name]
		if name == "block_table" {
			return fmt.Errorf("%s has a block_table; keys and values that are not paged are needed", in.path)
		} else if !isSmall && !slices.Contains(tiled, name) {
			in.ignored = append(in.ignored, name)
			continue
		}
		t, err := file.Tensor(name)
		if shapes[name] = t.Shape(); err == nil && isSmall {
			*option, err = t.To(flashcore.CPU)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *input) load(name string, layout starpu.Layout) (t *starpu.Tensor, err error) {
	err = in.open(func(file *tensorfile.File) error {
		whole, err := file.Tensor(name)
		if err = in.cluster.Agree(err); err != nil {
			return err
		}
		if t, err = in.cluster.New(whole.DType(), whole.Shape(), layout); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return t.Load(whole)
	})
	return t, err
}
