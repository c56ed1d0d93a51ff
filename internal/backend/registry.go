package backend

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Driver opens the devices of one kind.
type Driver struct {
	// Count is the number of devices, or an error that says what to install.
	Count func() (int, error)
	// Open is called once for each device.
	Open func(index int) (Device, error)
	// Fast, if not nil, says whether device 0 is worth preferring to the CPU.
	Fast func() bool
}

// Kinds lists the kinds of accelerator in the order that "auto" prefers them.
var Kinds = []string{"cuda", "opencl", "cudnn"}

// registered is a driver with the lock under which it opens devices. Opening one may open one of another kind.
type registered struct {
	Driver
	opening sync.Mutex
}

var (
	drivers sync.Map // by kind, *registered
	devices sync.Map // by name, Device
)

// Public makes a flashcore.Device and a flashcore.Tensor, for the packages that wrap foreign handles.
// The root package fills it in.
var Public struct {
	Device func(Device) any
	Tensor func(tensor.View, error) any
}

// Register enables a kind of accelerator.
func Register(kind string, driver Driver) { drivers.Store(kind, &registered{Driver: driver}) }

// Count is the number of devices of a kind, or an error that says why there are none.
func Count(kind string) (int, error) {
	driver, err := driverOf(kind)
	if err != nil {
		return 0, err
	}
	return driver.Count()
}

func driverOf(kind string) (*registered, error) {
	if driver, found := drivers.Load(kind); found {
		return driver.(*registered), nil
	}
	return nil, fault.New(fault.ErrUnavailable, `%s is not enabled in this program; add import _ "github.com/flashcore-go/flashcore/%s"`,
		kind, strings.Replace(kind, "cudnn", "cuda", 1))
}

// Best opens the accelerator that "auto" stands for, or returns nil if the CPU is best.
func Best() Device {
	for _, kind := range Kinds {
		if driver, err := driverOf(kind); err != nil || driver.Fast != nil && !driver.Fast() {
			continue
		}
		if device, err := Open(kind); err == nil {
			return device
		}
	}
	return nil
}

// Open returns the accelerator named "kind" or "kind:N", the same value each time.
func Open(name string) (Device, error) {
	kind, number, numbered := strings.Cut(name, ":")
	index, err := strconv.Atoi(number)
	if !slices.Contains(Kinds, kind) || numbered && (err != nil || index < 0) {
		return nil, fault.Invalid("device is %q; cpu, %s[:N] or auto is needed", name, strings.Join(Kinds, "[:N], "))
	}
	name = kind + ":" + strconv.Itoa(index)

	driver, err := driverOf(kind)
	if err != nil {
		return nil, err
	}
	driver.opening.Lock()
	defer driver.opening.Unlock()
	if device, opened := devices.Load(name); opened {
		return device.(Device), nil
	}
	present, err := driver.Count()
	if err != nil {
		return nil, err
	}
	if index >= present {
		return nil, fault.New(fault.ErrUnavailable, "device is %s, but this machine has %d %s devices, numbered from 0", name, present, kind)
	}
	device, err := driver.Open(index)
	if err != nil {
		return nil, err
	}
	devices.Store(name, device)
	return device, nil
}
