package tuning

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const (
	// Format is the version of the file's layout.
	Format = 1
	// Kernels is raised when kernels or knobs change so much that old settings no longer pay.
	Kernels = 1

	mostBytes = 16 << 20
)

// File is the tuning file.
type File struct {
	Format  int     `json:"flashcore_tuning"`
	Entries []Entry `json:"entries"`
}

// Entry is the result for one class on one device.
type Entry struct {
	Device   string   `json:"device"`
	Kernels  int      `json:"kernels"`
	Class    Class    `json:"class"`
	Settings Settings `json:"settings"`
	// Problem is the one that was timed, and Gain how many times faster it became.
	Problem string  `json:"problem"`
	Gain    float64 `json:"gain"`
}

// Read returns an empty File if there is none at the path.
func Read(path string) (File, error) {
	file, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{Format: Format}, nil
	}
	if err != nil {
		return File{}, fmt.Errorf("the tuning file %q %w", path, err)
	}
	return file, nil
}

func read(path string) (file File, err error) {
	info, err := os.Stat(path)
	var text []byte
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		return file, errors.New("is not a regular file")
	case info.Size() > mostBytes:
		return file, fmt.Errorf("has %d bytes, and at most %d are read", info.Size(), mostBytes)
	default:
		text, err = os.ReadFile(path)
	}
	if err != nil {
		return file, fmt.Errorf("cannot be read: %w", err)
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) == 0 {
		return file, fs.ErrNotExist // as mktemp leaves it
	}
	switch err = json.Unmarshal(text, &file); {
	case file.Format > Format:
		return file, fmt.Errorf("has format %d, and this release reads format %d", file.Format, Format)
	case err != nil:
		return file, fmt.Errorf("is damaged: %w", err)
	case file.Format != Format:
		return file, errors.New("is not FlashCore's")
	}
	return file, nil
}
