package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/flashcore-go/flashcore/internal/cli"
)

type compareFlags struct {
	Compare   string  `help:"Compare with what --json printed earlier, and fail if a problem has become slower." placeholder:"FILE"`
	Tolerance float64 `default:"10" help:"By how many percent a median may pass the earlier one."`
}

// comparison sets the results of a run against those of earlier ones.
type comparison struct {
	compareFlags
	earlier         map[measured]earlierResult
	matched, slower int
	unmatched       []string
}

// measured is what two results must share to be compared.
type measured struct{ device, problem, kernel string }

type earlierResult struct {
	*timing
	hardware string
	units    int
}

// change is a result beside an earlier one.
type change struct {
	Earlier   float64 `json:"earlier_p50_s"`
	Speed     float64 `json:"speed"`
	Regressed bool    `json:"regressed"`
	// Hardware is that of the earlier run, if it differs.
	Hardware string `json:"earlier_hardware,omitempty"`
}

const mostReportBytes = 64 << 20

func (f compareFlags) open() (*comparison, error) {
	c := &comparison{compareFlags: f, earlier: map[measured]earlierResult{}}
	if !(f.Tolerance >= 0) {
		return nil, fmt.Errorf("--tolerance is %v; 0 or more is needed", f.Tolerance)
	}
	if f.Compare == "" {
		return c, nil
	}
	file, err := os.Open(f.Compare)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := c.read(file); err != nil {
		return nil, fmt.Errorf("--compare is %s, which has %w; up to %d MB of what bench --json prints is needed", f.Compare, err, mostReportBytes>>20)
	}
	return c, nil
}

// read takes any number of reports, of which the last counts. PowerShell saves them as UTF-16.
func (c *comparison) read(file io.Reader) error {
	decoder := json.NewDecoder(transform.NewReader(io.LimitReader(file, mostReportBytes), unicode.BOMOverride(transform.Nop)))
	for {
		var r report
		switch err := decoder.Decode(&r); {
		case errors.Is(err, io.EOF) && len(c.earlier) == 0:
			return errors.New("no results")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("other text (%w)", err)
		}
		for _, result := range r.Results {
			if t := result.main(); t != nil && t.P50 > 0 {
				c.earlier[measured{r.Device, result.Problem, result.Kernel}] = earlierResult{t, r.Hardware, r.Units}
			}
		}
	}
}

// judge calls a result slower only if its median also lies beyond the earlier run's own spread.
func (c *comparison) judge(on *report, r *result) {
	old, found := c.earlier[measured{on.Device, r.Problem, r.Kernel}]
	if !found || r.seconds() == 0 {
		c.unmatched = append(c.unmatched, r.Problem)
		return
	}
	r.Change = &change{Earlier: old.P50, Speed: old.P50 / r.seconds(), Regressed: r.seconds() > max(old.P50*(1+c.Tolerance/100), old.P90)}
	if old.hardware != on.Hardware || old.units != on.Units {
		r.Change.Hardware = fmt.Sprintf("%q with %d units", old.hardware, old.units)
	}
	if c.matched++; r.Change.Regressed {
		c.slower++
	}
}

func (c *comparison) verdict(out console) error {
	if c.matched > 0 && len(c.unmatched) > 0 {
		out.note("%s has nothing to compare with %q", c.Compare, c.unmatched)
	}
	switch {
	case c.Compare != "" && c.matched == 0:
		return fmt.Errorf("%s has none of these problems on this device and kernel; the flags of the run that wrote it are needed", c.Compare)
	case c.slower > 0:
		return fmt.Errorf("%d of %d results are over %v%% slower than in %s", c.slower, c.matched, c.Tolerance, c.Compare)
	}
	return nil
}

func (ch *change) print(c console) {
	if ch == nil {
		return
	}
	if c.printf("    %.2f× the speed of the earlier %s", ch.Speed, cli.Duration(ch.Earlier)); ch.Hardware != "" {
		c.printf(" on %s", ch.Hardware)
	}
	if ch.Regressed {
		c.printf(": SLOWER")
	}
	c.printf("\n")
}
