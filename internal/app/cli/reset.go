package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/app/admin"
)

type resetCommand struct {
	Key    keyArgument `arg:"" help:"A key, credential, digest or IP address."`
	Policy string      `env:"-" short:"p" placeholder:"NAME" help:"Reset it under this policy only. The default is all."`
	Limit  []string    `env:"-" short:"l" sep:"none" placeholder:"NAME" help:"Forget only this limit's usage, and keep the rest. May be repeated."`
	format
	remote
}

func (resetCommand) Help() string {
	return "Without --limit it forgets all of the key's usage, monthly quotas too. Overrides stay. " +
		"Exits with 4 if there is nothing to reset.\n\n  weir reset alice --policy api --limit rate"
}

// forgotten is a reset that was made.
type forgotten struct {
	Policy string `json:"policy"`
	Key    string `json:"key"`
	Limit  string `json:"limit,omitempty"`
}

func (cmd *resetCommand) Run(c *console) error {
	keys, err := cmd.stored(c, cmd.Key, cmd.Policy)
	if err != nil {
		return err
	}
	resets, err := cmd.plan(keys)
	if err != nil {
		return err
	}
	done := []forgotten{}
	for _, op := range resets {
		if err = cmd.ask("/v1/reset", op, new(checkResult)); err != nil {
			break
		}
		done = append(done, forgotten{op.Policy, op.Key, op.Name})
	}
	return cmp.Or(err, cmd.print(c, done, func(p *page) {
		for _, f := range done {
			if f.Limit == "" {
				p.linef("Reset every limit of %s under %s.", f.Key, f.Policy)
			} else {
				p.linef("Reset limit %q of %s under %s. Any other keeps its usage.", f.Limit, f.Key, f.Policy)
			}
		}
	}))
}

// plan lists the resets to make. One unknown limit refuses them all.
func (cmd *resetCommand) plan(keys []admin.Standing) (resets []operation, err error) {
	var names []string
	for _, s := range keys {
		op := operation{Policy: s.Policy, Key: s.Key, Tier: s.Tier}
		for _, l := range s.Limits {
			if names = append(names, l.Definition.Name); s.Inline {
				op.Limits = append(op.Limits, l.Definition)
			}
		}
		if len(cmd.Limit) == 0 && len(s.Limits) > 0 {
			resets = append(resets, op)
		}
		for _, l := range s.Limits {
			if op.Name = l.Definition.Name; slices.Contains(cmd.Limit, op.Name) {
				resets = append(resets, op)
			}
		}
	}
	if len(names) == 0 {
		return nil, verdict{exitNotFound, "this key has no usage to reset"}
	}
	slices.Sort(names)
	for _, name := range cmd.Limit {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("this key has no limit %q, and nothing was changed; give one of %q", name, slices.Compact(names))
		}
	}
	return resets, nil
}
