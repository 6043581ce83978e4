package algo

// maxCells bounds the limits that one key keeps usage under.
const maxCells = 2 * MaxLimits

// cell is a key's state under one limit, with the definition last applied.
type cell struct {
	limit *compiled
	state state
	// displaced is the Mono time from which calls no longer named the limit. It
	// means nothing in a current cell.
	displaced int64
	// rival says that the limit was displaced by one that it had itself displaced:
	// definitions are taking turns. It is never set in a current cell.
	rival bool
}

func (c *cell) used(now Time) int64 { return c.limit.algorithm.used(c.state, now) }

func (c *cell) pruneLog(now Time) {
	switch g := c.state.log; {
	case g == nil:
	case c.used(now) == 0:
		c.state = state{}
	default:
		g.drop(slidingLog{c.limit}.firstLive(g, now))
		g.shrink(minRing)
	}
}

func (c *cell) admissions(now Time, most int) []Admission {
	g := c.state.log
	if g == nil || c.limit.Algorithm == Concurrency {
		return nil
	}
	var list []Admission
	first := slidingLog{c.limit}.firstLive(g, now)
	for i := g.n - 1; i >= first && len(list) < most; i-- {
		list = append(list, Admission{Wall: g.at(i).wall, Cost: g.cost(i)})
	}
	return list
}

// sharesState reports whether two limits differ at most in their numbers.
func (l *compiled) sharesState(m *compiled) bool {
	return l.countsLike(m) && l.Name == m.Name && l.Timezone == m.Timezone && l.StartsOn == m.StartsOn
}

// countsLike reports whether one limit's state means the same under the other.
func (l *compiled) countsLike(m *compiled) bool {
	return l.Algorithm == m.Algorithm && (l.per == m.per || l.Algorithm == Concurrency) && l.Calendar == m.Calendar
}

// cells is a key's state. It opens with the current cells: one for each of the
// limits last applied, in their order. Cells that those displaced follow, the
// most recent first. No two share state.
type cells []cell

// limits returns the limits last applied, or nil.
func (cs cells) limits() *Limits {
	if len(cs) == 0 {
		return nil
	}
	return cs[0].limit.set
}

func (cs cells) current() cells {
	if len(cs) == 0 {
		return nil
	}
	return cs[:cs.limits().Len()]
}

// find returns the index of the cell that shares state with l, or -1.
func (cs cells) find(l *compiled) int {
	for i := range cs {
		if cs[i].limit.sharesState(l) {
			return i
		}
	}
	return -1
}

// remembers reports whether cell i still matters.
func (cs cells) remembers(i int, now Time) bool { return cs.counts(i, now) || cs[i].used(now) > 0 }

func (cs cells) remembersAll(now Time) bool {
	for i := len(cs.current()); i < len(cs); i++ {
		if !cs.remembers(i, now) {
			return false
		}
	}
	return true
}

// appendRemembered appends the cells that still matter.
func (cs cells) appendRemembered(dst cells, now Time) cells {
	for i := range cs {
		if cs.remembers(i, now) {
			dst = append(dst, cs[i])
		}
	}
	return dst
}

// stateUnder returns the state that l would have if it were applied at now: its
// own, or else what it inherits. One that has stopped counting takes the larger.
func (cs cells) stateUnder(l *compiled, now Time, startsOn int) state {
	i := cs.find(l)
	if i < 0 {
		return cs.inheritance(l, now, startsOn)
	}
	old, s := cs[i].limit, cs[i].state
	if !cs.counts(i, now) {
		if inherited := cs.inheritance(l, now, startsOn); l.algorithm.used(inherited, now) > cs[i].used(now) {
			return inherited
		}
	}
	if l.Algorithm == TokenBucket && l.limit != old.limit {
		// The old rate holds until now.
		return tokenBucket{old}.refill(deficitOf(s), now.Mono).state()
	}
	return s
}

// inheritance returns the usage that l takes from the limit that it replaces: as
// it is where they count alike, and else as if just spent.
func (cs cells) inheritance(l *compiled, now Time, startsOn int) state {
	old := cs.replacedBy(l, now)
	if old == nil || old.used(now) == 0 {
		return state{}
	}
	if old.limit.countsLike(l) {
		return old.limit.algorithm.plus(state{}, old.state, Everything, now)
	}
	used := min(old.used(now), maxUsed)
	if old.limit.Name != l.Name { // it may be another limit altogether, so it leaves no debt
		used = min(used, max(l.capacity, 1))
	}
	return l.algorithm.add(state{}, now, used, startsOn)
}

// replacedBy returns the cell whose place l takes, or nil. That is its most
// recent namesake. Without one, l may be a current limit renamed: of those whose
// names have gone, one that counts alike, or else the one with the most used.
func (cs cells) replacedBy(l *compiled, now Time) (old *cell) {
	for i := range cs {
		if cs[i].limit.Name == l.Name && !cs[i].limit.sharesState(l) && cs.remembers(i, now) {
			return &cs[i]
		}
	}
	for i := range cs.current() {
		switch c := &cs[i]; {
		case l.set.has(c.limit.Name):
		case c.limit.countsLike(l):
			return c
		case old == nil || c.used(now) > old.used(now):
			old = c
		}
	}
	return old
}

// under appends to dst, which is empty, the cells as they would be if limits
// were applied at now. It modifies nothing, but the result shares cs's logs.
func (cs cells) under(dst cells, limits *Limits, now Time, startsOn int) cells {
	if cs.weigh(now) == Empty {
		cs = nil // as if pruned, so that the timing of sweeps decides nothing
	}
	returned := 0 // the cells before this one have had their turn since it did
	for i := range limits.list {
		l := &limits.list[i]
		dst = append(dst, cell{limit: l, state: cs.stateUnder(l, now, startsOn)})
		if j := cs.find(l); j >= len(cs.current()) && cs.counts(j, now) {
			returned = max(returned, j)
		}
	}
	for i := range cs {
		if len(dst) < maxCells && dst.current().find(cs[i].limit) < 0 && cs.remembers(i, now) {
			c := cs.displace(i, now)
			c.rival = c.rival || i < returned
			dst = append(dst, c)
		}
	}
	return dst
}

// displace returns cell i as one that is not current.
func (cs cells) displace(i int, now Time) cell {
	c := cs[i]
	if i < len(cs.current()) {
		c.displaced = now.Mono
	}
	return c
}
