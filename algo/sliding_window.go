package algo

import "time"

// slidingWindow counts the current fixed window in full, and the previous one
// by the share of it that still lies within the last period.
type slidingWindow struct{ *compiled }

// counters is a sliding window's state.
type counters struct {
	previous, current int64
	// end is the Wall time at which the current window ends.
	end int64
}

func countersOf(s state) counters { return counters{s.x, s.y, s.z} }

func (c counters) state() state { return state{x: c.previous, y: c.current, z: c.end} }

// roll advances c to the window that holds wall. It never moves usage backwards.
func (w slidingWindow) roll(c counters, wall int64) counters {
	switch {
	case c.previous|c.current == 0 || wall >= c.end+w.per:
		return counters{end: windowStart(wall, w.per) + w.per}
	case wall >= c.end:
		return counters{previous: c.current, end: c.end + w.per}
	}
	return c
}

func (w slidingWindow) used(s state, now Time) int64 {
	c := w.roll(countersOf(s), now.Wall)
	if c.previous == 0 {
		return c.current
	}
	share, _ := mul(c.previous, min(c.end-now.Wall, w.per)).div(w.per)
	return share + c.current
}

func (w slidingWindow) wait(s state, now Time, target int64) time.Duration {
	c := w.roll(countersOf(s), now.Wall)
	if c.current > target {
		c = counters{previous: c.current, end: c.end + w.per}
	}
	room := target - c.current
	if c.previous <= room {
		return 0
	}
	// The most that can be left of the window with floor(previous*left/per) <= room.
	left := mul(room+1, w.per).divUp(c.previous) - 1
	return max(until(c.end-left, now), 0)
}

func (w slidingWindow) add(s state, now Time, cost int64, _ int) state {
	c := w.roll(countersOf(s), now.Wall)
	c.current = min(c.current+cost, maxUsed)
	return c.state()
}

func (w slidingWindow) refund(s state, now Time, cost, at int64) (state, bool) {
	before := w.roll(countersOf(s), now.Wall)
	c, start := before, before.end-w.per
	// While the clock is behind the window, its charges go to current.
	behind := at <= now.Wall && now.Wall < start
	switch {
	case at == 0:
		c.previous -= min(max(cost-c.current, 0), c.previous)
		c.current -= min(cost, c.current)
	case behind || start <= at && at < c.end:
		c.current -= min(cost, c.current)
	case start-w.per <= at && at < start:
		c.previous -= min(cost, c.previous)
	}
	if c == before {
		return s, false
	}
	return c.state(), true
}

func (w slidingWindow) plus(s, t state, amount int64, now Time) state {
	c, d := w.roll(countersOf(s), now.Wall), w.roll(countersOf(t), now.Wall)
	later := max(c.end, d.end) - w.per
	c, d = w.roll(c, later), w.roll(d, later)
	current := min(d.current, amount)
	previous := min(d.previous, amount-current)
	return counters{min(c.previous+previous, maxUsed), min(c.current+current, maxUsed), c.end}.state()
}
