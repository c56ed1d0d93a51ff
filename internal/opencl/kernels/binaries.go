package kernels

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/flashcore-go/flashcore/internal/cachedir"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
)

// program loads a program's binary from disk, or else compiles the source and saves the binary.
// The disk only saves time, so its failures are not errors.
func (l *Library) program(source, options string) (driver.Program, error) {
	name := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{l.device.Name, l.device.Version, l.device.DriverVersion, options, source})))
	folder := cachedir.Path("opencl")
	if folder == "" {
		return l.context.Compile(l.device.Device, source, options)
	}
	path := filepath.Join(folder, name)
	entry, _ := os.ReadFile(path)
	if binary := unseal(name, entry); binary != nil {
		if program, err := l.context.Load(l.device.Device, binary, options); err == nil {
			return program, nil
		}
	}
	program, err := l.context.Compile(l.device.Device, source, options)
	if err != nil {
		return 0, err
	}
	if binary, err := program.Binary(); err == nil && len(binary) > 0 && os.MkdirAll(folder, 0o700) == nil {
		_ = atomicwriter.WriteFile(path, seal(name, binary), 0o600)
	}
	return program, nil
}

// seal puts a checksum of a binary and its name before it, since a driver may abort the process on a damaged one.
func seal(name string, binary []byte) []byte {
	sum := sha256.Sum256(append([]byte(name), binary...))
	return append(sum[:], binary...)
}

// unseal returns the binary in an entry, or nil if that is damaged.
func unseal(name string, entry []byte) []byte {
	if len(entry) <= sha256.Size || !bytes.Equal(entry, seal(name, entry[sha256.Size:])) {
		return nil
	}
	return entry[sha256.Size:]
}
