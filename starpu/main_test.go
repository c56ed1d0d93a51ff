package starpu

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/starpu/internal/launch"
)

// Every test runs on every rank, and TestRanks starts this program again with more ranks and other workers.
var (
	device  = flag.String("device", "cpu", "the workers: cpu, opencl or auto")
	cluster *Cluster
	// environment is as it was before MPI added to it.
	environment = os.Environ()
)

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	if cluster, err = Start(Config{Device: *device}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err = errors.Join(cluster.Close(), cluster.Close()); err != nil {
		log.Fatal(err)
	}
	if _, err = cluster.New(flashcore.Float32, nil, Layout{}); !errors.Is(err, flashcore.ErrClosed) {
		log.Fatalf("a closed cluster gave %v", err)
	}
	os.Exit(code)
}

func TestRanks(t *testing.T) {
	for _, job := range []struct {
		ranks  int
		device string
	}{{2, "cpu"}, {3, "cpu"}, {1, "opencl"}, {2, "opencl"}} {
		t.Run(fmt.Sprint(job.ranks, job.device), func(t *testing.T) {
			command := launch.Command(t, job.ranks, os.Args[0], "-device", job.device, "-test.skip", "TestRanks")
			// Without its optimiser, PoCL builds kernels five times as fast.
			command.Env = slices.Concat(environment, []string{"POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable", "FLASHCORE_CACHE=off"})
			if log, err := command.CombinedOutput(); err != nil || strings.Count(string(log), "PASS") != job.ranks {
				t.Fatalf("%v\n%s", err, log)
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %v with %q", err, kind, text)
	}
}

// scatter tiles a CPU tensor, with owners at random if there is a source of them. It gives nil for none.
func scatter(t testing.TB, whole flashcore.Tensor, tile []int, owners *rand.Rand) *Tensor {
	t.Helper()
	if whole.IsZero() {
		return nil
	}
	layout := Layout{Tile: tile}
	if owners != nil {
		layout.Owner = func([]int) int { return owners.IntN(cluster.Ranks()) }
	}
	tiled, err := cluster.New(whole.DType(), whole.Shape(), layout)
	must(t, err)
	t.Cleanup(func() { must(t, tiled.Close()) })
	must(t, tiled.Load(whole))
	return tiled
}

// gather copies a tiled tensor, unless it is nil, into a whole one on rank 0.
func gather(t testing.TB, whole flashcore.Tensor, tiled *Tensor) {
	t.Helper()
	if tiled != nil {
		must(t, tiled.Gather(func(origin []int, tile flashcore.Tensor) error {
			return flashcore.Copy(partAt(whole, origin, tile), tile, flashcore.CopyOptions{})
		}))
	}
}

// judge fails the test on every rank if rank 0 finds fault.
func judge(t testing.TB, check func() error) {
	t.Helper()
	var err error
	if cluster.Rank() == 0 {
		err = check()
	}
	must(t, cluster.Agree(err))
}

func filled(t testing.TB, dtype flashcore.DType, tile []int, shape ...int) *Tensor {
	t.Helper()
	whole, err := flashcore.CPU.New(dtype, shape...)
	must(t, err)
	return scatter(t, whole, tile, nil)
}
