package algo

import "time"

// fixedWindow counts the cost in the running window.
type fixedWindow struct{ *compiled }

// window is a fixed window's state. It runs until its end, whatever happens to
// the clock, the time zone or starts_on in the meantime.
type window struct {
	count int64
	// first is the earliest Wall time of a charge that is counted here.
	first int64
	end   int64
}

func windowOf(s state) window { return window{s.x, s.y, s.z} }

func (w window) state() state { return state{x: w.count, y: w.first, z: w.end} }

func (fixedWindow) used(s state, now Time) int64 {
	if w := windowOf(s); now.Wall < w.end {
		return w.count
	}
	return 0
}

func (f fixedWindow) wait(s state, now Time, target int64) time.Duration {
	if f.used(s, now) <= target {
		return 0
	}
	return until(windowOf(s).end, now)
}

func (f fixedWindow) add(s state, now Time, cost int64, startsOn int) state {
	w := windowOf(s)
	if f.used(s, now) == 0 {
		return window{cost, now.Wall, f.end(now.Wall, startsOn)}.state()
	}
	return window{min(w.count+cost, maxUsed), min(w.first, now.Wall), w.end}.state()
}

// end returns the end of the window that holds wall.
func (f fixedWindow) end(wall int64, startsOn int) int64 {
	if f.Calendar == 0 {
		return windowStart(wall, f.per) + f.per
	}
	if startsOn == 0 {
		startsOn = f.StartsOn
	}
	return f.Calendar.next(time.Unix(0, wall).In(f.zone), startsOn).UnixNano()
}

func (f fixedWindow) refund(s state, now Time, cost, at int64) (state, bool) {
	w := windowOf(s)
	if f.used(s, now) == 0 || at != 0 && (at < w.first || at >= w.end) {
		return s, false
	}
	w.count -= min(cost, w.count)
	return w.state(), true
}

// plus keeps only the later window where one began after the other's end, as
// happens when a node's clock is ahead. Windows that overlap add up.
func (f fixedWindow) plus(s, t state, amount int64, now Time) state {
	v, w := windowOf(s), windowOf(t)
	w.count = min(f.used(t, now), amount)
	switch {
	case w.count == 0:
		return s
	case f.used(s, now) == 0 || w.first >= v.end:
		return w.state()
	case v.first >= w.end:
		return s
	}
	return window{min(v.count+w.count, maxUsed), min(v.first, w.first), max(v.end, w.end)}.state()
}
