package backend

import (
	"fmt"
	"strings"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// TuningKey names a device in the tuning file. Devices with the same hardware share their results.
// The CPU's key leaves out its threads, on which no result may depend.
func TuningKey(device Device) string {
	kind, _, _ := strings.Cut(tensor.Home(device).Name(), ":")
	info := device.Info()
	key := kind + " " + info.Hardware
	if kind != "cpu" {
		key += fmt.Sprintf(", %d units", info.Units)
	}
	if byKind, _ := forced(); byKind[kind] != "" {
		key += ", " + byKind[kind]
	}
	return key
}
