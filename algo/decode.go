package algo

import (
	"errors"
	"math"
)

// ErrGap says that a log's changes do not follow on from what the usage holds.
// The cost that is missing has been put at the latest time that it can have had,
// which errs on the high side. To be exact, the sender must send the log whole.
var ErrGap = errors.New("changes to a log do not follow on from this copy")

var errDamagedUsage = errors.New("encoded usage is damaged")

// Decode replaces u with what one Append or AppendSync wrote, given the decoded
// Definitions of its Encoder. After an error other than ErrGap, u is as it was.
//
// The sender is taken to be u's Backup from here on, as it is after a hand-over.
func (u *Usage) Decode(data []byte, definitions []*Limits, now Time) (err error) {
	var room [1]cell
	d := decoder{reader: reader{data: data}, definitions: definitions, now: now}
	// Four limits need no allocation, and are little to clear where there is one.
	cs, updates := d.usage(make(cells, 0, 4), make([]logUpdate, 0, 4))
	if !d.done() {
		return errDamagedUsage
	}
	old := u.load(&room)
	for i := range updates {
		c := &cs[updates[i].cell]
		if j := old.find(c.limit); j >= 0 {
			c.state = old[j].state
		}
		if !updates[i].fits(c.state.log) {
			c.state.log, err = updates[i].estimate(now), ErrGap
		}
		c.state.log = updates[i].apply(c.state.log, now)
	}
	u.store(cs)
	return err
}

// decoder reads the form that Encoder describes.
type decoder struct {
	reader
	definitions []*Limits
	now         Time
}

// usage appends the cells that it reads. Logs are left to be updated once all
// is known to be well formed.
func (d *decoder) usage(cs cells, updates []logUpdate) (cells, []logUpdate) {
	index := d.uint(MaxAmount)
	if index == 0 {
		return cs, updates
	}
	current := d.definition(index - 1)
	for i := range current {
		cs, updates = d.cell(cs, updates, &current[i], 0)
	}
	for range d.byte(byte(maxCells - len(current))) {
		list := d.definition(d.uint(MaxAmount))
		tagged := d.byte(math.MaxUint8)
		i := int(tagged &^ rivalBit)
		if i >= len(list) || cs.find(&list[i]) >= 0 {
			d.fail()
			break
		}
		cs, updates = d.cell(cs, updates, &list[i], d.mono(d.now))
		cs[len(cs)-1].rival = tagged >= rivalBit
	}
	return cs, updates
}

func (d *decoder) definition(index int64) []compiled {
	if index >= int64(len(d.definitions)) || d.definitions[index] == nil {
		d.fail()
		return nil
	}
	return d.definitions[index].list
}

func (d *decoder) cell(cs cells, updates []logUpdate, l *compiled, displaced int64) (cells, []logUpdate) {
	var s state
	switch l.Algorithm {
	case FixedWindow:
		s = d.window().state()
	case SlidingWindow:
		s = d.counters(l.per).state()
	case SlidingLog, Concurrency:
		updates = append(updates, d.logUpdate(len(cs)))
	default:
		s = d.deficit(l.per).state()
	}
	return append(cs, cell{limit: l, state: s, displaced: displaced}), updates
}

func (d *decoder) deficit(per int64) deficit {
	parts := wide{hi: d.word(), lo: d.word()}
	d.require(!mul(maxUsed, per).less(parts))
	return deficit{parts, d.mono(d.now)}
}

func (d *decoder) window() window {
	count := d.uint(maxUsed)
	if count == 0 {
		return window{}
	}
	end := d.wall(0)
	return window{count, d.wall(end), end}
}

func (d *decoder) counters(per int64) counters {
	c := counters{previous: d.uint(maxUsed), current: d.uint(maxUsed)}
	if c.previous|c.current != 0 {
		periods := d.wall(0)
		d.require(minWall/per <= periods && periods <= maxWall/per)
		c.end = periods * per
	}
	return c
}

// logUpdate is a whole log, or what to add to one after its anchor: the newest
// record that both sides have.
type logUpdate struct {
	cell  int
	delta bool
	// sum is the running total before the new records, and so the anchor's.
	sum  int64
	wall int64 // the anchor's
	// The sender's cost up to the anchor, with and without its oldest record.
	kept, keptAfterOldest int64
	// The new records, checked but still encoded.
	count   int
	records []byte
}

func (d *decoder) logUpdate(cell int) logUpdate {
	up := logUpdate{cell: cell, delta: d.byte(1) == 1, sum: int64(d.word())}
	if up.delta {
		up.wall, up.kept, up.keptAfterOldest = d.wall(0), d.uint(maxUsed), d.uint(maxUsed)
		d.require(up.keptAfterOldest < up.kept)
	}
	up.count, up.records = int(d.uint(math.MaxInt32)), d.data
	d.records(up.count, maxUsed-up.kept, d.now, nil)
	return up
}

// records reads count records of at most room in all, and pushes them on g
// unless that is nil.
func (r *reader) records(count int, room int64, now Time, g *log) {
	if count == 0 {
		return
	}
	mono, wall := r.mono(now), int64(0)
	for ; count > 0 && !r.failed; count-- {
		step := r.uint(now.Mono - mono)
		mono, wall = mono+step, r.wall(wall+step)
		cost := r.uint(room)
		r.require(cost > 0)
		room -= cost
		if g != nil {
			g.push(mono, wall, cost)
		}
	}
}

// anchor returns the index at which g has the anchor, if it has it.
func (up *logUpdate) anchor(g *log) int {
	return g.search(func(i int) bool { return g.at(i).sum-g.base >= up.sum-g.base })
}

func (up *logUpdate) fits(g *log) bool {
	if !up.delta || g == nil {
		return !up.delta
	}
	i := up.anchor(g)
	return i < g.n && g.at(i).sum == up.sum && g.at(i).wall == up.wall
}

// estimate returns a log that a delta fits: all the cost before it, at the anchor's time.
func (up *logUpdate) estimate(now Time) *log {
	g := newLog()
	g.base = up.sum - up.kept
	g.push(now.Mono-min(max(now.Wall-up.wall, 0), maxAge), up.wall, up.kept)
	return g
}

// apply updates g, which fits, and returns it.
func (up *logUpdate) apply(g *log, now Time) *log {
	if g == nil {
		if up.count == 0 {
			return nil
		}
		g = newLog()
	}
	if up.delta {
		up.trim(g)
	} else {
		*g = log{ring: g.ring, base: up.sum, latest: minWall}
	}
	if g.n+up.count > len(g.ring) {
		g.resize(g.n + up.count)
	}
	r := reader{data: up.records}
	r.records(up.count, maxUsed, now, g)
	g.shrink(busyRing)
	g.synced[Backup] = int32(g.n)
	return g
}

// trim leaves the records from the sender's oldest to the anchor. If this copy
// has expired the sender's oldest already, it stays expired.
func (up *logUpdate) trim(g *log) {
	g.n = up.anchor(g) + 1
	g.unsync(g.n)
	g.drop(g.search(func(i int) bool { return g.costFrom(i+1) <= up.keptAfterOldest }))
	if g.costFrom(1) == up.keptAfterOldest {
		g.base = up.sum - up.kept
	} else if g.costFrom(0) > up.kept {
		g.keepNewest(up.kept)
	}
}
