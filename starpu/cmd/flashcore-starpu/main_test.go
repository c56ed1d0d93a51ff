package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/reference"
	"github.com/flashcore-go/flashcore/internal/workload"
	"github.com/flashcore-go/flashcore/starpu/internal/launch"
	"github.com/flashcore-go/flashcore/tensorfile"
)

// The tests start this program again, as the command.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "attention" {
		main()
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func attention(t *testing.T, ranks int, in, out string, flags ...string) *exec.Cmd {
	return launch.Command(t, ranks, append([]string{os.Args[0], "attention", in, "-o", out, "--device", "cpu"}, flags...)...)
}

// writeProblem saves a problem's inputs in a folder of its own.
func writeProblem(t *testing.T, s workload.Spec) (string, *workload.Call) {
	path, call := filepath.Join(t.TempDir(), "in.safetensors"), s.Build().Place(flashcore.CPU, "")
	file, err := tensorfile.NewOutput(path)
	must(t, err)
	o := call.Options
	for name, x := range map[string]flashcore.Tensor{
		"q": call.Q, "k": call.K, "v": call.V, "mask": o.Mask, "sinks": o.Sinks, "alibi_slopes": o.ALiBiSlopes, "q_lengths": o.QLengths,
		"kv_lengths": o.KVLengths, "cumulative_q": o.CumulativeQ, "cumulative_kv": o.CumulativeKV, "block_table": o.BlockTable,
	} {
		if !x.IsZero() {
			stored, err := file.Add(name, x.DType(), x.Shape()...)
			must(t, errors.Join(err, flashcore.Copy(stored, x, flashcore.CopyOptions{})))
		}
	}
	must(t, file.Save())
	return path, call
}

func TestMatchesTheDirectCall(t *testing.T) {
	causal := reference.Settings{Causal: true}
	for ranks, s := range []workload.Spec{
		{DType: flashcore.Float64, Shape: workload.Shape{B: 9, H: 4, Hkv: 2, Sq: 2, Sk: 5, D: 8}, Mask: flashcore.Bool, MaskShape: []int{9, 1, 1, 5}},
		{DType: flashcore.BFloat16, Shape: workload.Shape{B: 2, H: 6, Hkv: 2, Sq: 1, Sk: 300, D: 8}, KVLengths: []int{0, 200}, Sinks: flashcore.Float32},
		{DType: flashcore.Float16, Shape: workload.Shape{B: 2, H: 2, Hkv: 1, Sq: 90, Sk: 90, D: 8}, Settings: causal,
			QLengths: []int{70, 90}, KVLengths: []int{70, 90}, PackedQ: true, PackedKV: true},
		{DType: flashcore.Float32, Shape: workload.Shape{B: 2, H: 4, Hkv: 2, Sq: 150, Sk: 100, D: 8}, Settings: causal, Dv: 5, Mask: flashcore.Float32},
	} {
		t.Run(fmt.Sprint(ranks, " ranks ", s), func(t *testing.T) {
			s.LSE = true
			in, call := writeProblem(t, s)
			out := in + ".out"
			log, err := attention(t, ranks, in, out, "--tile", "64", fmt.Sprint("--causal=", s.Causal)).CombinedOutput()
			if err != nil || strings.Count(string(log), "\n") != 1+max(ranks, 1) {
				t.Fatalf("%v\n%s", err, log)
			}
			must(t, call.Start())
			file, err := tensorfile.Open(out)
			must(t, err)
			defer file.Close()
			for name, direct := range map[string]flashcore.Tensor{"out": call.Out, "lse": call.Options.LSE} {
				stored, _ := file.Tensor(name)
				got, err := flashcore.Read[float64](stored)
				want, _ := flashcore.Read[float64](direct)
				near := func(a, b float64) bool { return workload.Near(a, b, 2*workload.Tolerance(s.DType)*(1+math.Abs(b))) }
				if err != nil || stored.String() != direct.String() || !slices.EqualFunc(got, want, near) {
					t.Errorf("%s is %v, %v, and differs from the direct call's %v", name, stored, err, direct)
				}
			}
		})
	}
}

// wantUntouched checks that a folder has only an input and an earlier output.
func wantUntouched(t *testing.T, out string) {
	t.Helper()
	files, _ := os.ReadDir(filepath.Dir(out))
	if contents, _ := os.ReadFile(out); string(contents) != "earlier" || len(files) != 2 {
		t.Errorf("the output starts with %.20q, among %v; want the earlier one, and the input", contents, files)
	}
}

func earlierOutput(t *testing.T, in string) string {
	must(t, os.WriteFile(in+".out", []byte("earlier"), 0o600))
	return in + ".out"
}

func TestBadInput(t *testing.T) {
	s := workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 2, Hkv: 2, Sq: 8, Sk: 8, D: 8}}
	in, _ := writeProblem(t, s)
	truncated, _ := writeProblem(t, s)
	must(t, os.Truncate(truncated, 600))
	s.PageSize = 4
	paged, _ := writeProblem(t, s)
	s.PageSize, s.H = 0, 3
	uneven, _ := writeProblem(t, s)
	out := earlierOutput(t, in)

	oneLacksTheFile := attention(t, 1, in, out)
	oneLacksTheFile.Args = append(oneLacksTheFile.Args, ":", "-n", "1", os.Args[0], "attention", "absent", "-o", out, "--device", "cpu")
	for want, command := range map[string]*exec.Cmd{
		"truncated":                  attention(t, 2, truncated, out),
		"block_table":                attention(t, 0, paged, out),
		"k has 2 heads":              attention(t, 3, uneven, out),
		"is the input":               attention(t, 2, in, in),
		"not a regular file":         attention(t, 0, in, filepath.Dir(in)),
		"a task of attention":        attention(t, 2, in, out, "--kernel", "none"),
		"CUDA workers are not":       attention(t, 0, in, out, "--device", "cuda"),
		"rank 1: open absent: no su": oneLacksTheFile,
	} {
		if log, err := command.CombinedOutput(); err == nil || strings.Count(string(log), want) != 1 {
			t.Errorf("got %v and\n%s\nwant a failure that says %q once", err, log, want)
		}
		wantUntouched(t, out)
	}
}

func TestDeadRankEndsTheJob(t *testing.T) {
	in, _ := writeProblem(t, workload.Spec{DType: flashcore.Float16, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 1 << 20, Sk: 1 << 20, D: 1}})
	out := earlierOutput(t, in)
	job, log := attention(t, 3, in, out), &strings.Builder{}
	job.Stderr = log
	must(t, job.Start())
	time.Sleep(3 * time.Second)
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", job.Process.Pid))
	must(t, err)
	last, err := strconv.Atoi(slices.Max(strings.Fields(string(children))))
	must(t, err)
	must(t, syscall.Kill(last, syscall.SIGKILL))
	if err := job.Wait(); err == nil || !strings.Contains(log.String(), "signal 9") {
		t.Errorf("got %v and\n%s\nwant a failure that names the signal", err, log)
	}
	wantUntouched(t, out)
}

func TestUnwritableCacheFolder(t *testing.T) {
	in, _ := writeProblem(t, workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 8, Sk: 8, D: 8}})
	t.Setenv("FLASHCORE_CACHE", filepath.Join(in, "beneath a file"))
	if log, err := attention(t, 2, in, in+".out").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, log)
	}
}

func TestDamagedCalibration(t *testing.T) {
	in, _ := writeProblem(t, workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 8, Sk: 8, D: 8}})
	cache := t.TempDir()
	t.Setenv("FLASHCORE_CACHE", cache)
	for _, damage := range []func([]byte) []byte{
		func(whole []byte) []byte { return whole },
		func(whole []byte) []byte { return whole[:len(whole)/2] },
		func(whole []byte) []byte { clear(whole[:len(whole)/3]); return whole },
		nil,
	} {
		if log, err := attention(t, 1, in, in+".out").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, log)
		}
		archives, _ := filepath.Glob(filepath.Join(cache, "starpu*"))
		if len(archives) != 1 {
			t.Fatalf("the cache holds %v; want one archive", archives)
		}
		if whole, err := os.ReadFile(archives[0]); damage != nil {
			must(t, err)
			must(t, os.WriteFile(archives[0], damage(whole), 0o600))
		}
	}
}
