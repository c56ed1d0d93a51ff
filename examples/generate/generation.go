package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/flashcore-go/flashcore/examples/internal/model"
)

// generation is what a model's files say about choosing tokens. Sampling aside, they are followed or refused.
type generation struct {
	Stops   stops   `json:"eos_token_id"`
	Penalty float64 `json:"repetition_penalty"`
}

// unfollowed are the other settings that would change the likeliest token.
var unfollowed = []string{
	"no_repeat_ngram_size", "bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias",
	"min_length", "min_new_tokens", "forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty",
}

func (g *generation) load(folder model.Folder) error {
	var settings map[string]any
	const file = "generation_config.json"
	if err := cmp.Or(folder.Decode(file, g), folder.Decode(file, &settings)); err != nil {
		return err
	}
	for _, key := range unfollowed {
		if !slices.Contains([]string{"<nil>", "0", "[]"}, fmt.Sprint(settings[key])) {
			return model.Unsupported(key, settings[key], "none")
		}
	}
	if !(g.Penalty > 0) {
		return model.Unsupported("repetition_penalty", g.Penalty, "a positive one")
	}
	return nil
}

// penalise makes the tokens that have been seen less likely.
func (g *generation) penalise(scores []float32, seen map[int]bool) {
	for id := range seen {
		if scores[id] < 0 {
			scores[id] *= float32(g.Penalty)
		} else {
			scores[id] /= float32(g.Penalty)
		}
	}
}

// stops is the tokens that end a reply. The files give one, or a list.
type stops []int

func (s *stops) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && string(text) != "null" {
		text = []byte("[" + string(text) + "]")
	}
	return json.Unmarshal(text, (*[]int)(s))
}
