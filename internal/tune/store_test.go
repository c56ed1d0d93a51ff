package tune

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTunersAtOnceLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "tuning.json")
	var tuners sync.WaitGroup
	for n := range 20 {
		tuners.Go(func() {
			if err := store(path, tuning.Entry{Device: fmt.Sprint(n / 2), Settings: tuning.Settings{"a": n}}); err != nil {
				t.Error(err)
			}
		})
	}
	tuners.Wait()
	if file, err := tuning.Read(path); err != nil || len(file.Entries) != 10 {
		t.Errorf("got %+v, %v; want one entry for each of 10 devices", file, err)
	}
}

// format1 is a file as the first format has it, less the device's name.
const format1 = `{"flashcore_tuning": 1, "entries": [{"device": %q, "kernels": 1, "settings": {"block_keys": 64},
 "class": {"operation": "attention", "type": "float32", "options": 0, "sizes": [2, 1, 32, 128, 16, 16, 0]},
 "problem": "float32 1,2,2,32,128,16", "gain": 1.1}]}`

func TestFiles(t *testing.T) {
	t.Cleanup(func() { _ = flashcore.UseTuningFile("") })
	good := fmt.Sprintf(format1, backend.TuningKey(cpu.Device))
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for name, c := range map[string]struct {
		text, says    string
		used, refused bool
	}{
		"good":          {text: good, says: "1 class", used: true},
		"from-notepad":  {text: "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"), says: "1 class", used: true},
		"wild-value":    {text: edit(": 64}", `: -7, "splits": 1000000000}`), says: "1 class"},
		"empty":         {says: "no results"},
		"stale":         {text: edit(`"kernels": 1`, `"kernels": 0`), says: "another version"},
		"other-machine": {text: edit(`"cpu `, `"cpu other `), says: "other devices"},
		"newer":         {text: `{"entries": 5, "flashcore_tuning": 2}`, says: "format 2", refused: true},
		"truncated":     {text: good[:90], says: "damaged", refused: true},
		"foreign":       {text: `{"hidden_size": 64}`, says: "not FlashCore's", refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tuning.json")
			must(t, os.WriteFile(path, []byte(c.text), 0o600))
			if err := flashcore.UseTuningFile(path); (err != nil) != c.refused || !strings.Contains(flashcore.CPU.Tuning(), c.says) {
				t.Errorf("got %v and %q; want %q", err, flashcore.CPU.Tuning(), c.says)
			}
			for keys, near := range map[int]bool{128: true, 140: true, 200: false} {
				call := workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 2, H: 1, Hkv: 1, Sq: 35, Sk: keys, D: 16}}.Draw(0)(flashcore.CPU, "")
				_, err := call.Check()
				kernel, _ := call.Describe()
				if err != nil || strings.Contains(kernel.Detail, "by 64 keys") != (near && c.used) {
					t.Errorf("%d keys run on %q: %v", keys, kernel.Detail, err)
				}
			}
			err := store(path, tuning.Entry{Device: "new", Settings: tuning.Settings{"a": 1}})
			if after, _ := os.ReadFile(path); (err != nil) != c.refused || c.refused && string(after) != c.text {
				t.Errorf("storing gave %v, and left %q", err, after)
			}
		})
	}
}
