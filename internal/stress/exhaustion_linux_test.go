package stress

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cachedir"
	"github.com/flashcore-go/flashcore/internal/skip"
	"github.com/flashcore-go/flashcore/internal/workload"
	"github.com/flashcore-go/flashcore/tensorfile"
	"github.com/flashcore-go/flashcore/tune"
)

// folderVariable tells a child process that it is one, and where its files are.
const folderVariable = "STRESS_FOLDER"

func child(t *testing.T, folder string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	command.Env = append(os.Environ(), folderVariable+"="+folder, cachedir.Variable+"="+folder)
	return command
}

// alone runs a test in a process of its own, since it changes that process's limits.
func alone(t *testing.T, test func(folder string)) {
	if folder := os.Getenv(folderVariable); folder != "" {
		test(folder)
	} else if log, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
}

func limit(t *testing.T, resource int, most uint64) {
	must(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most}))
}

func stillWorks(t *testing.T, device flashcore.Device) {
	trial := workload.MatMulSpec{DType: flashcore.Float32, M: 40, N: 50, K: 60}.Draw(0)(device, "")
	_, err := trial.Check()
	must(t, err, trial.Close())
}

func TestUnderAMemoryCap(t *testing.T) {
	alone(t, func(string) {
		var pages uint64
		sizes, err := os.ReadFile("/proc/self/statm")
		_, scanErr := fmt.Sscan(string(sizes), &pages)
		must(t, err, scanErr)
		limit(t, syscall.RLIMIT_AS, pages*uint64(os.Getpagesize())+1<<30)

		one := flashcore.Wrap([]float32{1}, 1)
		out, wide := flashcore.Wrap(make([]float32, 1025), 1, 1, 1, 1025), one.Broadcast(1, 1, 1, 1025)
		attend := func(keys int, o flashcore.AttentionOptions) error {
			k := one.Broadcast(1, 1, keys, 1024)
			return flashcore.Attention(out.Slice(3, 0, 1024), wide.Slice(3, 0, 1024), k, k, o)
		}
		wantError(t, flashcore.Attention(out, wide, wide, wide, flashcore.AttentionOptions{}), flashcore.ErrInvalid, "1024")
		wantError(t, attend(1<<29+1, flashcore.AttentionOptions{}), flashcore.ErrInvalid, "536870913")
		wantError(t, attend(1, flashcore.AttentionOptions{QOffset: flashcore.Some(1 << 30)}), flashcore.ErrInvalid, "q_offset")
		wantError(t, attend(1<<29, flashcore.AttentionOptions{Kernel: "unfused"}), flashcore.ErrOutOfMemory, "bytes are needed")
		deep := one.Broadcast(1<<30 + 1)
		wantError(t, flashcore.MatMul(out.Reshape(1025).Select(0, 0), deep, deep, flashcore.MatMulOptions{}), flashcore.ErrInvalid, "1073741825")
		wantError(t, one.Broadcast(1<<29, 1<<29).Err(), flashcore.ErrInvalid, "2^56")
		_, err = flashcore.Pack(one.Broadcast(1<<15, 1<<14), flashcore.PackOptions{})
		wantError(t, err, flashcore.ErrOutOfMemory, "bytes are needed")
		_, err = flashcore.Read[float64](one.Broadcast(1 << 28))
		wantError(t, err, flashcore.ErrOutOfMemory, "bytes are needed")

		var held []flashcore.Tensor
		for err = nil; err == nil; {
			var x flashcore.Tensor
			x, err = flashcore.CPU.New(flashcore.Float32, 16<<20)
			held = append(held, x)
		}
		if wantError(t, err, flashcore.ErrOutOfMemory, "bytes are needed"); len(held) < 8 {
			t.Errorf("only %d tensors of 64 MB fit in 1 GB", len(held)-1)
		}
		stillWorks(t, flashcore.CPU)
	})
}

// saveFilled replaces a file with one tensor, whose elements all have a value.
func saveFilled(path string, value float32, length int) error {
	output, err := tensorfile.NewOutput(path)
	if err != nil {
		return err
	}
	x, _ := output.Add("x", flashcore.Float32, length)
	if err := flashcore.Copy(x, flashcore.Wrap([]float32{value}), flashcore.CopyOptions{}); err != nil {
		return err
	}
	return output.Save()
}

// A limit on the size of files stands for a full disk.
func TestAFullDiskLosesNothing(t *testing.T) {
	alone(t, func(folder string) {
		tensors, tuned := filepath.Join(folder, "out.safetensors"), filepath.Join(folder, "tuning.json")
		must(t, saveFilled(tensors, 1, 1000), os.WriteFile(tuned, []byte(`{"flashcore_tuning": 1, "entries": [{"device": "another"}]}`), 0o600))
		contents := func() []byte {
			first, firstErr := os.ReadFile(tensors)
			second, err := os.ReadFile(tuned)
			must(t, firstErr, err)
			return append(first, second...)
		}
		before := contents()
		limit(t, syscall.RLIMIT_FSIZE, 64)
		wantError(t, saveFilled(tensors, 2, 1000), syscall.EFBIG, tensors)
		_, err := tune.Run(t.Context(), flashcore.CPU, flashcore.Float32, tune.Options{Problems: []tune.Problem{tune.MatMul{M: 8, N: 8, K: 8}}})
		wantError(t, err, syscall.EFBIG, tuned)
		if left, _ := filepath.Glob(filepath.Join(folder, ".tmp*")); len(left) > 0 || !bytes.Equal(contents(), before) {
			t.Errorf("the files have changed, or %v are left", left)
		}
		stillWorks(t, flashcore.CPU)
	})
}

// Permissions do not bind root, so a file stands where the folder should be.
func TestAnUnwritableCacheFolderStopsOnlyTheTuner(t *testing.T) {
	if _, err := flashcore.Open("opencl"); err != nil {
		skip.Software(t, "%v", err)
	}
	alone(t, func(folder string) {
		must(t, os.Remove(folder), os.WriteFile(folder, nil, 0o400))
		device, err := flashcore.Open("opencl")
		must(t, err)
		stillWorks(t, device)
		_, err = tune.Run(t.Context(), device, flashcore.Float32, tune.Options{})
		wantError(t, err, syscall.ENOTDIR, folder)
	})
}

func TestAKillWhileWritingLeavesAWholeFile(t *testing.T) {
	const length = 1 << 20
	if folder := os.Getenv(folderVariable); folder != "" {
		for value := float32(1); ; value++ {
			must(t, saveFilled(filepath.Join(folder, "out"), value, length))
			fmt.Println()
		}
	}
	folder := t.TempDir()
	for delay := range time.Duration(8) {
		writer := child(t, folder)
		saved, err := writer.StdoutPipe()
		must(t, err, writer.Start())
		_, err = saved.Read(make([]byte, 1))
		time.Sleep(delay * time.Millisecond)
		must(t, err, writer.Process.Kill())
		_ = writer.Wait() // it reports the signal

		file, err := tensorfile.Open(filepath.Join(folder, "out"))
		must(t, err)
		x, _ := file.Tensor("x")
		values, err := flashcore.Read[float32](x)
		if must(t, err, file.Close()); len(values) != length || values[0] == 0 || values[0] != values[length-1] {
			t.Fatalf("the file has %d values, from %v to %v", len(values), values[0], values[len(values)-1])
		}
	}
}
