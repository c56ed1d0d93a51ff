package starpu

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/flashcore-go/flashcore/internal/cachedir"
)

// calibration is StarPU's measurements. StarPU aborts on a file that is cut short or that it cannot write, so each rank
// works in a folder of its own, and the cache holds an archive that is checked on reading and replaced in one step.
type calibration struct{ folder, archive string }

func (c *calibration) open(name string) (err error) {
	const room = 1 << 20
	host, _ := os.Hostname() // machines may share a home
	c.archive = cachedir.Path(name + "-" + host + ".zip")
	if c.folder, err = os.MkdirTemp("", "flashcore-starpu"); err == nil {
		probe := filepath.Join(c.folder, "probe")
		err = errors.Join(os.WriteFile(probe, make([]byte, room), 0o600), os.Remove(probe))
	}
	if err != nil {
		return fmt.Errorf("StarPU needs 1 MB in the temporary folder, which TMPDIR names: %w", err)
	}
	stored, err := zip.OpenReader(c.archive)
	if err != nil {
		return nil //nolint:nilerr // StarPU measures again
	}
	defer stored.Close()
	if os.CopyFS(c.folder, stored) != nil {
		return errors.Join(c.remove(), os.Mkdir(c.folder, 0o700))
	}
	return nil
}

// store only saves time later, so its failure is no error.
func (c *calibration) store() {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	if c.archive != "" && errors.Join(archive.AddFS(os.DirFS(c.folder)), archive.Close(), os.MkdirAll(filepath.Dir(c.archive), 0o700)) == nil {
		_ = renameio.WriteFile(c.archive, content.Bytes(), 0o600)
	}
}

func (c *calibration) remove() error { return os.RemoveAll(c.folder) }
