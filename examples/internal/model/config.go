package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flashcore-go/flashcore"
)

// Config is the part of config.json that encoders and decoders share.
type Config struct {
	Type         string `json:"model_type"`
	Vocabulary   int    `json:"vocab_size"`
	Width        int    `json:"hidden_size"`
	InnerWidth   int    `json:"intermediate_size"`
	Layers       int    `json:"num_hidden_layers"`
	Heads        int    `json:"num_attention_heads"`
	Context      int    `json:"max_position_embeddings"`
	Function     string `json:"hidden_act"`
	Quantization any    `json:"quantization_config"`
}

// Activation is the one that the model names, or 0.
func (c *Config) Activation() flashcore.Activation {
	return map[string]flashcore.Activation{"gelu": flashcore.GELU, "silu": flashcore.SiLU, "swish": flashcore.SiLU}[c.Function]
}

// Check refuses a model that is of none of the given types, or that needs what FlashCore lacks.
func (c *Config) Check(types ...string) error {
	switch {
	case !slices.Contains(types, c.Type):
		return Unsupported("model_type", c.Type, strings.Join(types, " or "))
	case c.Activation() == 0:
		return Unsupported("hidden_act", c.Function, "gelu or silu")
	case c.Quantization != nil:
		return Unsupported("quantization_config", c.Quantization, "a model that is not quantised")
	}
	keys := []string{"vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "max_position_embeddings"}
	for i, size := range []int{c.Vocabulary, c.Width, c.InnerWidth, c.Layers, c.Heads, c.Context} {
		if size < 1 {
			return Unsupported(keys[i], size, "at least 1")
		}
	}
	return nil
}

// Unsupported is the error for a setting in a model's files.
func Unsupported(key string, value any, needed string) error {
	return fmt.Errorf("the model's %s is %v; %s is needed", key, value, needed)
}
