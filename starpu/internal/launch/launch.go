// Package launch starts programs under mpirun, for tests.
package launch

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
	"time"
)

// Command runs a program on so many ranks of this machine, or for 0 without mpirun. It is killed after some minutes.
func Command(t testing.TB, ranks int, program ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	if ranks > 0 {
		program = append([]string{"mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", fmt.Sprint(ranks)}, program...)
	}
	command := exec.CommandContext(ctx, program[0], program[1:]...)
	command.WaitDelay = 5 * time.Second
	return command
}
