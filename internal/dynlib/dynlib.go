// Package dynlib opens shared libraries without cgo.
package dynlib

// Library finds a symbol's address.
type Library func(symbol string) (uintptr, error)
