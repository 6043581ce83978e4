package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
)

type inspectCommand struct {
	Key        keyArgument `arg:"" help:"A key, credential, digest, IP address or CIDR range, whole or as a part of a key."`
	Policy     string      `env:"-" short:"p" placeholder:"NAME" help:"Look under this policy only."`
	Cost       int64       `env:"-" default:"1" help:"Judge a check of this cost."`
	Admissions int         `env:"-" default:"5" help:"How many of a sliding log's admissions to list, up to 100."`
	format
	remote
}

func (inspectCommand) Help() string {
	return "Asks every node, and changes nothing. For a key that is limited it says why and until when, and prints the command that unblocks it. " +
		"Exits with 3 if the key is limited or blocked under any policy, and 4 if nothing is known of it.\n\n  weir inspect customer-42"
}

var errUnknownKey = verdict{exitNotFound, "this key has no usage, no assignment, no override and no recent denial"}

func (cmd *inspectCommand) Run(c *console) error {
	var found admin.Inspection
	if err := cmd.ask("/v1/inspect", admin.Query{Key: string(cmd.Key), Policy: cmd.Policy, Cost: cmd.Cost, Admissions: cmd.Admissions}, &found); err != nil {
		return err
	}
	warnOfGaps(c, found.Coverage)
	err := cmd.print(c, found, func(p *page) {
		for i := range found.Matches {
			if i > 0 {
				p.row()
			}
			cmd.write(p, &found.Matches[i])
		}
	})
	switch {
	case err != nil:
		return err
	case len(found.Matches) == 0:
		return errUnknownKey
	case slices.ContainsFunc(found.Matches, func(s admin.Standing) bool { return s.Denied() }):
		return verdict{exitNo, "this key is limited"}
	}
	return nil
}

func (cmd *inspectCommand) write(p *page, s *admin.Standing) {
	p.linef("%s under %s: %s.", strings.ToUpper(strings.ReplaceAll(s.State, "_", " ")), s.Policy, s.Why)
	field := func(name, value string) {
		if value != "" {
			p.linef("  %-8s %s", name, value)
		}
	}
	if !s.Until.IsZero() {
		field("until", moment(s.Until))
	}
	field("key", s.Key)
	field("tier", s.Tier)
	if s.Assignment != nil {
		field("assigned", describeAssignment(s.Assignment))
	}
	field("holder", s.Holder)
	if s.Degraded {
		field("degraded", "the usage may be incomplete")
	}
	if d := s.Denials; d != nil {
		field("denials", humanize.Comma(int64(d.Count))+" in the last "+windowText+"; last by "+cause(d)+", "+humanize.Time(d.Last))
	}
	writeUsage(p, s.Limits)
	if s.Unblock != "" {
		p.row("  To unblock:")
		p.linef("    %s", cmd.sameServer(s.Unblock))
	}
}

// sameServer has a shell command ask the node that this one asked.
func (cmd *inspectCommand) sameServer(command string) string {
	if cmd.Server == cmp.Or(os.Getenv("WEIR_SERVER"), defaultServer) {
		return command
	}
	variable := "WEIR_SERVER=" + admin.Quote(cmd.url())
	if strings.Contains(command, "&&") {
		return "(export " + variable + "; " + command + ")"
	}
	return variable + " " + command
}

func writeUsage(p *page, limits []admin.LimitUsage) {
	if len(limits) > 0 {
		p.row("  LIMIT", "ALLOWS", "USED", "REMAINING", "CLEAR IN")
	}
	for _, l := range limits {
		p.row("  "+l.Definition.Name, l.Text, humanize.Comma(l.Used), humanize.Comma(l.Remaining), millis(l.ResetAfterMS))
	}
	for _, l := range limits {
		for _, a := range l.Admissions {
			p.linef("  %s admitted %d at %s", l.Definition.Name, a.Cost, a.At.Local().Format(time.DateTime+".000"))
		}
	}
}

// cause names what last denied a key.
func cause(d *observe.Denial) string {
	text := "limit " + d.Limit
	if d.Reason == api.Blocked.String() {
		text = "an override"
	} else if d.Reason != api.OverLimit.String() {
		text += " (" + d.Reason + ")"
	}
	if d.Shadow {
		text += " (shadow)"
	}
	return text
}
