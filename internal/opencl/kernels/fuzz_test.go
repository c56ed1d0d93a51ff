package kernels

import (
	"bytes"
	"testing"
)

func FuzzStoredBinary(f *testing.F) {
	binary := []byte("a driver's binary")
	whole := seal("name", binary)
	f.Add(whole)
	f.Add(seal("another", binary))
	f.Fuzz(func(t *testing.T, entry []byte) {
		if got := unseal("name", entry); bytes.Equal(entry, whole) != bytes.Equal(got, binary) || got != nil && !bytes.Equal(got, binary) {
			t.Errorf("the driver would be given %q", got)
		}
	})
}
