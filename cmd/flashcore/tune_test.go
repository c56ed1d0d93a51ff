package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/flashcore-go/flashcore"
)

func TestTune(t *testing.T) {
	t.Cleanup(func() { _ = flashcore.UseTuningFile("") })
	path := filepath.Join(t.TempDir(), "tuning.json")
	flags := " --device cpu --time 300ms --file " + path
	wantText(t, succeed(t, "tune attention --shape 1,2,64,16 --causal"+flags), "gain", "float32 1,2,2,64,64,16 causal", path)
	wantText(t, succeed(t, "tune --device cpu --time 1ns --file "+path), "(not tuned)")
	refuse(t, "tune attention --shape 1,4,3,8,8,8"+flags, "k has 3 heads")

	must(t, os.WriteFile(path, []byte("notes"), 0o600))
	refuse(t, "tune rope"+flags, "is damaged")
	wantText(t, succeed(t, "devices"), "tuning: defaults, since the tuning file", "is damaged")
}
