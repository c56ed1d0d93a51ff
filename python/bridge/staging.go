//go:build python

package main

import (
	"errors"
	"strings"
	"sync"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/fault"
	_ "github.com/flashcore-go/flashcore/opencl" // its devices take host arrays only
)

// staging sends host arrays to the device that a request names, and brings the outputs back.
type staging struct {
	name    string
	copies  []flashcore.Tensor
	outputs []struct{ host, remote flashcore.Tensor }
	// inPlace is set once an array is found on a GPU already. Host arrays beside it are then a mistake.
	inPlace bool
	turn    *sync.Mutex // held from the first copy on
}

// turns has a mutex for each device. A kernel's error goes to whoever waits next, so calls must not share the queue.
var turns sync.Map

func (s *staging) takeTurn(device flashcore.Device) {
	if s.turn == nil {
		turn, _ := turns.LoadOrStore(device, new(sync.Mutex))
		s.turn = turn.(*sync.Mutex)
		s.turn.Lock()
	}
}

func (s *staging) endTurn() {
	if s.turn != nil {
		s.turn.Unlock()
	}
}

func (s *staging) place(t flashcore.Tensor, written bool) (flashcore.Tensor, error) {
	if home := t.Device(); home != flashcore.CPU {
		s.inPlace = true
		if alias := strings.Replace(home.String(), "cuda", "cudnn", 1); strings.HasPrefix(alias+":", s.name+":") && len(s.copies) == 0 {
			device, err := flashcore.Open(alias)
			return device.Foreign(t.Address(), t.DType(), t.Shape(), t.Strides()), err
		}
		if s.name != "auto" && !strings.HasPrefix(home.String()+":", s.name+":") || len(s.copies) > 0 {
			return t, fault.Invalid("the array is on %v and device is %q; only host arrays are sent to a device", home, s.name)
		}
		return t, nil
	}
	device, err := flashcore.Open(s.name)
	if err != nil || device == flashcore.CPU || s.inPlace || t.Err() != nil {
		return t, err
	}
	s.takeTurn(device)
	var remote flashcore.Tensor
	if written {
		remote, err = device.New(t.DType(), t.Shape()...)
		s.outputs = append(s.outputs, struct{ host, remote flashcore.Tensor }{t, remote})
	} else {
		remote, err = withoutRepeats(t).To(device)
	}
	s.copies = append(s.copies, remote)
	return remote.Broadcast(t.Shape()...), err
}

// sendOutputs is for an operation that reads what its outputs hold.
func (s *staging) sendOutputs() (err error) {
	for _, output := range s.outputs {
		err = errors.Join(err, flashcore.Copy(output.remote, output.host, flashcore.CopyOptions{}))
	}
	return err
}

// withoutRepeats undoes broadcasting, so that a padding mask stretched over heads and queries is sent once.
func withoutRepeats(t flashcore.Tensor) flashcore.Tensor {
	for axis, stride := range t.Strides() {
		if stride == 0 && t.Dim(axis) > 1 {
			t = t.Slice(axis, 0, 1)
		}
	}
	return t
}

// finish takes the operation's error, and returns the call's.
func (s *staging) finish(err error) error {
	if err == nil && len(s.copies) > 0 {
		err = s.copies[0].Device().Wait()
	}
	for _, output := range s.outputs {
		if err == nil {
			err = flashcore.Copy(output.host, output.remote, flashcore.CopyOptions{})
		}
	}
	for _, remote := range s.copies {
		err = errors.Join(err, remote.Close())
	}
	return err
}
