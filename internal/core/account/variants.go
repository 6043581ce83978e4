package account

import (
	"runtime"
	"sync"
	"weak"

	"github.com/weir/weir/algo"
)

// Numbers is a limit and its burst.
type Numbers struct{ Limit, Burst int64 }

// AppendNumbers appends those of each limit.
func AppendNumbers(list []Numbers, limits *algo.Limits) []Numbers {
	for i := range limits.Len() {
		list = append(list, Numbers{limits.At(i).Limit, limits.At(i).Burst})
	}
	return list
}

// Variants shares one compiled copy of each set of limits that has other numbers
// than its policy gives. It keeps none of them alive: the keys' usage does. The
// zero value is ready, and is safe for concurrent use.
type Variants struct {
	mu sync.RWMutex
	// known is by the encoding of the policy's limits, followed by the numbers.
	known map[string]weak.Pointer[algo.Limits]
}

// Apply returns the limits of a key: those given, unless its assignment names one of
// the tiers in terms, with its own numbers and its grants on top.
func (v *Variants) Apply(limits *algo.Limits, terms *Terms, a Assignment, grants Grants, wall int64) *algo.Limits {
	if tier := a.Tier(); tier != "" && terms != nil {
		limits = terms.Tier(tier)
	}
	return v.adjust(limits, a, grants, wall)
}

// adjust returns limits with a key's own numbers, and then its grants, on top.
// Those for a limit that the policy no longer has are left out.
func (v *Variants) adjust(limits *algo.Limits, a Assignment, grants Grants, wall int64) *algo.Limits {
	if grants == "" && !a.hasNumbers() {
		return limits
	}
	numbers := AppendNumbers(make([]Numbers, 0, algo.MaxLimits), limits)
	for i := range numbers {
		l, n := limits.At(i), &numbers[i]
		for name, own := range a.numbers {
			if name == l.Name {
				*n = own.replace(l)
			}
		}
		for g := range grants.all {
			if g.Limit == l.Name && g.Until > wall && l.Algorithm == algo.FixedWindow {
				n.Limit = min(n.Limit+g.Amount, algo.MaxAmount)
			}
		}
	}
	return v.With(limits, numbers)
}

// With returns limits with other numbers, or as they are if those do not suit them.
func (v *Variants) With(limits *algo.Limits, numbers []Numbers) *algo.Limits {
	key := append(make([]byte, 0, 1024), limits.Encoded()...)
	for _, n := range numbers {
		key = appendNumbers(key, n.Limit, n.Burst)
	}
	v.mu.RLock()
	variant := v.known[string(key)].Value()
	v.mu.RUnlock()
	if variant != nil {
		return variant
	}
	if len(numbers) != limits.Len() {
		return limits
	}
	list := make([]algo.Limit, len(numbers))
	for i, n := range numbers {
		list[i] = *limits.At(i)
		list[i].Limit, list[i].Burst = n.Limit, n.Burst
	}
	variant, err := limits.Variant(list)
	if err != nil {
		return limits
	}
	v.keep(string(key), variant)
	return variant
}

func (v *Variants) keep(key string, variant *algo.Limits) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known == nil {
		v.known = make(map[string]weak.Pointer[algo.Limits])
	}
	v.known[key] = weak.Make(variant)
	runtime.AddCleanup(variant, v.forget, key)
}

func (v *Variants) forget(key string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known[key].Value() == nil {
		delete(v.known, key)
	}
}
