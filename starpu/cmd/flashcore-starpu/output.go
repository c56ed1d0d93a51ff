package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/outfile"
	"github.com/flashcore-go/flashcore/starpu"
)

// unfinished is the output while it is being written under another name.
var unfinished struct {
	sync.Mutex
	*renameio.PendingFile
}

// stopOnSignal ends the process without waiting for the other ranks, since mpirun signals when one has died.
func stopOnSignal() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	note("stopped by a signal: %v", <-signals)
	unfinished.Lock()
	if unfinished.PendingFile != nil {
		_ = os.Remove(unfinished.Name()) // it is gone if it was finished
	}
	os.Exit(1)
}

func begin(path, input string) error {
	unfinished.Lock()
	defer unfinished.Unlock()
	target, mode, err := outfile.Check(path, input)
	if err != nil {
		return err
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("the output %s is not a regular file; one that is, or a new name, is needed", path)
	}
	unfinished.PendingFile, err = renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithStaticPermissions(mode))
	return writing(path, err)
}

func writing(path string, err error) error {
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// checkOutput fails before the work if the output could not be written after it.
func checkOutput(path, input string) error {
	if err := begin(path, input); err != nil {
		return err
	}
	return unfinished.Cleanup()
}

type named struct {
	name string
	*starpu.Tensor
}

// save streams tensors, whose tiles follow each other in row-major order, through rank 0 into a file.
func save(c *starpu.Cluster, path, input string, tensors []named) (err error) {
	if c.Rank() == 0 {
		if err = begin(path, input); err == nil {
			defer unfinished.Cleanup() //nolint:errcheck // it has work only after another error
			_, err = unfinished.Write(header(tensors))
			err = writing(path, err)
		}
	}
	err = c.Agree(err)
	for i := 0; i < len(tensors) && err == nil; i++ {
		var buffer []byte
		err = tensors[i].Gather(func(_ []int, tile flashcore.Tensor) error {
			buffer = append(buffer[:0], make([]byte, tile.Len()*tile.DType().Size())...)
			err := flashcore.Copy(flashcore.WrapBytes(buffer, tile.DType(), tile.Shape()...), tile, flashcore.CopyOptions{})
			if err == nil {
				_, err = unfinished.Write(buffer)
			}
			return writing(path, err)
		})
	}
	if err == nil && c.Rank() == 0 {
		err = writing(path, unfinished.CloseAtomicallyReplace())
	}
	return c.Agree(err)
}

// header is written here, since the safetensors library needs each tensor whole in memory.
func header(tensors []named) []byte {
	entries, offset := map[string]any{}, 0
	for _, t := range tensors {
		size := t.DType().Size()
		for _, length := range t.Shape() {
			size *= length
		}
		entries[t.name] = map[string]any{"dtype": outfile.Types[t.DType()], "shape": t.Shape(), "data_offsets": []int{offset, offset + size}}
		offset += size
	}
	text, _ := json.Marshal(entries) // they are all names and numbers
	text = append(text, bytes.Repeat([]byte{' '}, -len(text)&7)...)
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
}
