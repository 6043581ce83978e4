package node

import (
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/policy"
)

func invalid(field, problem string) error {
	return fmt.Errorf("%w: %s: %s", api.ErrInvalid, field, problem)
}

// prepare validates a request, and fills in its job.
func (n *Node) prepare(kind algo.Op, req *api.Request, j *job) error {
	if err := n.validate(req); err != nil {
		return err
	}
	policies := n.policies.Load()
	rule, err := n.resolve(policies.Set, req)
	if err != nil {
		return err
	}
	j.rule, j.counts = rule, policies.counters(rule, req.Policy).Stripe()
	if j.shadow {
		j.rule = new(*rule)
		j.rule.Shadow = true
	}
	op := &j.Op
	op.Policy, op.Key, op.Detail = req.Policy, req.Key, req.Detail
	call := &op.Call
	call.Op, call.Limits, call.Cost, call.StartsOn = kind, rule.Limits, req.Cost, req.StartsOn
	switch kind {
	case algo.Check, algo.Peek:
		if call.Cost = max(call.Cost, 1); req.Peek {
			call.Op = algo.Peek
		}
		op.FailClosed = rule.OnFailure == policy.Deny
	case algo.Refund:
		if !req.At.IsZero() {
			call.At, err = wallTime("at", req.At)
		}
	case algo.Reset:
		call.Name, err = req.Name, checkLimitName(rule.Limits, req.Name)
	}
	return err
}

func (n *Node) validate(req *api.Request) error {
	if err := n.validateKey(req.Policy, req.Key); err != nil {
		return err
	}
	switch {
	case req.Cost < 0 || req.Cost > algo.MaxAmount:
		return invalid("cost", fmt.Sprintf("%d is out of range; give 0 to %d", req.Cost, int64(algo.MaxAmount)))
	case req.StartsOn < 0 || req.StartsOn > 31:
		return invalid("starts_on", fmt.Sprintf("%d is no day of a month; give 1 to 31", req.StartsOn))
	}
	return nil
}

func (n *Node) validateKey(policy, key string) error {
	switch {
	case n.closed.Load():
		return api.ErrClosed
	case len(policy) == 0 || len(policy) > api.MaxPolicyBytes:
		return invalid("policy", fmt.Sprintf("the name has %d bytes; give 1 to %d", len(policy), api.MaxPolicyBytes))
	case len(key) == 0 || len(key) > api.MaxKeyBytes:
		return invalid("key", fmt.Sprintf("it has %d bytes; give 1 to %d, or a digest of a longer one", len(key), api.MaxKeyBytes))
	}
	return nil
}

// wallTime refuses a time that nanoseconds since 1970 cannot hold.
func wallTime(field string, t time.Time) (int64, error) {
	if t.Unix() <= 0 || t.Year() > 2261 {
		return 0, invalid(field, "the time is out of range; give one between 1970 and 2261")
	}
	return t.UnixNano(), nil
}

func checkLimitName(limits *algo.Limits, name string) error {
	if name == "" {
		return nil
	}
	names := make([]string, limits.Len())
	for i := range names {
		if names[i] = limits.At(i).Name; names[i] == name {
			return nil
		}
	}
	return invalid("name", fmt.Sprintf("the policy has no limit %.64q; give one of %q, or none to reset all", name, names))
}

func (n *Node) resolve(set *policy.Set, req *api.Request) (*policy.Rule, error) {
	switch {
	case len(req.Limits) == 0:
		return set.Resolve(req.Policy, req.Tier, req.Key)
	case set.Has(req.Policy):
		return nil, invalid("limits", fmt.Sprintf("the policy %q is defined on the node; leave the limits out, or use another name", req.Policy))
	case req.Tier != "":
		return nil, invalid("tier", "inline limits have no tiers; leave it out")
	}
	return n.inline.get(req.Limits)
}

const maxInlineRules = 1024

// inlineRules spares limits that come with each request from being compiled
// each time.
type inlineRules struct {
	seed        maphash.Seed
	cache       *lru.Cache[uint64, inlineRule]
	definitions *store.Definitions
}

type inlineRule struct {
	given []algo.Limit
	rule  *policy.Rule
}

func newInlineRules(definitions *store.Definitions) inlineRules {
	cache, _ := lru.New[uint64, inlineRule](maxInlineRules) // fails only for a size below 1
	return inlineRules{maphash.MakeSeed(), cache, definitions}
}

func (r *inlineRules) get(given []algo.Limit) (*policy.Rule, error) {
	var hash uint64
	for _, l := range given[:min(len(given), algo.MaxLimits)] {
		hash = 31*hash + maphash.Comparable(r.seed, l)
	}
	if known, ok := r.cache.Get(hash); ok && slices.Equal(known.given, given) {
		return known.rule, nil
	}
	limits, err := algo.NewLimits(given, false)
	if err == nil {
		limits, err = r.definitions.Get(limits.Encoded())
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrInvalid, err)
	}
	rule := &policy.Rule{Index: -1, Limits: limits}
	r.cache.Add(hash, inlineRule{slices.Clone(given), rule})
	return rule, nil
}
