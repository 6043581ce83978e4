package cli

import (
	"encoding/json"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/policy"
)

type checkCommand struct {
	Policy string           `arg:"" help:"The policy's name."`
	Key    keyArgument      `arg:"" help:"The key, exactly as a program would send it."`
	Cost   int64            `env:"-" default:"1" help:"What the check costs."`
	Tier   string           `env:"-" placeholder:"NAME" help:"One of the policy's tiers."`
	ID     string           `env:"-" help:"Makes it safe to run again: for 10 minutes it is charged once."`
	Peek   bool             `env:"-" help:"Decide, but charge nothing."`
	Costs  map[string]int64 `env:"-" mapsep:"," placeholder:"UNIT=N" help:"What it costs in each unit."`
	Wait   time.Duration    `env:"-" placeholder:"TIME" help:"Wait up to this long for its turn: at most 5m."`
	format
	remote
}

func (checkCommand) Help() string {
	return "Exits with 0 if the check is allowed, and 3 if it is denied.\n\n  weir check api alice --cost 5\n  weir check vendor shared --wait 30s && ./call-vendor"
}

// operation is the body of a check or a reset.
type operation struct {
	Policy   string           `json:"policy"`
	Key      string           `json:"key"`
	Cost     *int64           `json:"cost,omitempty"`
	Tier     string           `json:"tier,omitempty"`
	Name     string           `json:"name,omitempty"`
	Costs    map[string]int64 `json:"costs,omitempty"`
	Wait     string           `json:"wait,omitempty"`
	ID       string           `json:"id,omitempty"`
	Amount   int64            `json:"amount,omitempty"`
	StartsOn int              `json:"starts_on,omitempty"`
	// Limits are inline ones.
	Limits []policy.Spec `json:"limits,omitempty"`
}

type checkResult struct {
	Allowed, Degraded, Repeated bool
	WouldDeny                   bool `json:"would_deny"`
	Message, Ticket             string
	Limits                      []struct {
		Name             string
		Limit, Remaining int64
		ResetAfterMS     int64 `json:"reset_after_ms"`
	}
}

func (cmd *checkCommand) Run(c *console) error {
	path := "/v1/check"
	if cmd.Peek {
		path = "/v1/peek"
	}
	var (
		raw json.RawMessage
		res checkResult
	)
	check := operation{Policy: cmd.Policy, Key: string(cmd.Key), Cost: &cmd.Cost, Tier: cmd.Tier, ID: cmd.ID, Costs: cmd.Costs}
	if cmd.Wait != 0 {
		check.Wait, cmd.Timeout = cmd.Wait.String(), cmd.Timeout+cmd.Wait
	}
	if err := cmd.ask(path, check, &raw); err != nil {
		return err
	}
	if err := json.Unmarshal(raw, &res); err != nil {
		return err
	}
	if err := cmd.print(c, raw, res.write); err != nil || res.Allowed {
		return err
	}
	return verdict{exitNo, "denied"}
}

func (res *checkResult) write(p *page) {
	switch {
	case res.WouldDeny:
		p.linef("Allowed, since the policy is a shadow. It would say: %s", res.Message)
	case res.Repeated:
		p.row("Allowed before under this id, and not charged again.")
	case res.Allowed:
		p.row("Allowed.")
	default:
		p.row(res.Message)
	}
	if res.Degraded {
		p.row("Degraded: the key's usage was out of reach, or may be incomplete.")
	}
	res.writeLimits(p)
	if res.Ticket != "" {
		p.linef("It holds a slot until its lease ends, or this ticket is settled: %s", res.Ticket)
	}
}

func (res *checkResult) writeLimits(p *page) {
	p.row("LIMIT", "REMAINING", "OF", "CLEAR IN")
	for _, l := range res.Limits {
		p.row(l.Name, humanize.Comma(l.Remaining), humanize.Comma(l.Limit), millis(l.ResetAfterMS))
	}
}
