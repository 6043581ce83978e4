package algo

import (
	"encoding/binary"
	"time"
)

// Reader is one that keeps a copy of a usage, and follows its changes.
type Reader uint8

// The readers, and their number.
const (
	Backup Reader = iota
	Disk
	Readers
)

// Encoder writes usages in the form that replication, hand-over and the disk
// share, and collects the definitions that they refer to. The zero value is
// ready for use.
//
// The form, in varints:
//
//	usage     = 0 | definition+1, state of each of its limits, count, displaced...
//	displaced = definition, index of the limit in it (plus 128 for a rival), age, state
//	bucket    = high and low word of the missing parts, age
//	fixed     = 0 | count, end, first
//	sliding   = previous, current, [end, unless both are 0]
//	log       = (0, running total | 1, anchor), count, [age, record...]
//	anchor    = its running total, its wall, cost from the oldest on, cost after the oldest
//	record    = time since the last, wall, cost
type Encoder struct {
	definitions []string
	indexes     map[string]int64
	// Neighbouring usages mostly have the same limits.
	last      *Limits
	lastIndex int64
}

// Reset forgets the definitions. What Definitions returned stays valid.
func (e *Encoder) Reset() {
	clear(e.indexes)
	e.definitions, e.last = nil, nil
}

// Definitions returns the limits that the usages appended so far refer to by
// index. DecodeLimits reads each. The list only grows, until Reset.
func (e *Encoder) Definitions() []string { return e.definitions }

func (e *Encoder) indexOf(limits *Limits) int64 {
	if limits == e.last {
		return e.lastIndex
	}
	index, known := e.indexes[limits.encoded]
	if !known {
		if e.indexes == nil {
			e.indexes = map[string]int64{}
		}
		index = int64(len(e.definitions))
		e.indexes[limits.encoded] = index
		e.definitions = append(e.definitions, limits.encoded)
	}
	e.last, e.lastIndex = limits, index
	return index
}

// Append appends all of u, and does not modify it.
func (e *Encoder) Append(buf []byte, u *Usage, now Time) []byte {
	return e.append(buf, u, now, Backup, true)
}

// AppendSync appends u for a reader, which must decode all that is sent to it,
// in order. Unless whole is set, a long log sends only what that reader lacks.
func (e *Encoder) AppendSync(buf []byte, u *Usage, now Time, to Reader, whole bool) []byte {
	buf = e.append(buf, u, now, to, whole)
	var room [1]cell
	for _, c := range u.load(&room) {
		if g := c.state.log; g != nil {
			g.synced[to] = int32(g.n)
		}
	}
	return buf
}

// Unsync makes the next AppendSync to each reader send all of u.
func (u *Usage) Unsync() {
	var room [1]cell
	for _, c := range u.load(&room) {
		if g := c.state.log; g != nil {
			g.unsync(0)
		}
	}
}

const rivalBit = 128

func (e *Encoder) append(buf []byte, u *Usage, now Time, to Reader, whole bool) []byte {
	var room [1]cell
	cs := u.load(&room)
	if len(cs) == 0 {
		return append(buf, 0)
	}
	current := cs.current()
	buf = appendUint(buf, e.indexOf(cs.limits())+1)
	for i := range current {
		buf = current[i].appendState(buf, now, to, whole)
	}
	buf = append(buf, byte(len(cs)-len(current)))
	for i := len(current); i < len(cs); i++ {
		buf = append(appendUint(buf, e.indexOf(cs[i].limit.set)), byte(cs[i].limit.index)+rivalBit*flag(cs[i].rival))
		buf = cs[i].appendState(appendAge(buf, cs[i].displaced, now), now, to, whole)
	}
	return buf
}

func (c *cell) appendState(buf []byte, now Time, to Reader, whole bool) []byte {
	switch c.limit.Algorithm {
	case FixedWindow:
		return windowOf(c.state).append(buf)
	case SlidingWindow:
		return countersOf(c.state).append(buf, c.limit.per)
	case SlidingLog:
		return slidingLog{c.limit}.append(buf, c.state.log, now, to, whole)
	case Concurrency: // whole, since slots leave from anywhere in the log
		return slidingLog{c.limit}.append(buf, c.state.log, now, to, true)
	default:
		return deficitOf(c.state).append(buf, now)
	}
}

func (d deficit) append(buf []byte, now Time) []byte {
	if d.parts.isZero() {
		return append(buf, 0, 0, 0)
	}
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, d.parts.hi), d.parts.lo)
	return appendAge(buf, d.at, now)
}

func (w window) append(buf []byte) []byte {
	if w.count == 0 {
		return append(buf, 0)
	}
	return appendWall(appendWall(appendUint(buf, w.count), w.end, 0), w.first, w.end)
}

func (c counters) append(buf []byte, per int64) []byte {
	buf = appendUint(appendUint(buf, c.previous), c.current)
	if c.previous|c.current == 0 {
		return buf
	}
	return appendWall(buf, c.end/per, 0)
}

// shortLog is the most records that always go whole.
const shortLog = 16

func (l slidingLog) append(buf []byte, g *log, now Time, to Reader, whole bool) []byte {
	if g == nil {
		return append(buf, 0, 0, 0)
	}
	first, synced := l.firstLive(g, now), int(g.synced[to])
	if whole || g.n-first <= shortLog || !l.anchored(g, first, synced, now) {
		buf = binary.AppendUvarint(append(buf, 0), uint64(g.sumBefore(first)))
		return g.appendFrom(buf, first, now)
	}
	anchor := g.at(synced - 1)
	buf = binary.AppendUvarint(append(buf, 1), uint64(anchor.sum))
	buf = appendWall(buf, anchor.wall, 0)
	buf = appendUint(buf, anchor.sum-g.sumBefore(first))
	buf = appendUint(buf, anchor.sum-g.at(first).sum)
	return g.appendFrom(buf, synced, now)
}

// anchored reports whether the reader will still have the newest synced record,
// which a delta builds on. It could prune one that expires while the delta travels.
func (l slidingLog) anchored(g *log, first, synced int, now Time) bool {
	transit := min(l.per/2, int64(time.Second))
	return synced > first && now.Mono-g.at(synced-1).mono < l.per-transit
}

// appendFrom appends record first and all newer ones. The two clocks run
// together, so each wall is written as its distance from where that puts it.
func (g *log) appendFrom(buf []byte, first int, now Time) []byte {
	buf = appendUint(buf, int64(g.n-first))
	if first == g.n {
		return buf
	}
	mono, wall := g.at(first).mono, int64(0)
	buf = appendAge(buf, mono, now)
	mono = min(mono, now.Mono)
	for i := first; i < g.n; i++ {
		r := g.at(i)
		step := min(r.mono, now.Mono) - mono
		buf = appendUint(appendWall(appendUint(buf, step), r.wall, wall+step), g.cost(i))
		mono, wall = mono+step, r.wall
	}
	return buf
}
