//go:build unix

package dynlib

import "github.com/ebitengine/purego"

// Open searches as the system's loader does.
func Open(name string) (Library, error) {
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return func(symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }, err
}

// OpenDriver is Open for a library that comes with a driver.
func OpenDriver(name string) (Library, error) { return Open(name) }
