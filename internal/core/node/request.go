package node

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/policy"
)

// prepare validates a request, and fills in its job.
func (n *Node) prepare(kind algo.Op, req *api.Request, j *job) error {
	if err := n.validate(kind, req); err != nil {
		return err
	}
	policies := n.policies.Load()
	rule, err := n.resolve(policies.Set, req)
	if err != nil {
		return err
	}
	j.rule, j.counts = rule, policies.counters(rule, req.Policy).Stripe()
	if j.mode == Shadow {
		j.rule = new(*rule)
		j.rule.Shadow = true
	}
	op := &j.Op
	op.Policy, op.Key, op.Detail = req.Policy, req.Key, req.Detail
	op.Terms, op.TierGiven = rule.Terms, req.Tier != ""
	if op.ID = req.ID; op.ID != "" {
		op.Digest = request.Digest(req, rule.Limits)
	}
	call := &op.Call
	call.Op, call.Limits, call.Cost, call.StartsOn = kind, rule.Limits, req.Cost, req.StartsOn
	if kind.Traits().Decides {
		call.Cost, op.FailClosed = max(call.Cost, 1), rule.OnFailure == policy.Deny
	}
	// A valid request has only the fields that its operation takes.
	if req.Peek {
		call.Op = algo.Peek
	}
	if !req.At.IsZero() {
		call.At = req.At.UnixNano()
	}
	if !rule.Limits.Plain() || req.Costs != nil || req.Reserve || req.Wait > 0 {
		if err := j.prepareWork(req); err != nil {
			return err
		}
	}
	if kind == algo.Grant {
		return prepareGrant(req, op)
	}
	if call.Name = req.Name; req.Name != "" {
		return checkLimitName(rule.Limits, req.Name)
	}
	return nil
}

func (n *Node) validate(kind algo.Op, req *api.Request) error {
	if n.closed.Load() {
		return api.ErrClosed
	}
	return request.Validate(kind, req)
}

func checkLimitName(limits *algo.Limits, name string) error {
	names := make([]string, limits.Len())
	for i := range names {
		if names[i] = limits.At(i).Name; names[i] == name {
			return nil
		}
	}
	return request.Invalid("name", "the policy has no limit %.64q; give one of %q, or none to reset all", name, names)
}

func (n *Node) resolve(set *policy.Set, req *api.Request) (*policy.Rule, error) {
	switch {
	case len(req.Limits) == 0:
		return set.Resolve(req.Policy, req.Tier, req.Key)
	case set.Has(req.Policy):
		return nil, request.Invalid("limits", "the policy %q is defined on the node; leave the limits out, or use another name", req.Policy)
	case strings.Contains(req.Policy, store.PartMark):
		return nil, request.Invalid("policy", "the name has the byte 0xff; use UTF-8")
	case req.Tier != "":
		return nil, request.Invalid("tier", "inline limits have no tiers; leave it out")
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
