// Package model reads a Hugging Face model's folder, and puts its weights on a device.
package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gomlx/go-huggingface/hub"

	"github.com/flashcore-go/flashcore"
)

// Flags are those that both programs take.
type Flags struct {
	Model  string `arg:"" help:"The model's folder, or with --fetch its name on Hugging Face."`
	Fetch  bool   `help:"Download the model, unless it is in Hugging Face's cache."`
	Device string `default:"cpu" help:"cpu or cuda[:N]."`
	DType  string `name:"dtype" default:"stored" enum:"stored,float32,bfloat16,float16" help:"The type of the weights: ${enum}."`
}

// Open finds the folder, and maps its weights.
func (f *Flags) Open() (Folder, *Loader, error) {
	device, err := flashcore.Open(f.Device)
	if err != nil {
		return "", nil, err
	}
	folder := Folder(f.Model)
	if f.Fetch {
		if folder, err = fetch(f.Model); err != nil {
			return "", nil, fmt.Errorf("fetching %s: %w", f.Model, err)
		}
	}
	if _, err := os.Stat(folder.Path("config.json")); err != nil {
		return "", nil, fmt.Errorf("the model is %q, which has no config.json; a model's folder, or --fetch and its name, is needed", f.Model)
	}
	types := map[string]flashcore.DType{"float32": flashcore.Float32, "bfloat16": flashcore.BFloat16, "float16": flashcore.Float16}
	loader, err := NewLoader(folder, device, types[f.DType])
	return folder, loader, err
}

// wanted leaves out the copies of a model in other formats.
var wanted = regexp.MustCompile(`^(model(-\d+-of-\d+)?\.safetensors|[^/]+\.(json|jinja)|\d+_\w+/config\.json)$`)

func fetch(name string) (Folder, error) {
	repository := hub.New(name).WithAuth(os.Getenv("HF_TOKEN"))
	repository.Verbosity = 0 // it would print among the results
	files := []string{}
	for file, err := range repository.IterFileNames() {
		if err != nil {
			return "", err
		}
		if wanted.MatchString(file) {
			files = append(files, file)
		}
	}
	log.Printf("fetching %s", name)
	if _, err := repository.DownloadFiles(files...); err != nil {
		return "", err
	}
	config, err := repository.DownloadFile("config.json")
	if err == nil {
		log.Printf("its folder is %s", filepath.Dir(config))
	}
	return Folder(filepath.Dir(config)), err
}

// Folder is the path of a model.
type Folder string

// Path is that of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Decode reads a JSON file over the defaults in a value. A file that is missing leaves them alone.
func (f Folder) Decode(name string, value any) error {
	text, err := os.ReadFile(f.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w", f.Path(name), err)
	}
	return nil
}
