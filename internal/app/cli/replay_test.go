package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/sim/compare"
	"github.com/weir/weir/sim/replay"
)

const (
	sampleLog        = "../../../sim/replay/testdata/access.log"
	sampleLogsLimits = "--policies=../../../sim/replay/testdata/policies.yaml"
)

func TestReplayReadsStandardInputAndPlots(t *testing.T) {
	log, err := os.Open(sampleLog)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = log
	plot := filepath.Join(t.TempDir(), "plot.svg")
	code, out, stderr := run("replay", "-", sampleLogsLimits, "--json", "--plot", plot)
	var report replay.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil || code != 0 || stderr != "" || report.Requests != 32 {
		t.Errorf("%v, exit %d: %s%s", err, code, out, stderr)
	}
	if svg, _ := os.ReadFile(plot); !strings.Contains(string(svg), "203.0.113.9") {
		t.Errorf("the plot is %q", svg)
	}
}

func TestCompareTakesItsLimit(t *testing.T) {
	_, out, stderr := run("compare", "--limit=10", "--per=1d", "--burst=3", "--json")
	var report compare.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Limit != 10 || report.Burst != 3 || report.PerMS != 86_400_000 {
		t.Errorf("%v: %s%s", err, out, stderr)
	}
}

func TestSimulationsRefuseBadArguments(t *testing.T) {
	for want, args := range map[string][]string{
		"no unit":                      {"compare", "--per=60"},
		"ends in .svg":                 {"replay", sampleLog, sampleLogsLimits, "--plot", filepath.Join(t.TempDir(), "access.log")},
		"absent.log":                   {"replay", "absent.log", sampleLogsLimits},
		"--policies":                   {"replay", sampleLog},
		"--log-format: it has no time": {"replay", sampleLog, sampleLogsLimits, "--log-format=main"},
		"does not fit --log-format":    {"replay", sampleLog, sampleLogsLimits, `--log-format=%t|%a|%r`},
		"twice":                        {"replay", "-", "-", sampleLogsLimits},
	} {
		if code, _, stderr := run(args...); code == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%v: exit %d: %s", args, code, stderr)
		}
	}
}

func TestReplayProgress(t *testing.T) {
	var terminal strings.Builder
	p := replayProgress{out: &terminal, size: 400}
	p.show(1234, 100)
	p.clear()
	if got := terminal.String(); !strings.Contains(got, "25%, 1,234 lines") || !strings.HasSuffix(got, " \r") {
		t.Errorf("got %q", got)
	}
}
