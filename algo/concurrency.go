package algo

import (
	"cmp"
	"slices"
)

// MaxSlot is the highest id of a slot.
const MaxSlot = 1<<62 - 1

// concurrency counts the slots that are held. That is a sliding log whose period
// is the lease, and whose records have a slot's id in place of a wall time: a slot
// leaves it when it is freed, and goes to its end when it is renewed.
type concurrency struct{ slidingLog }

func slotsOf(l *compiled) concurrency { return concurrency{slidingLog{l}} }

// add takes a slot that has no id, which only its lease can free.
func (c concurrency) add(s state, now Time, cost int64, _ int) state { return c.take(s, now, cost, 0) }

func (c concurrency) take(s state, now Time, cost, slot int64) state {
	return c.slidingLog.add(s, Time{Mono: now.Mono, Wall: slot}, cost, 0)
}

// refund gives nothing back, since a cost does not say which slot it is.
func (concurrency) refund(s state, _ Time, _, _ int64) (state, bool) { return s, false }

// free gives a slot back, and returns its cost. That is 0 if it is not held.
func (c concurrency) free(s state, now Time, slot int64) (cost int64) {
	if i := c.find(s.log, now, slot); i >= 0 {
		cost = s.log.cost(i)
		s.log.deduct(i, cost)
	}
	return cost
}

// find returns the index of a slot that is held, or -1.
func (c concurrency) find(g *log, now Time, slot int64) int {
	if g != nil {
		for i := c.firstLive(g, now); i < g.n; i++ {
			if g.at(i).wall == slot {
				return i
			}
		}
	}
	return -1
}

// plus returns the slots that either side holds, each with its later lease. It
// cannot tell a slot that one side has freed from one that it has never seen, so
// whoever knows that must call Free afterwards.
func (c concurrency) plus(s, t state, _ int64, now Time) (sum state) {
	type held struct{ mono, slot, cost int64 }
	var all []held
	for _, g := range [...]*log{s.log, t.log} {
		for i := 0; g != nil && i < g.n; i++ {
			if r := g.at(i); r.mono > now.Mono-c.per {
				all = append(all, held{r.mono, r.wall, g.cost(i)})
			}
		}
	}
	slices.SortFunc(all, func(a, b held) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(b.mono, a.mono)) })
	all = slices.CompactFunc(all, func(a, b held) bool { return a.slot == b.slot && a.slot != 0 })
	slices.SortStableFunc(all, func(a, b held) int { return cmp.Compare(a.mono, b.mono) })
	for _, h := range all {
		sum = c.take(sum, Time{Mono: h.mono}, h.cost, h.slot)
	}
	return sum
}

// Free gives a slot back under every concurrency limit, and reports whether it was held.
func (u *Usage) Free(slot int64, now Time) bool { return u.move(slot, now, false) }

// Renew starts a slot's lease afresh, and reports whether it was still held.
func (u *Usage) Renew(slot int64, now Time) bool { return u.move(slot, now, true) }

func (u *Usage) move(slot int64, now Time, renew bool) (held bool) {
	var room [1]cell
	for _, c := range u.load(&room) {
		if c.limit.Algorithm != Concurrency {
			continue
		}
		if cost := slotsOf(c.limit).free(c.state, now, slot); cost > 0 {
			if held = true; renew {
				slotsOf(c.limit).take(c.state, now, cost, slot) // in place
			}
		}
	}
	return held
}
