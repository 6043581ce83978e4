package algo

import (
	"cmp"
	"slices"
)

// Everything is an amount that covers any usage.
const Everything = 2 * maxUsed

// Merge adds up two copies of a key's usage that have been counting apart. Mine
// is the most cost that u can have and other lacks, and theirs the reverse.
//
// Either copy, with the other's newest usage added up to that cost, is at least
// the true usage, but for what a bucket refilled on both sides. So each limit
// takes the smaller of the two sums.
func (u *Usage) Merge(other *Usage, mine, theirs int64, now Time) {
	var roomA, roomB [1]cell
	a, b := u.load(&roomA), other.load(&roomB)
	if a.weigh(now) == Empty {
		a = nil
	}
	if b.weigh(now) == Empty {
		b = nil
	}
	merged := union(make(cells, 0, maxCells), a, b, now)
	for i := range merged {
		l := merged[i].limit
		s, t := a.own(l), b.own(l)
		if merged.counts(i, now) {
			s, t = a.stateUnder(l, now, 0), b.stateUnder(l, now, 0)
		}
		merged[i].state = l.smaller(l.algorithm.plus(s, t, theirs, now), l.algorithm.plus(t, s, mine, now), now)
	}
	u.store(merged)
}

// own returns the state that l has, with none inherited.
func (cs cells) own(l *compiled) state {
	if i := cs.find(l); i >= 0 {
		return cs[i].state
	}
	return state{}
}

// smaller returns the state with less used, or else the one that drains sooner.
func (l *compiled) smaller(s, t state, now Time) state {
	a := l.algorithm
	if cmp.Or(cmp.Compare(a.used(s, now), a.used(t, now)), cmp.Compare(a.wait(s, now, 0), a.wait(t, now, 0))) > 0 {
		return t
	}
	return s
}

// Cost returns the most cost that still counts, wholly or in part, under any limit.
func (u *Usage) Cost(now Time) (most int64) {
	var room [1]cell
	for _, c := range u.load(&room) {
		if most = max(most, c.used(now)); c.limit.Algorithm == SlidingWindow {
			n := slidingWindow{c.limit}.roll(countersOf(c.state), now.Wall)
			most = max(most, n.previous+n.current)
		}
	}
	return most
}

// union appends to dst, which is empty, one side's current cells and then one
// for each other limit that either side remembers.
func union(dst, a, b cells, now Time) cells {
	// Nothing says which definitions are the newer, and the next call brings
	// its own. The choice has only to be the same from both sides.
	if a == nil || b != nil && a.limits().encoded < b.limits().encoded {
		a, b = b, a
	}
	dst = append(dst, a.current()...)
	others := make([]placed, 0, 2*maxCells)
	for _, side := range [...]cells{a, b} {
		for i := range side {
			if side.remembers(i, now) {
				others = include(others, placed{side.displace(i, now), i})
			}
		}
	}
	slices.SortFunc(others, byRecency)
	for _, c := range others {
		if len(dst) < maxCells && dst.find(c.limit) < 0 {
			dst = append(dst, c.cell)
		}
	}
	return dst
}

// placed is a cell with its index among the cells that it came from.
type placed struct {
	cell
	index int
}

// include adds c to list. Where both sides have its limit, the definition that
// was used later stays.
func include(list []placed, c placed) []placed {
	for i, d := range list {
		if !d.limit.sharesState(c.limit) {
			continue
		}
		if cmp.Or(cmp.Compare(c.displaced, d.displaced), cmp.Compare(c.limit.set.encoded, d.limit.set.encoded)) > 0 {
			list[i].cell = c.cell
		}
		list[i].index, list[i].rival = min(c.index, d.index), c.rival || d.rival
		return list
	}
	return append(list, c)
}

// byRecency keeps each side's order, and does not depend on which side is which.
func byRecency(c, d placed) int {
	return cmp.Or(
		cmp.Compare(d.displaced, c.displaced),
		cmp.Compare(c.index, d.index),
		cmp.Compare(c.limit.set.encoded, d.limit.set.encoded),
		cmp.Compare(c.limit.index, d.limit.index),
	)
}
