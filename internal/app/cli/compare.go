package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/policy"
	"github.com/weir/weir/sim/compare"
)

type compareCommand struct {
	Limit int64  `env:"-" default:"100" help:"Requests allowed per period, up to 100000."`
	Per   string `env:"-" default:"1m" help:"The period, as in a policy file."`
	Burst int64  `env:"-" placeholder:"N" help:"The token bucket's capacity. The default is the limit."`
	Seed  uint64 `env:"-" default:"1" help:"Picks the random arrivals."`
	reportFlags
}

func (cmd *compareCommand) Run(c *console) error {
	per, err := policy.ParseDuration(cmd.Per)
	if err != nil {
		return fmt.Errorf("--per: %w", err)
	}
	report, err := compare.Run(compare.Settings{Limit: cmd.Limit, Per: per, Burst: cmd.Burst, Seed: cmd.Seed})
	if err != nil {
		return err
	}
	return cmd.show(c, report)
}

// reportFlags are those of the commands that simulate.
type reportFlags struct {
	format
	Plot string `env:"-" placeholder:"FILE.svg" help:"Also write a plot to this file."`
}

type simulated interface {
	Text() string
	SVG() []byte
}

// show prints before it plots, so that a bad path does not waste a long replay.
func (f reportFlags) show(c *console, report simulated) error {
	err := f.print(c, report, func(p *page) {
		for line := range strings.Lines(report.Text()) {
			p.row(strings.TrimSuffix(line, "\n"))
		}
	})
	if err != nil || f.Plot == "" {
		return err
	}
	if err := os.WriteFile(f.Plot, report.SVG(), 0o666); err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	return nil
}

// Validate is called by kong. It keeps "--plot access.log" from overwriting a log.
func (f reportFlags) Validate() error {
	if f.Plot != "" && !strings.EqualFold(filepath.Ext(f.Plot), ".svg") {
		return fmt.Errorf("--plot writes SVG; give a name that ends in .svg, not %q", f.Plot)
	}
	return nil
}
