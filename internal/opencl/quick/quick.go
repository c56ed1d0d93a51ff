// Package quick makes PoCL build each kernel about five times as fast, in a test that imports it. Other drivers ignore it.
//
// It turns off PoCL's optimiser, and FlashCore's folder of binaries, for which PoCL compiles each kernel a second time.
// A variable that is set already, even to nothing, is left alone.
package quick

import (
	"os"

	"github.com/flashcore-go/flashcore/internal/cachedir"
)

func init() {
	for name, value := range map[string]string{"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable", cachedir.Variable: "off"} {
		if _, set := os.LookupEnv(name); !set {
			_ = os.Setenv(name, value) // it fails only for a malformed name
		}
	}
}
