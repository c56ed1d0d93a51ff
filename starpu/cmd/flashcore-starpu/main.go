// Command flashcore-starpu runs attention on a safetensors file as StarPU tasks, alone or under mpirun.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/flashcore-go/flashcore/starpu"
)

type commands struct {
	Attention attentionCommand `cmd:"" help:"Run attention on the q, k and v of a safetensors file."`
}

// The exit status is 1 if the work failed, and 2 if the command line was wrong.
func main() {
	var line commands
	parser := kong.Must(&line, kong.Name("flashcore-starpu"), kong.WithHyphenPrefixedParameters(true),
		kong.Description("Attention in tiles, on the ranks of an MPI job or alone."))
	if _, err := parser.Parse(os.Args[1:]); err != nil {
		note("%v (see flashcore-starpu --help)", err)
		os.Exit(2)
	}
	command := &line.Attention
	go stopOnSignal()
	cluster, err := starpu.Start(starpu.Config{Device: command.Device, Workers: command.Workers})
	if err != nil {
		note("%v", err)
		os.Exit(1)
	}
	// Every rank has the error, and one says it, before any can leave and have mpirun end the others.
	if err = command.run(cluster); err != nil && cluster.Rank() == 0 {
		note("%v", err)
	}
	closing := cluster.Close()
	if closing != nil {
		note("%v", closing)
	}
	if errors.Join(err, closing) != nil {
		os.Exit(1)
	}
}

func note(format string, values ...any) {
	fmt.Fprintln(os.Stderr, "flashcore-starpu:", strings.ReplaceAll(fmt.Sprintf(format, values...), "\n", "; "))
}
