package cli

import (
	"fmt"
	"net/url"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
)

var windowText = fmt.Sprint(observe.Window.Minutes(), " minutes")

type topCommand struct {
	Policy string `env:"-" short:"p" placeholder:"NAME" help:"List this policy's keys only."`
	Count  int    `env:"-" short:"n" default:"20" help:"How many keys to list, up to 500."`
	format
	remote
}

func (topCommand) Help() string {
	return "Covers the whole cluster for the last " + windowText + ", shadow policies included. Counts are exact at low rates, and otherwise estimates."
}

func (cmd *topCommand) Run(c *console) error {
	var top admin.Top
	if err := cmd.ask("/v1/top?"+url.Values{"policy": {cmd.Policy}, "count": {strconv.Itoa(cmd.Count)}}.Encode(), nil, &top); err != nil {
		return err
	}
	warnOfGaps(c, admin.Coverage{Silent: top.Silent}) // a top list is always cut short
	return cmd.print(c, top, func(p *page) {
		if len(top.Keys) == 0 {
			p.linef("No key was denied in the last %s.", windowText)
			return
		}
		p.row("DENIED", "POLICY", "BY", "LAST", "KEY")
		for _, d := range top.Keys {
			p.row(humanize.Comma(int64(d.Count)), d.Policy, cause(&d), humanize.Time(d.Last), d.Key)
		}
	})
}
