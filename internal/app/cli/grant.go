package cli

import (
	"encoding/json"

	"github.com/dustin/go-humanize"
)

type grantCommand struct {
	Key      keyArgument `arg:"" help:"The key, exactly as a program would send it."`
	Amount   int64       `arg:"" help:"What to add to the limit."`
	Policy   string      `env:"-" short:"p" required:"" placeholder:"NAME" help:"The key's policy."`
	Limit    string      `env:"-" placeholder:"NAME" help:"The limit to raise, if the policy has several."`
	ID       string      `env:"-" help:"Makes it safe to run again, such as an invoice's number."`
	StartsOn int         `env:"-" placeholder:"DAY" help:"The day on which the key's months start, if its checks give one."`
	format
	remote
}

func (grantCommand) Help() string {
	return "The limit must have fixed or calendar windows. The grant ends with the running one.\n\n  weir grant acme 10000 --policy quota --id inv_9"
}

func (cmd *grantCommand) Run(c *console) error {
	var (
		raw json.RawMessage
		res checkResult
	)
	if err := cmd.ask("/v1/grant", operation{Policy: cmd.Policy, Key: string(cmd.Key), Name: cmd.Limit, Amount: cmd.Amount, ID: cmd.ID, StartsOn: cmd.StartsOn}, &raw); err != nil {
		return err
	}
	if err := json.Unmarshal(raw, &res); err != nil {
		return err
	}
	return cmd.print(c, raw, func(p *page) {
		if res.Repeated && cmd.ID != "" {
			p.row("Granted before under this id, and not again.")
		} else {
			p.linef("Granted %s.", humanize.Comma(cmd.Amount))
		}
		res.writeLimits(p)
	})
}
