package tune_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/tune"
)

func run(ctx context.Context, options tune.Options) ([]tune.Result, error) {
	return tune.Run(ctx, flashcore.CPU, flashcore.Float32, options)
}

func TestRunStopsWithItsContextAndKeepsItsResults(t *testing.T) {
	if err := flashcore.UseTuningFile(filepath.Join(t.TempDir(), "tuning.json")); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	done := 0
	results, err := run(ctx, tune.Options{
		Problems: []tune.Problem{
			tune.RoPE{B: 1, H: 2, S: 9, D: 8}, tune.MatMul{M: 2, N: 8, K: 8, Packed: true},
			tune.Attention{B: 1, H: 2, Hkv: 1, Sq: 4, Sk: 4, D: 8, KVLengths: true, Backward: true}, tune.MatMul{M: 1, N: 1, K: 1},
		},
		Progress: func(tune.Result) {
			if done++; done == 3 {
				cancel()
			}
		},
	})
	if err != nil || len(results) != 3 {
		t.Fatalf("got %+v, %v", results, err)
	}
	for _, r := range results {
		if r.Tuned <= 0 || r.Tuned > r.Default || !r.Complete {
			t.Errorf("got %+v", r)
		}
	}
}

func TestRunRefusesWhatItCannotDo(t *testing.T) {
	_ = flashcore.UseTuningFile("")
	for problem, want := range map[tune.Problem]error{
		tune.MatMul{M: 1, N: 1, K: 1}:                   flashcore.ErrInvalid, // for want of a file
		(*tune.MatMul)(nil):                             flashcore.ErrInvalid,
		tune.MatMul{M: -1}:                              flashcore.ErrInvalid,
		tune.MatMul{M: 1 << 29, N: 1 << 29, K: 1 << 29}: flashcore.ErrOutOfMemory,
	} {
		if _, err := run(t.Context(), tune.Options{Problems: []tune.Problem{problem}}); !errors.Is(err, want) {
			t.Errorf("%+v: got %v; want %v", problem, err, want)
		}
	}
}
