package model

import (
	"fmt"
	"log"
	"os"

	"github.com/alecthomas/kong"

	"github.com/flashcore-go/flashcore"
)

// Main reads the command line into a struct, and runs it.
func Main(command interface{ Run() error }, description string) {
	log.SetFlags(0)
	log.SetPrefix(kong.Parse(command, kong.Description(description)).Model.Name + ": ")
	if err := command.Run(); err != nil {
		log.Fatal(err)
	}
}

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
