package algo

import "time"

// slidingLog keeps every admission of the last period. Its state is a log, or
// nil, which add and refund modify in place.
type slidingLog struct{ *compiled }

// spareRecords is how far charges can grow a log past its limit.
const spareRecords = 64

// firstLive returns the index of the oldest record in (now - per, now].
func (l slidingLog) firstLive(g *log, now Time) int { return g.firstAfter(now.Mono - l.per) }

func (l slidingLog) used(s state, now Time) int64 {
	if s.log == nil {
		return 0
	}
	return s.log.costFrom(l.firstLive(s.log, now))
}

func (l slidingLog) wait(s state, now Time, target int64) time.Duration {
	g := s.log
	if g == nil || g.costFrom(0) <= target {
		return 0
	}
	last := g.n - 1 // the newest record that has to expire
	if target > 0 {
		last = g.search(func(i int) bool { return g.costFrom(i+1) <= target })
	}
	return time.Duration(max(g.at(last).mono+l.per-now.Mono, 0))
}

func (l slidingLog) add(s state, now Time, cost int64, _ int) state {
	g := s.log
	if g == nil {
		g = newLog()
	}
	if expired := l.firstLive(g, now); expired > 0 {
		g.drop(expired)
		g.shrink(busyRing)
	}
	l.push(g, now.Mono, now.Wall, cost)
	return state{log: g}
}

// push adds a record, and keeps the log's length and cost within their bounds.
func (l slidingLog) push(g *log, mono, wall, cost int64) {
	// The newer records fill the limit by themselves for as long as the folded
	// one lives, so folding changes no decision under this limit.
	if int64(g.n) >= l.limit+spareRecords {
		g.foldOldest()
	}
	g.push(mono, wall, cost)
	if g.costFrom(0) > maxUsed {
		g.keepNewest(maxUsed)
	}
}

func (l slidingLog) refund(s state, now Time, cost, at int64) (state, bool) {
	if l.used(s, now) == 0 {
		return s, false
	}
	g, left := s.log, cost
	first := l.firstLive(g, now)
	if at != 0 && at < g.at(first).wall-g.disorder {
		return s, false
	}
	for i := g.n - 1; i >= first && left > 0; i-- {
		wall := g.at(i).wall
		if at != 0 && at > wall+g.disorder {
			break
		}
		if at == 0 || at == wall {
			amount := min(left, g.cost(i))
			g.deduct(i, amount)
			left -= amount
		}
	}
	return s, left < cost
}

// plus interleaves the records of both logs, each at its own time.
func (l slidingLog) plus(s, t state, amount int64, now Time) state {
	a, b := l.newest(s, Everything, now), l.newest(t, amount, now)
	if a.left == 0 && b.left == 0 {
		return state{}
	}
	g := newLog()
	for a.left > 0 || b.left > 0 {
		older := &a
		if a.left == 0 || b.left > 0 && b.record().before(a.record()) {
			older = &b
		}
		r, newer := older.record(), older.log.costFrom(older.next+1)
		l.push(g, r.mono, r.wall, older.left-newer)
		older.next, older.left = older.next+1, newer
	}
	return state{log: g}
}

// tail is the newest part of a log.
type tail struct {
	log *log
	// left is the cost that it has: all of the records after next, and the rest in next.
	left int64
	next int
}

func (t *tail) record() *record { return t.log.at(t.next) }

// newest returns the newest live records, up to a cost of amount.
func (l slidingLog) newest(s state, amount int64, now Time) tail {
	left := min(l.used(s, now), amount)
	if left == 0 {
		return tail{}
	}
	return tail{s.log, left, s.log.search(func(i int) bool { return s.log.costFrom(i+1) < left })}
}
