package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/tensorfile"
)

type tensors = map[string]flashcore.Tensor

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// succeed runs a command line and returns what it printed, results first.
func succeed(t *testing.T, line string) string {
	t.Helper()
	var out, errs strings.Builder
	if status := run(strings.Fields(line), console{&out, &errs}); status != 0 {
		t.Fatalf("%s: status %d: %s%s", line, status, &out, &errs)
	}
	return out.String() + errs.String()
}

// refuse expects a failure, with one line that holds text and nothing else.
func refuse(t *testing.T, line, text string) {
	t.Helper()
	var out, errs strings.Builder
	status := run(strings.Fields(line), console{&out, &errs})
	if status == 0 || out.Len() > 0 || strings.Count(errs.String(), "\n") != 1 || !strings.Contains(errs.String(), text) {
		t.Errorf("%s: status %d, output %q, errors %q; want one line with %q", line, status, &out, &errs, text)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func save(t *testing.T, path string, contents tensors) {
	t.Helper()
	output, err := tensorfile.NewOutput(path)
	must(t, err)
	for name, x := range contents {
		stored, err := output.Add(name, x.DType(), x.Shape()...)
		must(t, err)
		must(t, flashcore.Copy(stored, x, flashcore.CopyOptions{}))
	}
	must(t, output.Save())
}

func read(t *testing.T, path, name string) []float64 {
	t.Helper()
	file, err := tensorfile.Open(path)
	must(t, err)
	defer file.Close()
	x, err := file.Tensor(name)
	must(t, err)
	values, err := flashcore.Read[float64](x)
	must(t, err)
	return values
}

// scratch moves to an empty folder that holds the captured input as "real".
func scratch(t *testing.T) (testdata string) {
	testdata, err := filepath.Abs("../../testdata")
	must(t, err)
	captured, err := os.ReadFile(filepath.Join(testdata, "smollm2.safetensors"))
	must(t, err)
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("real", captured, 0o600))
	return testdata
}

func TestWrongCommandLines(t *testing.T) {
	for line, text := range map[string]string{
		"":                                 "expected one of",
		"attention in":                     "--output",
		"attention in -o out --window 5":   "LEFT,RIGHT is needed",
		"attention in -o out --window -1,": "LEFT,RIGHT is needed",
		"attention in -o out --scale x":    "--scale",
		"attention in -o out --device tpu": `device is "tpu"`,
		"check --device cuda:99":           "",
		"check --device cpu --kernel x":    `kernel is "x"`,
		"bench tanh":                       "tanh",
		"bench --dtype f8":                 "f16, bf16, f32 or f64",
		"bench --shape 1,2,3":              "B,H,S,D or B,H,Hkv,Sq,Sk,D",
		"bench --shape 1,0,3,4":            "a number from 1",
		"bench --shape 1,4,3,8,8,8":        "k has 3 heads",
		"bench --shape 1,1,8,2000":         "head size of q is 2000",
		"bench --shape 9999,9999,9999,64":  "a smaller one is needed",
		"bench --shortest 513":             "--shortest is 513",
	} {
		refuse(t, line, text)
	}
}

func TestDevices(t *testing.T) {
	wantText(t, succeed(t, "devices"), "cpu: ", "kernels: ", "baselines: scalar, unfused", "cuda")
}

func TestCheck(t *testing.T) {
	got := succeed(t, "check --device cpu")
	wantText(t, got, "relative", "largest", "mean", "3 seeds", "all passed")
	if shapes := strings.Count(got, " float16 "); shapes < 5 {
		t.Errorf("%d shapes were checked in float16:\n%s", shapes, got)
	}
}
