package main

import (
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/ardanlabs/jinja"

	"github.com/flashcore-go/flashcore/examples/internal/model"
	"github.com/flashcore-go/flashcore/examples/internal/tokenizer"
)

// encodePrompt makes the text a user's message if the model has a chat template, unless it is to stay raw.
func encodePrompt(folder model.Folder, t *tokenizer.Tokenizer, text string, raw bool) ([]int, error) {
	var settings map[string]any
	if err := folder.Decode("tokenizer_config.json", &settings); err != nil {
		return nil, err
	}
	template := settings["chat_template"]
	if file, err := os.ReadFile(folder.Path("chat_template.jinja")); err == nil {
		template = string(file)
	}
	if raw || template == nil {
		if !raw {
			log.Print("the model's folder has no chat template, so the prompt is continued as it is")
		}
		ids, err := t.Encode(text)
		return slices.Concat(t.Prefix, ids, t.Suffix), err
	}
	source, isOne := template.(string)
	if !isOne {
		return nil, model.Unsupported("chat_template", "a list", "one template, or --raw,")
	}
	variables := map[string]any{"messages": []any{map[string]any{"role": "user", "content": text}}, "add_generation_prompt": true}
	for _, name := range []string{"bos_token", "eos_token", "pad_token", "unk_token"} {
		described, _ := settings[name].(map[string]any)
		if described != nil {
			variables[name] = described["content"]
		} else if settings[name] != nil {
			variables[name] = settings[name]
		}
	}
	compiled, err := jinja.Compile(source)
	if err == nil {
		text, err = compiled.Render(variables)
	}
	if err != nil {
		return nil, fmt.Errorf("the model's chat template, which --raw leaves out: %w", err)
	}
	return t.Encode(text)
}
