package main

import (
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/examples/internal/model"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cuda"
	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/standin"
	"github.com/flashcore-go/flashcore/tensorfile"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

const tinyLlama = `{"model_type": "llama", "vocab_size": 40, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1,
	"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 16, "tie_word_embeddings": true}`

func saveTinyLlama(t testing.TB) model.Folder {
	folder, random := model.Folder(t.TempDir()), rand.New(rand.NewPCG(0, 0))
	file, err := tensorfile.NewOutput(folder.Path("model.safetensors"))
	must(t, err, os.WriteFile(folder.Path("config.json"), []byte(tinyLlama), 0o600))
	const attention, mlp = "layers.0.self_attn.", "layers.0.mlp."
	shapes := map[string][]int{
		"embed_tokens": {40, 32}, "norm": {32}, "layers.0.input_layernorm": {32}, "layers.0.post_attention_layernorm": {32},
		attention + "q_proj": {32, 32}, attention + "k_proj": {16, 32}, attention + "v_proj": {16, 32}, attention + "o_proj": {32, 32},
		mlp + "gate_proj": {48, 32}, mlp + "up_proj": {48, 32}, mlp + "down_proj": {32, 48},
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		weight, err := file.Add("model."+name+".weight", flashcore.Float32, shapes[name]...)
		values := make([]float32, weight.Len())
		for i := range values {
			values[i] = float32(random.NormFloat64() / 3)
		}
		must(t, err, flashcore.Copy(weight, flashcore.Wrap(values, shapes[name]...), flashcore.CopyOptions{}))
	}
	must(t, file.Save())
	return folder
}

// The tests in ../tests compare with Transformers, and on a GPU only if there is one. This one takes the emulator.
func TestGraphGivesTheScoresOfTheCPU(t *testing.T) {
	library := standin.New(standin.Hopper)
	backend.Register("cuda", cuda.Driver(func() (driver.Library, error) { return library, nil }))
	flags := model.Flags{Model: string(saveTinyLlama(t))}
	var runners [2]*runner
	for i, device := range []string{"cpu", "cuda"} {
		flags.Device = device
		folder, loader, err := flags.Open()
		must(t, err)
		c, err := loadConfig(folder)
		must(t, err)
		d, err := loadDecoder(c, loader, c.Context)
		must(t, err)
		runners[i], err = newRunner(d, loader.Device)
		must(t, err)
	}
	for _, ids := range [][]int{{3, 1, 4, 1, 5}, {9}, {26}, {5, 35}, {8}} {
		for _, r := range runners {
			_, err := r.next(ids...)
			must(t, err, library.Err())
		}
		for id, want := range runners[0].scores {
			if got := runners[1].scores[id]; want == 0 || math.Abs(float64(got-want)) > 1e-5 {
				t.Fatalf("after %v the score of %d is %v; the CPU has %v", ids, id, got, want)
			}
		}
	}
}
