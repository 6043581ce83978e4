package algo

import "time"

// Backlog returns the least time in which checks whose costs add up to an amount
// can pass one after another. The amount may be many times a limit. Slots add
// nothing to it, since they may be freed at any moment.
func (u *Usage) Backlog(limits *Limits, amount int64, now Time) (longest time.Duration) {
	var room [1]cell
	cs := u.load(&room)
	for i := range limits.list {
		l := &limits.list[i]
		if l.capacity > 0 && l.Algorithm != Concurrency {
			longest = max(longest, l.backlog(cs.stateUnder(l, now, 0), amount, now))
		}
	}
	return longest
}

func (l *compiled) backlog(s state, amount int64, now Time) time.Duration {
	a := l.algorithm
	if l.Algorithm == SlidingWindow { // it allows no more than a fixed one
		c := slidingWindow{l}.roll(countersOf(s), now.Wall)
		a, s = fixedWindow{l}, window{count: c.current, end: c.end}.state()
	}
	if l.Algorithm == TokenBucket {
		return a.wait(a.add(s, now, amount, 0), now, l.capacity)
	}
	// The amount is some whole limits, each of which takes a period, and a rest.
	periods := (amount - 1) / l.capacity
	wait := a.wait(s, now, (periods+1)*l.capacity-amount)
	if l.Algorithm != SlidingLog && periods > 0 && wait == 0 {
		// The rest fits in the running window, which may be nearly over.
		wait, periods = until(fixedWindow{l}.end(now.Wall, 0), now), periods-1
	}
	return wait + time.Duration(min(periods, int64(maxWait-wait)/l.period())*l.period())
}
