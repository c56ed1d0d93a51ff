package tuning

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/flashcore-go/flashcore/internal/cachedir"
)

// Variable names the environment variable that gives the file's path, or "off".
const Variable = "FLASHCORE_TUNING"

// Table is a file as it was when it was loaded.
type Table struct {
	// Path is "" for no file.
	Path string
	// Err says why the file is not used.
	Err error

	entries []Entry
	devices sync.Map // by a device's name, map[Class]*Choice
}

var current atomic.Pointer[Table]

// Load reads a file, or none for "".
func Load(path string) *Table {
	t := &Table{Path: path}
	if path != "" {
		var file File
		file, t.Err = Read(path)
		t.entries = file.Entries
	}
	return t
}

// Use makes later calls follow a table.
func Use(t *Table) { current.Store(t) }

// Current is the table that calls follow. The first call loads the usual file.
func Current() *Table {
	if current.Load() == nil {
		path := cmp.Or(os.Getenv(Variable), cachedir.Path("tuning.json"))
		if path == "off" {
			path = ""
		}
		current.CompareAndSwap(nil, Load(path))
	}
	return current.Load()
}

// Empty reports whether no call is tuned.
func (t *Table) Empty() bool { return len(t.entries) == 0 }

// Choices returns those of the device of that name. key gives its Entry.Device.
func (t *Table) Choices(name string, key func() string) map[Class]*Choice {
	if known, found := t.devices.Load(name); found {
		return known.(map[Class]*Choice)
	}
	device, choices := key(), map[Class]*Choice{}
	for _, e := range t.entries {
		if e.Device == device && e.Kernels == Kernels {
			choices[e.Class] = &Choice{Settings: e.Settings}
		}
	}
	t.devices.Store(name, choices)
	return choices
}

// Describe says what a device takes from the table, and why not more.
func (t *Table) Describe(device string) string {
	var used, stale int
	for _, e := range t.entries {
		if e.Device == device && e.Kernels == Kernels {
			used++
		} else if e.Device == device {
			stale++
		}
	}
	switch {
	case t.Path == "":
		return "defaults, since no tuning file is in use"
	case t.Err != nil:
		return fmt.Sprintf("defaults, since %v", t.Err)
	case used > 0:
		return fmt.Sprintf("%d class(es) of problems, from %q", used, t.Path)
	case stale > 0:
		return fmt.Sprintf("defaults, since the results in %q are for another version of the kernels", t.Path)
	case len(t.entries) > 0:
		return fmt.Sprintf("defaults, since the results in %q are for other devices", t.Path)
	}
	return fmt.Sprintf("defaults, since there are no results in %q", t.Path)
}
