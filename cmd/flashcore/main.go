// Command flashcore runs attention, rotary embedding and matrix products on safetensors files, and checks and times the devices present.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	_ "github.com/flashcore-go/flashcore/cuda"
	_ "github.com/flashcore-go/flashcore/opencl"
)

type commands struct {
	Attention attentionCommand `cmd:"" help:"Run attention on the q, k and v of a safetensors file."`
	RoPE      ropeCommand      `cmd:"" name:"rope" help:"Apply rotary embedding to the x of a safetensors file."`
	MatMul    matMulCommand    `cmd:"" name:"matmul" help:"Multiply the a and b of a safetensors file."`
	Merge     mergeCommand     `cmd:"" help:"Merge the results of attention over disjoint sets of keys."`
	Devices   devicesCommand   `cmd:"" help:"List the devices, and say why any kind is missing."`
	Check     checkCommand     `cmd:"" help:"Compare each device with a float64 oracle."`
	Bench     benchCommand     `cmd:"" help:"Check a problem, then time it."`
	Tune      tuneCommand      `cmd:"" help:"Find settings that beat the defaults on this machine, and store them."`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() { os.Exit(run(os.Args[1:], console{os.Stdout, os.Stderr})) }

// run returns the exit status: 1 if the work failed, and 2 if the command line was wrong.
func run(arguments []string, c console) int {
	parser := kong.Must(&commands{}, kong.Name("flashcore"), kong.Description("Fused attention, rotary embedding and matrix product."),
		kong.Writers(c.out, c.err), kong.Vars{"version": version()}, kong.WithHyphenPrefixedParameters(true))
	command, err := parser.Parse(arguments)
	if err != nil {
		c.note("%v (see flashcore --help)", err)
		return 2
	}
	if err := command.Run(c); err != nil {
		c.note("%v", err)
		return 1
	}
	return 0
}

func version() string {
	if info, found := debug.ReadBuildInfo(); found {
		return info.Main.Version
	}
	return "unknown"
}

// console is where results go, and where errors and progress do.
type console struct{ out, err io.Writer }

func (c console) printf(format string, values ...any) { fmt.Fprintf(c.out, format, values...) }

// note writes one line, even of a driver's log or of joined errors.
func (c console) note(format string, values ...any) {
	fmt.Fprintln(c.err, "flashcore:", strings.ReplaceAll(fmt.Sprintf(format, values...), "\n", "; "))
}

// progress runs work under a bar of so many steps, or under a spinner for -1. Only a terminal shows it.
func (c console) progress(label string, steps int, work func(step func()) error) error {
	if file, isFile := c.err.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
		return work(func() {})
	}
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(c.err), progressbar.OptionSetDescription(label),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetSpinnerChangeInterval(250*time.Millisecond))
	defer bar.Finish() //nolint:errcheck // a broken terminal must not fail the work
	return work(func() { _ = bar.Add(1) })
}
