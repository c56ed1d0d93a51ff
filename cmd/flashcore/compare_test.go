package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestBenchCompares(t *testing.T) {
	const line = "bench matmul --device cpu --time 1ms --shape 8,8,8"
	var earlier report
	must(t, json.Unmarshal([]byte(succeed(t, line+" --json")), &earlier))
	path := filepath.Join(t.TempDir(), "earlier.json")
	store := func(seconds float64) string {
		earlier.Results[0].Call = &timing{P50: seconds, P90: seconds}
		text, err := json.Marshal(earlier)
		must(t, err)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(append(text, text...))
		must(t, err)
		must(t, os.WriteFile(path, wide, 0o600))
		return line + " --compare " + path
	}

	earlier.Hardware = "an abacus"
	wantText(t, succeed(t, store(1000)), "× the speed of the earlier", "an abacus")
	var out strings.Builder
	if status := run(strings.Fields(store(1e-12)), console{&out, &out}); status != 1 {
		t.Errorf("a regression gave status %d", status)
	}
	wantText(t, out.String(), "SLOWER", "1 of 1 results are over 10% slower")

	earlier.Results[0].Problem = "another"
	run(strings.Fields(store(1)), console{&out, &out})
	wantText(t, out.String(), "has none of these problems")
	refuse(t, line+" --compare compare.go", "other text")
	refuse(t, line+" --tolerance -1", "--tolerance is -1")
}

func FuzzEarlierReports(f *testing.F) {
	f.Add([]byte(`{"device": "cpu", "units": 2, "results": [{"problem": "p", "kernel": "k", "kernel_time": null, "call_and_wait": {"p50_s": 1, "p90_s": 2}}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		c := comparison{earlier: map[measured]earlierResult{}}
		if c.read(strings.NewReader(string(text))) != nil {
			return
		}
		for key := range c.earlier {
			r := result{Problem: key.problem, Kernel: key.kernel, Call: &timing{P50: 1}}
			if c.judge(&report{Device: key.device}, &r); r.Change == nil || !(r.Change.Speed > 0) {
				t.Errorf("%+v changed by %+v", key, r.Change)
			}
		}
	})
}
