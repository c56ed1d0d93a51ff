package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/tensorfile"
)

type fileFlags struct {
	Output string `short:"o" required:"" help:"The safetensors file to create or replace." placeholder:"OUT"`
	deviceFlag
}

// job carries tensors from files to a device and back. It keeps its first error, after which it does nothing.
// On the CPU it copies no tensor.
type job struct {
	device  flashcore.Device
	inputs  []*tensorfile.File
	output  *tensorfile.Output
	results [][2]flashcore.Tensor // in the output, and on the device
	err     error
}

func newJob(flags fileFlags, paths ...string) (j *job, err error) {
	j = &job{}
	if j.device, err = flashcore.Open(flags.Device); err != nil {
		return nil, err
	}
	if j.output, err = tensorfile.NewOutput(flags.Output, paths...); err != nil {
		return nil, err
	}
	for _, path := range paths {
		input, err := tensorfile.Open(path)
		if err != nil {
			j.close()
			return nil, err
		}
		j.inputs = append(j.inputs, input)
	}
	return j, nil
}

func (j *job) close() {
	for _, input := range j.inputs {
		_ = input.Close() // it was only read
	}
}

func (j *job) load(input *tensorfile.File, name string) (t flashcore.Tensor) {
	if j.err == nil {
		t, j.err = input.Tensor(name)
	}
	if j.err == nil && j.device != flashcore.CPU {
		t, j.err = t.To(j.device)
	}
	return t
}

// loadOptions loads the optional tensors that a file has, and returns the names that are neither those nor required.
func (j *job) loadOptions(input *tensorfile.File, options map[string]*flashcore.Tensor, required ...string) (ignored []string) {
	for _, name := range input.Names() {
		if option, known := options[name]; known {
			*option = j.load(input, name)
		} else if !slices.Contains(required, name) {
			ignored = append(ignored, name)
		}
	}
	return ignored
}

// outputs allocates out and lse, with a row for each row of like. Wrong inputs are left for the operation to name.
func (j *job) outputs(like flashcore.Tensor, size int) (out, lse flashcore.Tensor) {
	rows := like.Shape()[:max(like.Rank()-1, 0)]
	lse = j.result("lse", like.DType().Accumulator(), rows)
	return j.result("out", like.DType(), append(rows, size)), lse
}

func (j *job) result(name string, dtype flashcore.DType, shape []int) (t flashcore.Tensor) {
	if j.err == nil {
		t, j.err = j.output.Add(name, dtype, shape...)
	}
	if host := t; j.err == nil && j.device != flashcore.CPU {
		t, j.err = j.device.New(dtype, shape...)
		j.results = append(j.results, [2]flashcore.Tensor{host, t})
	}
	return t
}

// finish runs the operation and saves its results. It returns the device and the time, in words.
func (j *job) finish(c console, label string, operation func() error) (summary string, err error) {
	if j.err != nil {
		return "", j.err
	}
	err = c.progress(label, -1, func(func()) error {
		start := time.Now()
		if err := operation(); err != nil {
			return err
		}
		if err := j.device.Wait(); err != nil {
			return err
		}
		summary = fmt.Sprintf("on %v (%s) in %s", j.device, j.device.Info().Hardware, cli.Duration(time.Since(start).Seconds()))
		for _, result := range j.results {
			if err := flashcore.Copy(result[0], result[1], flashcore.CopyOptions{}); err != nil {
				return err
			}
		}
		// A first signal lets the save end, which leaves no temporary file behind.
		signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(signalled, stop)
		return j.output.Save()
	})
	return summary, err
}
