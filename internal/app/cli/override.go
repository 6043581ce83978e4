package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/front/route"
)

type overrideCommand struct {
	Deny  setOverrideCommand   `cmd:"" help:"Deny every check of a key, for a time."`
	Allow setOverrideCommand   `cmd:"" help:"Allow every check of a key, uncharged, for a time."`
	Lift  liftOverrideCommand  `cmd:"" help:"End a key's overrides now."`
	List  listOverridesCommand `cmd:"" help:"List the overrides in force."`
}

type setOverrideCommand struct {
	Key    keyArgument `arg:"" help:"A key, credential, digest, IP address or CIDR range."`
	Policy string      `env:"-" short:"p" required:"" placeholder:"NAME" help:"The policy under which it applies."`
	For    string      `env:"-" required:"" placeholder:"TIME" help:"How long it lasts, such as 15m or 30d."`
	Digest bool        `env:"-" help:"The key is a credential that a route digests. Needed only if it has no usage yet."`
	format
	remote
}

func (setOverrideCommand) Help() string {
	return "It applies on every node at once, replaces the key's last override, and leaves its usage alone. " +
		"A range covers every key that is an address within it, and the narrowest wins.\n\n" +
		"  weir override deny alice --policy api --for 1h\n  weir override deny 198.51.100.0/24 --policy api --for 1h"
}

func (cmd *setOverrideCommand) Run(c *console, parsed *kong.Context) error {
	key := cmd.Key
	if cmd.Digest {
		key = keyArgument(route.Digest(string(key)))
	}
	keys, err := cmd.stored(c, key, cmd.Policy)
	if err != nil && !errors.Is(err, errOnlyPart) {
		return err
	}
	if len(keys) == 0 {
		if err := address.CheckTypo(string(key)); err != nil {
			return verdict{exitUsage, err.Error()}
		}
		if prefix, ok := address.Parse(string(key)); !ok || prefix.IsSingleIP() {
			fmt.Fprintf(c.err, "weir: this key has no usage under %q, so it is taken as typed; check both names, or see --digest\n", cmd.Policy)
		}
		keys = []admin.Standing{{Policy: cmd.Policy, Key: string(key)}}
	}
	for i := range keys {
		keys[i].Key = address.Canonical(keys[i].Key)
	}
	slices.SortFunc(keys, func(a, b admin.Standing) int { return cmp.Compare(a.Key, b.Key) })
	keys = slices.CompactFunc(keys, func(a, b admin.Standing) bool { return a.Key == b.Key })
	return override(c, &cmd.remote, cmd.format, keys, admin.OverrideRequest{Action: parsed.Selected().Name, For: cmd.For})
}

type liftOverrideCommand struct {
	Key    keyArgument `arg:"" help:"A key, credential, digest, IP address or CIDR range."`
	Policy string      `env:"-" short:"p" placeholder:"NAME" help:"Lift it under this policy only. The default is all."`
	format
	remote
}

func (cmd *liftOverrideCommand) Run(c *console) error {
	keys, err := cmd.stored(c, cmd.Key, cmd.Policy)
	if err != nil {
		return err
	}
	if keys = slices.DeleteFunc(keys, func(s admin.Standing) bool { return s.Override == nil || s.Override.Key != s.Key }); len(keys) == 0 {
		return verdict{exitNotFound, `this key has no override of its own; "weir inspect" shows any range that covers it`}
	}
	return override(c, &cmd.remote, cmd.format, keys, admin.OverrideRequest{Action: admin.Lift})
}

// override sends req for each key, and prints those that were applied.
func override(c *console, r *remote, f format, keys []admin.Standing, req admin.OverrideRequest) (err error) {
	done := []admin.Override{}
	for _, s := range keys {
		var o admin.Override
		req.Policy, req.Key = s.Policy, s.Key
		if err = r.ask("/v1/override", req, &o); err != nil {
			break
		}
		done = append(done, o)
	}
	return cmp.Or(err, f.print(c, done, func(p *page) {
		for _, o := range done {
			if o.Action == admin.Lift {
				p.linef("Lifted the override of %s under %s.", o.Key, o.Policy)
			} else {
				p.linef("Every node will %s %s under %s until %s.", o.Action, o.Key, o.Policy, moment(o.Until))
			}
		}
	}))
}

type listOverridesCommand struct {
	Policy string `env:"-" short:"p" placeholder:"NAME" help:"List this policy's only."`
	format
	remote
}

func (cmd *listOverridesCommand) Run(c *console) error {
	var list admin.Overrides
	if err := cmd.ask("/v1/overrides?policy="+url.QueryEscape(cmd.Policy), nil, &list); err != nil {
		return err
	}
	warnOfGaps(c, list.Coverage)
	return cmd.print(c, list, func(p *page) {
		if len(list.Overrides) == 0 {
			p.row("No override is in force.")
			return
		}
		p.row("ACTION", "POLICY", "UNTIL", "KEY")
		for _, o := range list.Overrides {
			p.row(o.Action, o.Policy, moment(o.Until), o.Key)
		}
	})
}
