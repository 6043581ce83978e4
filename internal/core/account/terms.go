// Package account works out which limits apply to one key: those of its tier,
// with its own numbers and its grants on top. Assignments and grants live with
// their key, so this is done at its holder. It has no clock or I/O.
package account

import "github.com/weir/weir/algo"

// Terms is what a holder must know of a policy besides an operation's limits.
// They come with the operation, since the holder may have another policy file,
// or none. A policy with no tiers and no thresholds has nil. They are immutable.
type Terms struct {
	// Tiers has each tier's limits, and the base limits under the empty name.
	Tiers      map[string]*algo.Limits
	Thresholds []Threshold
}

// Threshold is a share of a fixed-window limit. A key that reaches it causes an event.
type Threshold struct {
	// Limit is an index into the policy's limits.
	Limit   int
	Percent int64
}

// MaxPercent bounds a threshold. A charge, or a shadow policy, can take a key past 100.
const MaxPercent = 1000

// Tier returns a tier's limits, or the base limits if there is no such tier.
func (t *Terms) Tier(name string) *algo.Limits {
	if limits := t.Tiers[name]; limits != nil {
		return limits
	}
	return t.Tiers[""]
}
