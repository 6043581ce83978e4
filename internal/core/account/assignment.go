package account

import (
	"maps"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// Assignment is a key's tier, and then a name, a limit and a burst for each limit
// of which it has its own numbers. The empty string is none.
type Assignment string

// MaxAssignmentBytes bounds a valid one.
const MaxAssignmentBytes = (1 + algo.MaxLimits) * (1 + api.MaxPolicyBytes + 16)

// unset stands for a number that is left as the tier has it.
const unset = -1

// NewAssignment encodes one that is valid.
func NewAssignment(a *api.Assignment) Assignment {
	if a.Tier == "" && len(a.Limits) == 0 {
		return ""
	}
	buf := appendName(nil, a.Tier)
	for _, name := range slices.Sorted(maps.Keys(a.Limits)) {
		buf = appendNumbers(appendName(buf, name), orUnset(a.Limits[name].Limit), orUnset(a.Limits[name].Burst))
	}
	return Assignment(buf)
}

func orUnset(n *int64) int64 {
	if n == nil {
		return unset
	}
	return *n
}

func orNil(n int64) *int64 {
	if n == unset {
		return nil
	}
	return &n
}

// Decode is the inverse of NewAssignment.
func (a Assignment) Decode(policy, key string) api.Assignment {
	decoded := api.Assignment{Policy: policy, Key: key, Tier: a.Tier()}
	for name, n := range a.numbers {
		if decoded.Limits == nil {
			decoded.Limits = make(map[string]api.Numbers)
		}
		decoded.Limits[name] = api.Numbers{Limit: orNil(n.Limit), Burst: orNil(n.Burst)}
	}
	return decoded
}

// Tier returns the tier, which is empty if only numbers were assigned.
func (a Assignment) Tier() string { return (&reader{rest: string(a)}).name() }

func (a Assignment) hasNumbers() bool { return len(a) > 1+len(a.Tier()) }

// numbers yields the key's own numbers, by the name of their limit.
func (a Assignment) numbers(yield func(string, Numbers) bool) {
	r := reader{rest: string(a)}
	for r.name(); ; {
		if name, n := r.name(), (Numbers{r.number(), r.number()}); r.failed || !yield(name, n) {
			return
		}
	}
}

// replace returns a limit's numbers with a key's own on top. A burst that equals
// its limit follows it, and a burst of zero denies everything, as in a tier.
func (own Numbers) replace(l *algo.Limit) Numbers {
	n := Numbers{l.Limit, l.Burst}
	if own.Limit != unset {
		if n.Limit = own.Limit; l.Burst == l.Limit {
			n.Burst = 0
		}
	}
	if own.Burst != unset && l.Algorithm == algo.TokenBucket {
		if n.Burst = own.Burst; n.Burst == 0 {
			n.Limit = 0
		}
	}
	return n
}
