package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/cli"
	"github.com/flashcore-go/flashcore/internal/tune"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
)

type tuneCommand struct {
	Typical   tuneTypical   `cmd:"" default:"withargs" help:"Tune shapes of common models. This is the default."`
	Attention tuneAttention `cmd:"" help:"Tune attention."`
	RoPE      tuneRoPE      `cmd:"" name:"rope" help:"Tune rotary embedding."`
	MatMul    tuneMatMul    `cmd:"" name:"matmul" help:"Tune a matrix product."`
}

func (tuneCommand) Help() string {
	return "For its flags, see flashcore tune typical --help, or the same with an operation."
}

type tuneFlags struct {
	deviceFlag
	typeFlag
	Time time.Duration `default:"2m" help:"About how long to take at most."`
	File string        `help:"The tuning file. The default is $$FLASHCORE_TUNING, or one in the cache folder." placeholder:"PATH"`
}

type (
	tuneTypical   struct{ tuneFlags }
	tuneAttention struct {
		attentionProblems
		tuneFlags
	}
	tuneRoPE struct {
		ropeProblems
		tuneFlags
	}
	tuneMatMul struct {
		matMulProblems
		tuneFlags
	}
)

func (t *tuneTypical) Run(c console) error   { return t.run(c, nil) }
func (t *tuneAttention) Run(c console) error { return t.run(c, t.problems) }
func (t *tuneRoPE) Run(c console) error      { return t.run(c, t.problems) }
func (t *tuneMatMul) Run(c console) error    { return t.run(c, t.problems) }

func (t *tuneFlags) run(c console, given problemList) error {
	if t.Time <= 0 {
		return fmt.Errorf("--time is %v; a positive time is needed", t.Time)
	}
	device, err := flashcore.Open(t.Device)
	if err != nil {
		return err
	}
	problems := tune.Typical(device, t.on(device))
	if given != nil {
		if problems, err = given(t.on(device)); err != nil {
			return err
		}
	}
	if t.File == "off" {
		return errors.New("--file is off; the path of a file for the results is needed")
	} else if t.File != "" {
		_ = flashcore.UseTuningFile(t.File) // tuning says what to do about a bad one
	}
	interruptible, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interruptible, stop) // a second signal ends the process
	ctx, cancel := context.WithTimeout(interruptible, t.Time)
	defer cancel()

	var results []tune.Result
	err = c.progress("tuning "+device.String(), len(problems), func(step func()) error {
		return tune.Run(ctx, device, problems, func(r tune.Result) {
			results = append(results, r)
			step()
		})
	})
	if results != nil || err == nil {
		printGains(c, device, results, problems)
	}
	return err
}

func printGains(c console, device flashcore.Device, results []tune.Result, problems []workload.Problem) {
	c.printf("%s\n", describe(device))
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "problem\tdefault\ttuned\tgain\tsettings")
	for _, r := range results {
		gain, settings := "none", ""
		if len(r.Settings) > 0 {
			gain = fmt.Sprintf("%.2f× ±%.0f%%", r.Default.Seconds()/r.Tuned.Seconds(), 100*r.Noise)
			settings = strings.Trim(strings.TrimPrefix(fmt.Sprint(r.Settings), "map"), "[]")
		}
		if r.Default == 0 {
			fmt.Fprintf(table, "%s\t\t\t\t(no time to measure it)\n", r.Problem)
			continue
		}
		if !r.Complete {
			settings = strings.TrimSpace(settings + " (cut short)")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.Problem, cli.Duration(r.Default.Seconds()), cli.Duration(r.Tuned.Seconds()), gain, settings)
	}
	for _, spec := range problems[len(results):] {
		fmt.Fprintf(table, "%v\t\t\t\t(not tuned)\n", spec)
	}
	_ = table.Flush() // as with all printing
	c.printf("any gains are stored in %s\n", tuning.Current().Path)
}
