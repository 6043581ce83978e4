package algo

import "time"

// The functions here are about limit i of a set, which must be a fixed window.

// WindowEnd returns the end of the window that would open at a Wall time.
func (s *Limits) WindowEnd(i int, wall int64, startsOn int) int64 {
	return fixedWindow{&s.list[i]}.end(wall, startsOn)
}

// WindowStart returns the start of the window that has this end.
func (s *Limits) WindowStart(i int, end int64) int64 {
	f := fixedWindow{&s.list[i]}
	// Windows differ in length by less than a quarter, so this is in the one before.
	return f.end(end-f.period()-f.period()/4, f.startsOn(end))
}

// startsOn returns the day that a request gave for the window that has this end, or
// zero if it is the limit's own. Usage does not keep it.
func (f fixedWindow) startsOn(end int64) int {
	if f.Calendar != Month || f.end(end-1, 0) == end {
		return 0
	}
	return time.Unix(0, end).In(f.zone).Day()
}

// HasCalendar reports whether any of the limits follows a calendar.
func (s *Limits) HasCalendar() bool { return s.calendar }

// Window is what a key has used in one window of a calendar limit. Its times are
// Wall times.
type Window struct {
	Limit *Limit
	Used  int64
	// First is the time of the first cost in it, and NextEnd the end of the window
	// that follows.
	Start, First, End, NextEnd int64
}

func (c *cell) window() Window {
	f, w := fixedWindow{c.limit}, windowOf(c.state)
	return Window{&f.Limit, w.count, f.set.WindowStart(f.index, w.end), w.first, w.end, f.end(w.end, f.startsOn(w.end))}
}

// Windows returns the calendar windows that have usage.
func (u *Usage) Windows() (list []Window) {
	var room [1]cell
	for _, c := range u.load(&room).current() {
		if c.limit.Calendar != 0 && windowOf(c.state).count > 0 {
			list = append(list, c.window())
		}
	}
	return list
}

// CloseWindows takes out the calendar windows that have ended, and returns them.
// They count for nothing by then, but the next cost would overwrite their totals.
func (u *Usage) CloseWindows(now Time) (closed []Window) {
	var room [1]cell
	cs := u.load(&room)
	for i := range cs.current() {
		if c, w := &cs[i], windowOf(cs[i].state); c.limit.Calendar != 0 && w.count > 0 && w.end <= now.Wall {
			closed, c.state = append(closed, c.window()), state{}
		}
	}
	if closed != nil && u.many() == nil {
		u.store(cs)
	}
	return closed
}
