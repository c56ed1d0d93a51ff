package main

import (
	"cmp"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/examples/internal/model"
)

// config is a decoder's config.json.
type config struct {
	model.Config
	generation
	KVHeads  int     `json:"num_key_value_heads"`
	HeadSize int     `json:"head_dim"`
	Epsilon  float64 `json:"rms_norm_eps"`
	Tied     bool    `json:"tie_word_embeddings"`
	Windowed bool    `json:"use_sliding_window"`

	// Transformers 4 writes the first two, and Transformers 5 the third.
	Theta          float64                `json:"rope_theta"`
	Scaling        *flashcore.RoPEScaling `json:"rope_scaling"`
	Parameters     *flashcore.RoPEScaling `json:"rope_parameters"`
	RotaryShare    float64                `json:"partial_rotary_factor"`
	OriginalLength int                    `json:"original_max_position_embeddings"`

	rope flashcore.RoPEOptions
}

func loadConfig(folder model.Folder) (*config, error) {
	c := &config{Config: model.Config{Function: "silu"}, generation: generation{Penalty: 1}, Epsilon: 1e-6}
	if err := cmp.Or(folder.Decode("config.json", c), c.load(folder), c.Check("llama", "qwen2")); err != nil {
		return nil, err
	}
	c.KVHeads, c.HeadSize = cmp.Or(c.KVHeads, c.Heads), cmp.Or(c.HeadSize, max(c.Width/c.Heads, 1))

	scaling := cmp.Or(c.Scaling, c.Parameters, new(flashcore.RoPEScaling))
	scaling.Type, scaling.Theta = cmp.Or(scaling.Type, "default"), cmp.Or(scaling.Theta, c.Theta)
	scaling.OriginalLength = cmp.Or(c.OriginalLength, scaling.OriginalLength, c.Context)
	scaling.ContextLength, scaling.SequenceLength = c.Context, c.Context // no sequence is longer, so a dynamic scaling never changes
	c.rope.Scaling = scaling
	switch share := cmp.Or(scaling.PartialRotaryFactor, c.RotaryShare, 1); {
	case share != 1:
		return nil, model.Unsupported("partial_rotary_factor", share, "1")
	case scaling.Type == "longrope":
		return nil, model.Unsupported("rope_type", scaling.Type, "one whose angles do not change as the text grows")
	case c.Windowed:
		return nil, model.Unsupported("use_sliding_window", true, "false")
	}
	return c, nil
}
