package tune

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/flashcore-go/flashcore/internal/tuning"
)

// update changes a tuning file while other tuners wait. One that cannot be read is left as it is.
func update(path string, change func(*tuning.File)) error {
	if _, err := tuning.Read(path); err != nil {
		return fmt.Errorf("%w; remove it, or name another", err)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	lock := flock.New(path + ".lock")
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = lock.Lock()
	}
	if err == nil {
		defer lock.Close()
		err = rewrite(path, change)
	}
	if err != nil {
		return fmt.Errorf("the tuning file %q cannot be written: %w", path, err)
	}
	return nil
}

func rewrite(path string, change func(*tuning.File)) error {
	file, err := tuning.Read(path)
	if err != nil {
		return err
	}
	change(&file)
	text, err := json.MarshalIndent(file, "", " ")
	if err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return atomicwriter.WriteFile(path, append(text, '\n'), mode)
}

// store replaces the entry for a class. One without settings only removes it.
func store(path string, entry tuning.Entry) error {
	return update(path, func(file *tuning.File) {
		file.Entries = slices.DeleteFunc(file.Entries, func(old tuning.Entry) bool {
			return old.Device == entry.Device && old.Kernels == entry.Kernels && old.Class == entry.Class
		})
		if len(entry.Settings) > 0 {
			file.Entries = append(file.Entries, entry)
		}
	})
}
