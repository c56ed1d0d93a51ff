// Package model reads a Hugging Face model's folder, and puts its weights on a device.
package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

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
