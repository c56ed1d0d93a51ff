package nvidia

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore/internal/dynlib"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/skip"
)

// installed lists files of the NVIDIA packages that come with the tests' PyTorch.
func installed(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob("../../../.tools/python/lib/*/site-packages/nvidia/*/" + pattern)
	if paths == nil {
		skip.Software(t, "NVIDIA's %s, which make python-install fetches", pattern)
	}
	return paths
}

func TestConstantsMatchTheHeaders(t *testing.T) {
	letters := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	values := map[string]string{}
	for _, name := range []string{"cudnn_graph.h", "cublasLt.h", "cublas_api.h", "library_types.h"} {
		header, err := os.ReadFile(installed(t, "include/"+name)[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(CU\w+)(?: +CUDNN_DEPRECATED_ENUM)? *= *(\d+),`).FindAllStringSubmatch(string(header), -1) {
			values[letters(match[1])] = match[2]
		}
	}
	file, err := parser.ParseFile(token.NewFileSet(), "constants.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range file.Decls[0].(*ast.GenDecl).Specs {
		constant := spec.(*ast.ValueSpec)
		if name, ours := constant.Names[0].Name, types.ExprString(constant.Values[0]); ours != values[letters(name)] {
			t.Errorf("%s is %s; the header has %q", name, ours, values[letters(name)])
		}
	}
}

// Without a GPU, cuDNN still checks each operation of a graph.
func TestCuDNNTakesTheOperations(t *testing.T) {
	libraries, err := loadFrom(func(name string) (dynlib.Library, error) { return dynlib.Open(installed(t, "lib/"+name)[0]) })
	if err != nil {
		t.Fatal(err)
	}
	queries, keys := [4]int64{2, 4, 70, 64}, [4]int64{2, 2, 90, 64}
	for n := range 4 {
		s := attentionShape{dtype: cudnnDataHalf, dims: [...][4]int64{queries, keys, keys, queries}, causal: n%2 == 1, lse: n/2 == 1}
		for i, dims := range s.dims {
			s.strides[i] = contiguous(dims)
		}
		pl := s.describe(libraries)
		if pl.err != nil {
			t.Errorf("%+v: %v", s, pl.err)
		}
		pl.destroy()
	}
}

func TestMissingLibrarySaysWhatToInstall(t *testing.T) {
	_, err := loadFrom(func(name string) (dynlib.Library, error) { return dynlib.Open(filepath.Join(t.TempDir(), name)) })
	if !errors.Is(err, fault.ErrUnavailable) || !strings.Contains(err.Error(), "pip install nvidia-cudnn") {
		t.Errorf("got %v", err)
	}
}
