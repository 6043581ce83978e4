package store

import (
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// An entry counts one cost, and so do its marks and its slack. So a key has an
// entry for each part of its limits (see algo.Part), all in one table and decided
// together under its lock.
//
// The part with no unit has the key's own name. In the others' names the policy
// is followed by PartMark and the unit, and for slots by PartMark again.

// PartMark is a byte that no UTF-8 has. A policy's name must not have it.
const PartMark = "\xff"

// slotRetry is the longest that a check is told to wait for a slot. One is free
// when its lease ends at the latest, but nearly always long before.
const slotRetry = time.Second

// partRoom holds the policy of a part's name, which spares an allocation.
type partRoom [1 + MaxPolicyBytes]byte

func (k *Key) part(room *partRoom, unit string, slots bool) Key {
	if unit == "" && !slots {
		return *k
	}
	text := append(append(append(room[:1], k.policy...), PartMark...), unit...)
	if slots {
		text = append(text, PartMark...)
	}
	text = text[:min(len(text), len(room))] // only a peer's nonsense is that long
	text[0] = byte(len(text) - 1)
	policy := view(text).policy
	return Key{name{policy, k.key}, hashOf(policy, k.key)}
}

// wholePolicy returns the policy of an entry, which may be that of a part.
func (n name) wholePolicy() string {
	policy, _, _ := strings.Cut(n.policy, PartMark)
	return policy
}

// applyParts is Apply for limits that are not plain.
func (t *Table) applyParts(d *algo.Decision, key *Key, call *algo.Call, now algo.Time, each []algo.Standing, stamp version.Stamp) Outcome {
	if call.Op == algo.Check {
		peek := *call
		peek.Op = algo.Peek
		if out := t.eachPart(d, key, &peek, now, each, stamp); !d.Allowed {
			return out
		}
		*d = algo.Decision{}
	}
	return t.eachPart(d, key, call, now, each, stamp)
}

func (t *Table) eachPart(d *algo.Decision, key *Key, call *algo.Call, now algo.Time, each []algo.Standing, stamp version.Stamp) (out Outcome) {
	var (
		room      partRoom
		standings []algo.Standing
	)
	if each != nil {
		standings = make([]algo.Standing, algo.MaxLimits)
	}
	c, parts := *call, call.Limits.Parts()
	for n := range parts {
		p, own := &parts[n], []algo.Standing(nil)
		if each != nil {
			own = standings[:len(p.Places)]
		}
		var of algo.Decision
		partKey := key.part(&room, p.Unit, p.Slots)
		c.Limits, c.Cost = p.Limits, partCost(p, call)
		o := t.applyEntry(&of, &partKey, &c, now, own, stamp)
		out.Wait, out.Doubtful = out.Wait || o.Wait, out.Doubtful || o.Doubtful
		if p.Slots {
			of.RetryAfter = min(of.RetryAfter, slotRetry)
		} else if p.Unit == "" {
			d.Refunded, out.Unmarked = of.Refunded, o.Unmarked
		}
		for i, s := range own {
			if p.Slots {
				s.RetryAfter = min(s.RetryAfter, slotRetry)
			}
			each[p.Places[i]] = s
		}
		d.Bind(p, &of, n == 0)
	}
	return out
}

// partCost returns what a call costs one part.
func partCost(p *algo.Part, call *algo.Call) int64 {
	switch {
	case call.Op == algo.Peek && call.Cost > 0:
		return max(p.Cost(call), 1) // a limit with nothing left denies even what costs it nothing
	case call.Op == algo.Peek, p.Slots && call.Op != algo.Check:
		return 0
	}
	return p.Cost(call)
}

// Backlog returns the least time in which a check can pass, after others whose
// costs add up to those of ahead.
func (t *Table) Backlog(key *Key, call, ahead *algo.Call, now algo.Time) (longest time.Duration) {
	var room partRoom
	for _, p := range call.Limits.Parts() {
		partKey, usage := key.part(&room, p.Unit, p.Slots), new(algo.Usage)
		if e := t.index.find(&partKey); e != nil {
			usage = &e.usage
		}
		longest = max(longest, usage.Backlog(p.Limits, max(p.Cost(call)+p.Cost(ahead), 1), now))
	}
	return longest
}
