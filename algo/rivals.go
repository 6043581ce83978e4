package algo

import (
	"cmp"
	"time"
)

// While nodes disagree on a policy, its definitions take turns on a key. Two
// rules keep them from admitting more together than the loosest would alone.
//
// A displaced limit goes on counting what the others admit. That is not enough:
// windows with different edges would each admit a whole limit after their own.
// So once a definition has come back, which a plain reload never causes, those
// that it displaces are its rivals, and a check must also pass the loosest.

// changeover is the least time for which a displaced limit goes on counting.
const changeover = int64(time.Hour)

// period returns per, or the mean length of a calendar's windows.
func (l *compiled) period() int64 {
	const year = 365*day + day/4
	return l.per + int64([...]time.Duration{Day: day, Week: 7 * day, Month: year / 12, Year: year}[l.Calendar])
}

// faster reports whether l allows more than m in the long run.
func (l *compiled) faster(m *compiled) bool {
	return mul(m.limit, l.period()).less(mul(l.limit, m.period()))
}

// looser orders definitions by what they allow in the long run, and then by how
// their slowest limits count. Those that share that limit so stay side by side.
func (s *Limits) looser(t *Limits) bool {
	l, m := s.slowest, t.slowest
	if l.faster(m) || m.faster(l) {
		return l.faster(m)
	}
	return cmp.Or(
		cmp.Compare(m.period(), l.period()), cmp.Compare(l.Algorithm, m.Algorithm), cmp.Compare(l.Calendar, m.Calendar),
		cmp.Compare(l.Timezone, m.Timezone), cmp.Compare(l.StartsOn, m.StartsOn), cmp.Compare(l.Name, m.Name),
		cmp.Compare(s.encoded, t.encoded),
	) < 0
}

// counts reports whether cell i is charged with what is admitted: it is current,
// or was within the last hour or the last of its periods.
func (cs cells) counts(i int, now Time) bool { return i < len(cs.current()) || cs[i].recent(now) }

// recent is counts, for a displaced cell.
func (c *cell) recent(now Time) bool {
	return now.Mono-c.displaced < max(changeover, c.limit.period())
}

// loosest returns the loosest of the rival definitions, or nil if none is looser
// than the current one.
func (cs cells) loosest(now Time) (loosest *Limits) {
	best := cs.limits()
	for i := best.Len(); i < len(cs); i++ {
		if set := cs[i].limit.set; cs[i].rival && cs[i].recent(now) && set.looser(best) {
			best, loosest = set, set
		}
	}
	return loosest
}

// binds reports whether a cell is one of the loosest rival's.
func (c *cell) binds(loosest *Limits) bool {
	return c.rival && loosest != nil && c.limit.set.equal(loosest)
}

// standAsRival is stand, except that a cost above the capacity passes when
// nothing is used. The caller's own definition says what can never pass.
func (c *cell) standAsRival(asked int64, now Time) (s Standing) {
	c.limit.stand(c.state, now, c.used(now), min(asked, c.limit.capacity), &s)
	return s
}

func (cs cells) rivalsAllow(loosest *Limits, asked int64, now Time) bool {
	for i := range cs {
		if cs[i].binds(loosest) && !cs[i].standAsRival(asked, now).Allowed {
			return false
		}
	}
	return true
}

// tighten folds the standings of the loosest rival's limits into s, which is
// that of current cell i. Each goes to its namesake, or else to the first.
func (cs cells) tighten(s *Standing, i int, loosest *Limits, asked int64, now Time) {
	for j := range cs {
		name := cs[j].limit.Name
		if !cs[j].binds(loosest) || name != cs[i].limit.Name && (i > 0 || cs.limits().has(name)) {
			continue
		}
		r := cs[j].standAsRival(asked, now)
		s.Allowed, s.Remaining = s.Allowed && r.Allowed, min(s.Remaining, r.Remaining)
		if s.ResetAfter = max(s.ResetAfter, r.ResetAfter); !s.Never {
			s.RetryAfter = max(s.RetryAfter, r.RetryAfter)
		}
	}
}

// addToDisplaced charges the displaced limits that still count. One that had no
// say runs up no debt, which would lock the key out if it came back.
func (cs cells) addToDisplaced(c *Call, now Time) {
	loosest := cs.loosest(now)
	for i := len(cs.current()); i < len(cs); i++ {
		l, cost := cs[i].limit, c.Cost
		if !cs[i].binds(loosest) {
			cost = min(cost, l.remaining(cs[i].used(now)))
		}
		if cost > 0 && cs[i].recent(now) {
			cs[i].add(c, cost, now)
		}
	}
}
