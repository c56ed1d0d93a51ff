package main

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/flashcore-go/flashcore/examples/internal/model"
)

// recipe is what Sentence Transformers does before and after the encoder.
type recipe struct {
	Longest   int  `json:"max_seq_length"`
	Lowercase bool `json:"do_lower_case"`
	Prompt    any  `json:"default_prompt_name"`
	Truncated any  `json:"truncate_dim"`

	pooling    string
	normalises bool
}

// loadRecipe gives a folder without Sentence Transformers' files that library's default, the mean.
func loadRecipe(folder model.Folder, context int) (*recipe, error) {
	r := &recipe{pooling: "mean"}
	var modules []struct{ Type, Path string }
	var tokenizer struct {
		Longest float64 `json:"model_max_length"` // 1e30 stands for none
	}
	err := cmp.Or(folder.Decode("modules.json", &modules), folder.Decode("sentence_bert_config.json", r),
		folder.Decode("config_sentence_transformers.json", r), folder.Decode("tokenizer_config.json", &tokenizer))
	switch {
	case err != nil:
		return nil, err
	case r.Prompt != nil:
		return nil, model.Unsupported("default_prompt_name", r.Prompt, "none")
	case r.Truncated != nil:
		return nil, model.Unsupported("truncate_dim", r.Truncated, "none")
	}
	if r.Longest = min(cmp.Or(r.Longest, int(min(tokenizer.Longest, float64(context))), context), context); r.Longest < 1 {
		return nil, model.Unsupported("max_seq_length or model_max_length", r.Longest, "at least 1")
	}
	for _, module := range modules {
		switch path.Ext(module.Type) {
		case ".Transformer":
		case ".Pooling":
			err = cmp.Or(err, r.loadPooling(folder, path.Join(module.Path, "config.json")))
		case ".Normalize":
			r.normalises = true
		default:
			return nil, model.Unsupported("module", module.Type, "Transformer, Pooling or Normalize")
		}
	}
	return r, err
}

// loadPooling reads the mode's name, or the flags that older releases write.
func (r *recipe) loadPooling(folder model.Folder, file string) error {
	var settings map[string]any
	if err := folder.Decode(file, &settings); err != nil {
		return err
	}
	var modes []string
	for key, value := range settings {
		if mode, isFlag := strings.CutPrefix(key, "pooling_mode_"); isFlag && value == true {
			modes = append(modes, strings.TrimSuffix(strings.TrimSuffix(mode, "_tokens"), "_token"))
		} else if key == "pooling_mode" {
			modes = append(modes, strings.Trim(fmt.Sprint(value), "[]"))
		}
	}
	if r.pooling = strings.Join(modes, " and "); r.pooling != "mean" && r.pooling != "cls" && r.pooling != "max" {
		return model.Unsupported("pooling mode in "+file, cmp.Or(r.pooling, "missing"), "one of mean, cls and max")
	}
	return nil
}

// pool turns the states of a text's tokens into its embedding.
func (r *recipe) pool(states []float32, width int) []float32 {
	embedding, scale := slices.Clone(states[:width]), 1.0
	for state := range slices.Chunk(states[width:], width) {
		switch r.pooling {
		case "mean":
			for i, x := range state {
				embedding[i] += x
			}
			scale = float64(width) / float64(len(states))
		case "max":
			for i, x := range state {
				embedding[i] = max(embedding[i], x)
			}
		}
	}
	if r.normalises {
		var squares float64
		for _, x := range embedding {
			squares += float64(x) * float64(x)
		}
		scale = 1 / max(math.Sqrt(squares), 1e-12)
	}
	for i := range embedding {
		embedding[i] *= float32(scale)
	}
	return embedding
}
