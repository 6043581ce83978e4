package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/internal/config/yamlfile"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/front/route"
)

// maxLimits bounds the limits of a set. Each tier holds its own copy of its
// policy's limits, however briefly it is written.
const maxLimits = 100_000

// New checks f and returns its Set, which shares no memory that the caller can
// change. The error is an *Error.
func New(f File) (*Set, error) {
	s, fault := compile(f)
	if fault != nil {
		return nil, fault.error()
	}
	return s, nil
}

func compile(file File) (*Set, *fault) {
	if len(file.Policies) == 0 {
		return nil, faultf("there are none; define one, such as api: {limits: [{limit: 60, per: 1m}]}").in("policies")
	}
	s := &Set{policies: make(map[string]*compiled, len(file.Policies)), names: sortedNames(file.Policies)}
	meaning, limits := sha256.New(), 0
	for i, name := range s.names {
		policy := file.Policies[name]
		if limits += len(policy.Limits) * (1 + len(policy.Tiers)); limits > maxLimits {
			return nil, faultf("there are more than %d limits, counting each tier's; let keys share a policy or a tier", maxLimits).in("policies")
		}
		p, f := compilePolicy(name, i, policy)
		if f != nil {
			return nil, f.in("policies", name)
		}
		s.policies[name] = p
		p.describe(meaning)
	}
	if f := s.compileRoutes(file); f != nil {
		return nil, f
	}
	s.routes.Describe(meaning)
	s.fingerprint = hex.EncodeToString(meaning.Sum(nil)[:8])
	return s, nil
}

// sortedNames makes faults, indexes and fingerprints the same on every run.
func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func compilePolicy(name string, index int, policy Policy) (*compiled, *fault) {
	if f := checkName(name); f != nil {
		return nil, f
	}
	if name == route.PreflightPolicy {
		return nil, faultf("this name is reserved for CORS preflights; use another")
	}
	if policy.OnFailure > Deny {
		return nil, faultf("%s is unknown; use Local, Allow or Deny", policy.OnFailure).in("on_failure")
	}
	limits, err := algo.NewLimits(policy.Limits, policy.Strict)
	if bad, ok := errors.AsType[*algo.LimitError](err); ok {
		if bad.Field == "limits" {
			return nil, faultf("%s", bad.Problem).in("limits")
		}
		return nil, faultf("%s", bad.Problem).in("limits", yamlfile.Index(bad.Index), bad.Field)
	}
	if policy.Penalty != nil {
		limits, err = limits.WithPenalty(*policy.Penalty)
		if bad, ok := errors.AsType[*algo.LimitError](err); ok {
			return nil, faultf("%s", bad.Problem).in("penalty", bad.Field)
		}
	}
	p := &compiled{
		base:      Rule{Policy: name, Index: index, Limits: limits, Shadow: policy.Shadow, OnFailure: policy.OnFailure},
		written:   slices.Clone(policy.Limits),
		tiers:     make(map[string]*Rule, len(policy.Tiers)),
		tierNames: sortedNames(policy.Tiers),
	}
	thresholds, f := compileThresholds(limits, policy.Notify)
	if f != nil {
		return nil, f
	}
	if len(policy.Tiers)+len(thresholds) > 0 {
		p.base.Terms = &account.Terms{Tiers: map[string]*algo.Limits{"": limits}, Thresholds: thresholds}
	}
	for _, tier := range p.tierNames {
		if f := p.addTier(tier, policy.Tiers[tier]); f != nil {
			return nil, f.in("tiers", tier)
		}
	}
	for _, key := range sortedNames(policy.Keys) {
		if f := p.addKey(key, policy.Keys[key]); f != nil {
			f.private = true
			return nil, f.in("keys", key)
		}
	}
	return p, nil
}

func checkName(name string) *fault {
	switch {
	case name == "" || len(name) > api.MaxPolicyBytes:
		return faultf("the name has %d bytes; use 1 to %d", len(name), api.MaxPolicyBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return faultf("the name is not plain text; use UTF-8 without control characters")
	}
	return nil
}

func (p *compiled) addTier(name string, tier Tier) *fault {
	if f := checkName(name); f != nil {
		return f
	}
	limits, f := p.vary(tier)
	if f != nil {
		return f
	}
	rule := p.base
	rule.Tier, rule.Limits = name, limits
	p.tiers[name], p.base.Terms.Tiers[name] = &rule, limits
	return nil
}

// vary returns the policy's limits with other numbers. It starts from the limits
// as they were written, so that a burst that was left out follows the new limit.
func (p *compiled) vary(tier Tier) (*algo.Limits, *fault) {
	limits, names := slices.Clone(p.written), make([]string, len(p.written))
	for i := range names {
		names[i] = p.base.Limits.At(i).Name
	}
	for _, limit := range sortedNames(tier) {
		i := slices.Index(names, limit)
		if i < 0 {
			return nil, faultf("the policy has no limit of this name; %s", suggest.Remedy(limit, names)).in(limit)
		}
		var f *fault
		if limits[i], f = tier[limit].apply(limits[i]); f != nil {
			return nil, f.in(limit)
		}
	}
	varied, err := p.base.Limits.Variant(limits)
	if bad, ok := errors.AsType[*algo.LimitError](err); ok {
		return nil, faultf("%s", bad.Problem).in(names[bad.Index], bad.Field)
	}
	return varied, nil
}

const numbersUnderKeys = `a key takes a tier's name here, not numbers; put the numbers under tiers and name that tier, ` +
	`or give the key its own with "weir assign KEY --policy POLICY --limit N"`

func (p *compiled) addKey(key, tier string) *fault {
	rule := p.tiers[tier]
	if rule == nil {
		if tier != "" && strings.Trim(tier, "0123456789_,. ") == "" {
			return faultf("%s", numbersUnderKeys)
		}
		return faultf("%s", p.unknownTier(tier, "key"))
	}
	if key == "" || len(key) > api.MaxKeyBytes {
		return faultf("a key has %d bytes; use 1 to %d", len(key), api.MaxKeyBytes)
	}
	if prefix, ok := address.Parse(key); ok {
		return p.addRange(prefix, rule)
	}
	if err := address.CheckTypo(key); err != nil {
		return faultf("%v", err)
	}
	if p.keys == nil {
		p.keys, p.digests = map[string]*Rule{}, map[[sha256.Size]byte]*Rule{}
	}
	if digits, ok := strings.CutPrefix(strings.ToLower(key), route.DigestPrefix); ok {
		digest, err := hex.DecodeString(digits)
		if err != nil || len(digest) != sha256.Size {
			return faultf("a digest is sha256: and 64 hex digits; make them with: printf %%s CREDENTIAL | sha256sum")
		}
		if key = route.DigestPrefix + digits; p.keys[key] != nil {
			return faultf("this digest is listed twice, in upper and lower case; remove one")
		}
		p.digests[[sha256.Size]byte(digest)] = rule
	}
	p.keys[key] = rule
	return nil
}

// describe writes the policy's meaning, for the fingerprint.
func (p *compiled) describe(w io.Writer) {
	fmt.Fprintf(w, "policy %q %q %t %d\n", p.base.Policy, p.base.Limits.Encoded(), p.base.Shadow, p.base.OnFailure)
	for _, tier := range p.tierNames {
		fmt.Fprintf(w, "tier %q %q\n", tier, p.tiers[tier].Limits.Encoded())
	}
	if terms := p.base.Terms; terms != nil && len(terms.Thresholds) > 0 {
		fmt.Fprintf(w, "notify %v\n", terms.Thresholds)
	}
	for _, key := range sortedNames(p.keys) {
		fmt.Fprintf(w, "key %q %q\n", key, p.keys[key].Tier)
	}
	for prefix, rule := range p.ranges.All() {
		fmt.Fprintf(w, "key %q %q\n", address.Key(prefix), rule.Tier)
	}
}
