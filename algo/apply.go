package algo

import "unsafe"

// Apply performs a call. If each is not nil, it must have a place for each of
// the call's limits, and receives their standings.
func (u *Usage) Apply(c *Call, now Time, each []Standing) (d Decision) {
	u.ApplyTo(&d, c, now, each)
	return d
}

// ApplyTo is Apply into a zero Decision. Copying one that has just been written
// stalls the processor for a noticeable part of a check.
func (u *Usage) ApplyTo(d *Decision, c *Call, now Time, each []Standing) {
	if c.Op == Check && c.Cost > 0 && c.Slot == 0 && each == nil && u.limit != nil && u.limit.set.equal(c.Limits) {
		l := &c.Limits.list[0]
		s := l.check(u.lone(), now, c, d)
		u.limit, u.x, u.y, u.z, u.more = l, s.x, s.y, s.z, unsafe.Pointer(s.log)
		return
	}
	u.apply(c, now, each, d)
}

// check is apply for the commonest case: a check under the one limit that the
// key already has.
func (l *compiled) check(s state, now Time, c *Call, d *Decision) state {
	used := l.algorithm.used(s, now)
	if used+c.Cost > l.capacity {
		l.stand(s, now, used, c.Cost, &d.Standing)
		return s
	}
	s = l.algorithm.add(s, now, c.Cost, c.StartsOn)
	used += c.Cost
	d.Allowed, d.Remaining, d.ResetAfter = true, l.capacity-used, l.algorithm.wait(s, now, 0)
	d.Used, d.Changed, d.Weight = used, true, l.weigh(used, d.ResetAfter)
	return s
}

// readOnly reports whether the call must leave usage exactly as it is.
func (c *Call) readOnly() bool { return c.Op == Peek || c.Op != Reset && c.Cost == 0 }

func (u *Usage) apply(c *Call, now Time, each []Standing, d *Decision) {
	var room [1]cell
	cs := u.load(&room)
	if c.Op == Reset && c.Name == "" {
		d.Changed = len(cs) > 0
		*u, cs = Usage{}, nil
	}
	old := cs.limits()
	if old == nil || !old.equal(c.Limits) {
		u.applyNewLimits(cs, c, now, each, d)
		return
	}
	cs.perform(c, now, each, d)
	if c.readOnly() {
		return
	}
	if old != c.Limits { // the same limits at another address
		for i := range c.Limits.list {
			cs[i].limit = &c.Limits.list[i]
		}
	}
	if u.many() == nil {
		u.store(cs)
	} else if d.Changed && !cs.remembersAll(now) {
		u.Prune(now) // a key that is never idle must not wait for a sweep
	}
}

// applyNewLimits works on a copy of the cells, and keeps it if the call may
// modify usage and there is any to keep.
func (u *Usage) applyNewLimits(old cells, c *Call, now Time, each []Standing, d *Decision) {
	var cs cells
	if len(old)+c.Limits.Len() <= 2 { // spares most new keys the clearing of a large array
		cs = make(cells, 0, 2)
	} else {
		cs = make(cells, 0, maxCells)
	}
	cs = old.under(cs, c.Limits, now, c.StartsOn)
	cs.perform(c, now, each, d)
	if !c.readOnly() && (len(old) > 0 || d.Weight != Empty) {
		d.Changed = true
		u.store(cs)
	}
}

// perform does the call to cells whose current ones are under the call's limits.
func (cs cells) perform(c *Call, now Time, each []Standing, d *Decision) {
	current, asked := cs.current(), int64(0)
	switch {
	case c.Op == Check || c.Op == Peek:
		asked = c.Cost
	case c.Op == Reset:
		d.Changed = cs.reset(c.Name) || d.Changed
	case c.Cost == 0:
	case c.Op == Charge:
		cs.add(c, now)
		d.Changed = true
	case c.Op == Refund:
		d.Refunded, d.Changed = cs.refund(c, now)
	}
	var used [MaxLimits]int64
	loosest := cs.loosest(now)
	fits := loosest == nil || cs.rivalsAllow(loosest, asked, now)
	for i := range current {
		used[i] = current[i].used(now)
		fits = fits && used[i]+asked <= current[i].limit.capacity
	}
	spent := int64(0)
	if c.Op == Check && fits && asked > 0 {
		cs.add(c, now)
		spent, asked, d.Changed = asked, 0, true
	}
	d.Weight = cs.weighFrom(len(current), now)
	for i := range current {
		var s Standing
		l := current[i].limit
		l.stand(current[i].state, now, used[i]+spent, asked, &s)
		d.Weight = max(d.Weight, l.weigh(used[i]+spent, s.ResetAfter))
		if each != nil && s.Remaining < l.capacity {
			s.MoreAfter = l.algorithm.wait(current[i].state, now, l.capacity-s.Remaining-1)
		}
		if loosest != nil {
			cs.tighten(&s, i, loosest, asked, now)
		}
		if each != nil {
			each[i], s.MoreAfter = s, 0
		}
		if i == 0 || s.bindsBefore(&d.Standing) {
			d.Standing, d.Binding = s, i
		}
	}
}

func (cs cells) add(c *Call, now Time) {
	current := cs.current()
	for i := range current {
		cs[i].add(c, c.Cost, now)
	}
	if len(cs) > len(current) {
		cs.addToDisplaced(c, now)
	}
}

func (c *cell) add(call *Call, cost int64, now Time) {
	if c.limit.Algorithm == Concurrency {
		c.state = slotsOf(c.limit).take(c.state, now, cost, call.Slot)
	} else {
		c.state = c.limit.algorithm.add(c.state, now, cost, call.StartsOn)
	}
}

// refund returns the least that a current limit got back, and whether any limit got any.
func (cs cells) refund(c *Call, now Time) (least int64, changed bool) {
	at := min(max(c.At, minWall), maxWall)
	least, loosest := c.Cost, cs.loosest(now)
	for i := range cs {
		before, current := cs[i].used(now), i < len(cs.current())
		// A displaced limit that is full may never have been charged this cost.
		if !cs.counts(i, now) || !current && !cs[i].binds(loosest) && before >= cs[i].limit.capacity {
			continue
		}
		s, gave := cs[i].limit.algorithm.refund(cs[i].state, now, c.Cost, at)
		if cs[i].state, changed = s, changed || gave; current {
			least = min(least, before-cs[i].used(now))
		}
	}
	return least, changed
}

// reset clears the limit of that name, and any rival that may be it under another.
func (cs cells) reset(name string) (changed bool) {
	for i := range cs {
		renamed := cs[i].rival && !cs.limits().has(cs[i].limit.Name)
		if (cs[i].limit.Name == name || renamed && cs.limits().has(name)) && cs[i].state != (state{}) {
			cs[i].state, changed = state{}, true
		}
	}
	return changed
}

// stand fills in the zero Standing out, for a key that has used so much and
// asks for more. Asking for nothing is always allowed.
func (l *compiled) stand(s state, now Time, used, asked int64, out *Standing) {
	out.Used, out.Remaining = used, l.remaining(used)
	out.ResetAfter = l.algorithm.wait(s, now, 0)
	switch {
	case asked <= out.Remaining:
		out.Allowed = true
	case asked > l.capacity:
		out.Never = true
	default:
		out.RetryAfter = l.algorithm.wait(s, now, l.capacity-asked)
	}
}

func (l *compiled) remaining(used int64) int64 { return max(l.capacity-used, 0) }

// bindsBefore reports whether s is strictly tighter than t.
func (s *Standing) bindsBefore(t *Standing) bool {
	switch {
	case s.Never != t.Never:
		return s.Never
	case s.RetryAfter != t.RetryAfter:
		return s.RetryAfter > t.RetryAfter
	}
	return s.Remaining < t.Remaining
}
