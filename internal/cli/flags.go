// Package cli holds what the commands share.
package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
)

// KernelFlag forces a kernel.
type KernelFlag struct {
	Kernel string `help:"Force one of the kernel families or baselines that 'devices' lists." placeholder:"FAMILY"`
}

// SettingFlags are the options of attention that are not tensors.
type SettingFlags struct {
	Causal  bool       `help:"Hide the keys after each query."`
	Scale   *float64   `help:"The factor for q·k. The default is 1/√D." placeholder:"X"`
	QOffset *int       `help:"The position of the first query. The default is the number of keys less that of queries." placeholder:"N"`
	Window  windowFlag `help:"See only so many keys before and after each query. An empty side is open." placeholder:"LEFT,RIGHT"`
	Softcap float64    `help:"Replace each score s by X·tanh(s/X)." placeholder:"X"`
}

// Settings are the values of the flags.
func (f *SettingFlags) Settings() reference.Settings {
	return reference.Settings{
		Causal: f.Causal, Scale: optional(f.Scale), QOffset: optional(f.QOffset), Window: flashcore.Window(f.Window), Softcap: f.Softcap,
	}
}

func optional[T any](value *T) flashcore.Optional[T] {
	if value == nil {
		return flashcore.Optional[T]{}
	}
	return flashcore.Some(*value)
}

type windowFlag flashcore.Window

func (w *windowFlag) UnmarshalText(text []byte) error {
	left, right, valid := strings.Cut(string(text), ",")
	side := func(text string) flashcore.Optional[int] {
		if text == "" {
			return flashcore.Optional[int]{}
		}
		keys, err := strconv.Atoi(text)
		valid = valid && err == nil && keys >= 0
		return flashcore.Some(keys)
	}
	if w.Left, w.Right = side(left), side(right); !valid {
		return fmt.Errorf("got %q; LEFT,RIGHT is needed, each empty or 0 or more, such as 1023,0 for a causal window of 1024 tokens", text)
	}
	return nil
}
