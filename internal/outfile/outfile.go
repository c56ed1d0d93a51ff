// Package outfile holds the rules that every writer of tensor files follows.
package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nlpodyssey/safetensors"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Types are the names that safetensors files give to element types.
var Types = map[tensor.DType]safetensors.DType{
	tensor.Float16: safetensors.F16, tensor.BFloat16: safetensors.BF16,
	tensor.Float32: safetensors.F32, tensor.Float64: safetensors.F64,
	tensor.Bool: safetensors.BOOL, tensor.Int32: safetensors.I32, tensor.Int64: safetensors.I64,
}

// Check refuses a path that is one of the inputs, and returns the file to replace, past any links, and its permissions.
// A file that exists keeps its own, and a new one is no more open than any input.
func Check(path string, inputs ...string) (target string, mode fs.FileMode, err error) {
	old, err := os.Stat(path)
	exists, mode := err == nil, 0o644
	for _, input := range inputs {
		info, err := os.Stat(input)
		if err != nil {
			return "", 0, err
		}
		if exists && os.SameFile(old, info) {
			return "", 0, fmt.Errorf("the output %s is the input %s; another file is needed", path, input)
		}
		mode &= info.Mode() | 0o600
	}
	if !exists {
		return path, mode, nil
	}
	target, err = filepath.EvalSymlinks(path)
	return target, old.Mode().Perm(), err
}
