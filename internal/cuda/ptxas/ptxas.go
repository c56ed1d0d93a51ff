// Package ptxas lets tests assemble kernels with NVIDIA's assembler, which finds what the emulator does not:
// invalid PTX, spilled registers, lost speed and its own mistakes.
package ptxas

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/flashcore-go/flashcore/internal/skip"
)

var slow = regexp.MustCompile(`[1-9]\d* bytes spill|Potential Performance Loss`)

// Check fails the test unless the module assembles for an architecture with no spill or warning of lost speed.
// The assembler is $FLASHCORE_PTXAS, or else the one on the path.
func Check(t testing.TB, module, architecture string) {
	t.Helper()
	assembler, err := exec.LookPath(cmp.Or(os.Getenv("FLASHCORE_PTXAS"), "ptxas"))
	if err != nil {
		skip.Software(t, "assembling the CUDA kernels, which needs ptxas")
	}
	source := filepath.Join(t.TempDir(), "kernel.ptx")
	if err := os.WriteFile(source, []byte(module), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := exec.CommandContext(t.Context(), assembler, "-v", "-arch="+architecture, "-o", source+".o", source).CombinedOutput()
	if t.Logf("%s: %s", architecture, log); err != nil || slow.Match(log) {
		t.Errorf("the kernel is invalid or slow on %s: %v", architecture, err)
	}
	if err == nil && strings.Contains(module, "wgmma.") {
		checkOperands(t, source+".o")
	}
}

func checkOperands(t testing.TB, binary string) {
	t.Helper()
	if _, err := exec.LookPath("nvdisasm"); err != nil {
		skip.Software(t, "checking the registers of wgmma, which needs nvdisasm")
	}
	sass, err := exec.CommandContext(t.Context(), "nvdisasm", "--print-code", binary).Output()
	if err != nil || !strings.Contains(string(sass), "HGMMA") {
		t.Fatalf("nvdisasm showed no product: %v", err)
	}
	if fault := lostOperand(string(sass)); fault != "" {
		t.Errorf("ptxas has miscompiled the kernel: %s", fault)
	}
}
