package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/front/route"
)

// Set holds policies and routes that are valid and ready to use. It is immutable.
type Set struct {
	policies    map[string]*compiled
	names       []string
	routes      *route.Table
	fingerprint string
	// routed has the policies that a route or every_request names.
	routed map[string]bool
}

// Rule is what applies to one key: a policy in one of its tiers. The caller
// must not modify it.
type Rule struct {
	// Tier is empty for the base limits.
	Policy, Tier string
	// Index is the policy's place in Names.
	Index     int
	Limits    *algo.Limits
	Shadow    bool
	OnFailure Failure
	// Terms is what a key's holder needs to know of the policy, for Weir's own use.
	Terms *account.Terms
}

// compiled is one policy.
type compiled struct {
	base Rule
	// written is the limits as they were given, which tiers start from.
	written   []Limit
	tiers     map[string]*Rule
	tierNames []string
	keys      map[string]*Rule
	// digests repeats the keys that are digests, for credentials that arrive raw.
	digests map[[sha256.Size]byte]*Rule
	// ranges has the keys that are addresses or ranges, which keys does not.
	ranges address.Table[*Rule]
}

// Default returns the policies of a node that has no file: one called
// "default", a token bucket of 60 a minute.
func Default() *Set {
	s, err := New(File{Policies: map[string]Policy{"default": {Limits: []Limit{{Limit: 60, Per: time.Minute}}}}})
	if err != nil {
		panic(err)
	}
	return s
}

// Resolve returns the rule for a key. An empty tier means the key's own, or
// else the base limits. Errors wrap api.ErrUnknownPolicy or api.ErrInvalid.
func (s *Set) Resolve(policy, tier, key string) (*Rule, error) {
	p := s.policies[policy]
	if p == nil {
		return nil, fmt.Errorf("%w %.128q; %s", api.ErrUnknownPolicy, policy, suggest.Remedy(policy, s.names))
	}
	if tier == "" {
		return p.ruleOf(key), nil
	}
	if rule := p.tiers[tier]; rule != nil {
		return rule, nil
	}
	return nil, fmt.Errorf("%w: tier: %s", api.ErrInvalid, p.unknownTier(tier, "tier"))
}

// CheckAssignment returns an error unless the set has the policy and the tier,
// and the numbers suit their limits. It wraps what Resolve's do.
func (s *Set) CheckAssignment(a *api.Assignment) error {
	if _, err := s.Resolve(a.Policy, a.Tier, a.Key); err != nil || len(a.Limits) == 0 {
		return err
	}
	own := make(Tier, len(a.Limits))
	for name, n := range a.Limits {
		own[name] = Numbers(n)
	}
	if _, f := s.policies[a.Policy].vary(own); f != nil {
		return fmt.Errorf("%w: %w", api.ErrInvalid, f.in("limits").error())
	}
	return nil
}

func (p *compiled) ruleOf(key string) *Rule {
	if len(p.keys) > 0 { // even an empty map costs a call
		if rule := p.keys[key]; rule != nil {
			return rule
		}
	}
	if len(p.digests) > 0 {
		var scratch [api.MaxKeyBytes]byte
		if rule := p.digests[sha256.Sum256(append(scratch[:0], key...))]; rule != nil {
			return rule
		}
	}
	if p.ranges.Len() > 0 {
		if prefix, ok := address.Parse(key); ok {
			if _, rule, ok := p.ranges.Lookup(prefix); ok {
				return rule
			}
		}
	}
	return &p.base
}

// unknownTier points to the base limits, since people look for them under a name
// such as "free" or "default". Omit is what to leave out to get them.
func (p *compiled) unknownTier(tier, omit string) string {
	if len(p.tierNames) == 0 {
		return fmt.Sprintf("policy %q has no tiers; leave the %s out to get the base limits, or define %.128q under tiers", p.base.Policy, omit, tier)
	}
	return fmt.Sprintf("policy %q has no tier %.128q; leave the %s out to get the base limits, or %s",
		p.base.Policy, tier, omit, suggest.Remedy(tier, p.tierNames))
}

// Has reports whether a policy has that name.
func (s *Set) Has(policy string) bool { return s.policies[policy] != nil }

// Names returns the policies' names, sorted.
func (s *Set) Names() []string { return slices.Clone(s.names) }

// Tiers returns the names of a policy's tiers, sorted.
func (s *Set) Tiers(policy string) []string {
	if p := s.policies[policy]; p != nil {
		return slices.Clone(p.tierNames)
	}
	return nil
}

// Warnings say what is valid, but may not do what was meant.
func (s *Set) Warnings() (warnings []string) {
	for _, name := range sortedNames(s.routed) {
		limits := s.policies[name].base.Limits
		if limits.HasSlots() {
			warnings = append(warnings, fmt.Sprintf("a route takes a slot of policy %q. Forward-auth never sees a request end, "+
				"so there each slot is held for its whole lease; only the middleware frees it sooner", name))
		}
		if units := limits.Units(); units != nil {
			warnings = append(warnings, fmt.Sprintf("a route checks policy %q, but charges nothing in %s. "+
				"Those limits deny once they are used up by a charge or a settle", name, strings.Join(units, " or ")))
		}
	}
	return warnings
}

// Fingerprint identifies the set's meaning. Comments, layout, the order of
// policies and the spelling of values do not change it.
func (s *Set) Fingerprint() string { return s.fingerprint }

// Routes returns the routes in the form that Weir's own front doors use.
// Programs reach them through package middleware.
func (s *Set) Routes() *route.Table { return s.routes }
