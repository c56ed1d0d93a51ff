package main

import (
	"os"
	"testing"

	"github.com/flashcore-go/flashcore/examples/internal/model"
)

func FuzzRecipe(f *testing.F) {
	f.Add(`[{"type": "a.Pooling", "path": ""}, {"type": "a.Normalize"}]`, `{"pooling_mode_cls_token": true}`, `{"max_seq_length": 8, "model_max_length": 1e30}`)
	f.Add(`[{"type": "a.Pooling"}]`, `{"pooling_mode": ["max"]}`, `{"do_lower_case": true, "model_max_length": 5}`)
	f.Add(`[]`, `{}`, `{"max_seq_length": -1}`)
	folder := model.Folder(f.TempDir())
	f.Fuzz(func(t *testing.T, modules, pooling, settings string) {
		for name, text := range map[string]string{"modules.json": modules, "config.json": pooling, "sentence_bert_config.json": settings, "tokenizer_config.json": settings} {
			if err := os.WriteFile(folder.Path(name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if r, err := loadRecipe(folder, 16); err == nil && (r.Longest < 1 || r.Longest > 16 || !(r.pool([]float32{1, 2}, 1)[0] >= 1)) {
			t.Errorf("the recipe is %+v", r)
		}
	})
}
