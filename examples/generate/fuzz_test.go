package main

import (
	"os"
	"testing"

	"github.com/flashcore-go/flashcore/examples/internal/model"
	"github.com/flashcore-go/flashcore/examples/internal/tokenizer"
)

// Whatever a model's settings say, they are refused, or give a token of the model.
func FuzzSettings(f *testing.F) {
	flags := model.Flags{Model: string(saveTinyLlama(f)), Device: "cpu"}
	folder, loader, err := flags.Open()
	must(f, err, os.WriteFile(folder.Path("tokenizer.json"), []byte(`{"pre_tokenizer": {"type": "ByteLevel"}, "model": {"type": "BPE", "vocab": {"a": 1}, "merges": []}}`), 0o600))
	words, err := tokenizer.Open(folder.Path("tokenizer.json"))
	must(f, err)
	f.Add(tinyLlama, `{"eos_token_id": [1, 2]}`, `{"bos_token": {"content": "a"}, "chat_template": "{% for m in messages %}{{ bos_token + m['content'] }}{% endfor %}"}`)
	f.Add(tinyLlama[:len(tinyLlama)-1]+`, "head_dim": 16, "rms_norm_eps": 1e-5, "rope_scaling": {"type": "linear", "factor": 2}}`, `{"eos_token_id": 1}`, `{}`)
	f.Fuzz(func(t *testing.T, config, generation, tokenizerConfig string) {
		for name, text := range map[string]string{"config.json": config, "generation_config.json": generation, "tokenizer_config.json": tokenizerConfig} {
			must(t, os.WriteFile(folder.Path(name), []byte(text), 0o600))
		}
		prompt, _ := encodePrompt(folder, words, "a", false)
		c, err := loadConfig(folder)
		if loader.Err = nil; err != nil {
			return
		}
		d, err := loadDecoder(c, loader, 4)
		if err != nil {
			return
		}
		r, err := newRunner(d, loader.Device)
		must(t, err)
		if id, err := r.next(append(prompt, 2)...); err == nil && (id < 0 || id >= 40) {
			t.Errorf("the next token is %d", id)
		}
	})
}
