package dynlib

import (
	"os/exec"

	"golang.org/x/sys/windows"
)

// Open searches PATH. The library's own folder then serves for those that it needs.
func Open(name string) (Library, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, err
	}
	return load(path, windows.LOAD_WITH_ALTERED_SEARCH_PATH)
}

// OpenDriver searches the system's folder alone.
func OpenDriver(name string) (Library, error) {
	return load(name, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
}

func load(name string, flags uintptr) (Library, error) {
	library, err := windows.LoadLibraryEx(name, 0, flags)
	return func(symbol string) (uintptr, error) { return windows.GetProcAddress(library, symbol) }, err
}
