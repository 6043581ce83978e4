package store

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// A total is what a key used in a calendar window that has ended. It is kept until
// the next one ends.
//
// Each replica closes windows by itself: before the key's next write, in a sweep,
// or in a merge. So closing is no write, and a total has the stamp and the marks
// that its key had then. Totals that were counted apart thus add up as usage does.

// Total is the usage of a key under one limit, in a window that has ended.
type Total struct {
	Limit string
	// Tier is the one that the key was assigned, if any.
	Tier           string
	Used, Capacity int64
	Start, End     int64
}

type totalValue struct {
	Total
	// A clock that is behind can count in a window again after it was closed. First
	// is when the latest such run began, and earlier is what the others add to Used.
	first, earlier int64
	marks          marks
}

func (v *totalValue) encode() string {
	buf := appendText(make([]byte, 0, 128), v.Tier)
	for _, n := range [...]int64{v.Used, v.Capacity, v.Start, v.first, v.earlier} {
		buf = binary.AppendUvarint(buf, uint64(n))
	}
	for _, m := range v.marks.all() {
		buf = appendMark(buf, m)
	}
	return string(buf)
}

func totalValueOf(rec record) (v totalValue) {
	r := reader{data: []byte(rec.value)}
	v.Tier, v.End = r.text(), rec.set
	for _, n := range [...]*int64{&v.Used, &v.Capacity, &v.Start, &v.first, &v.earlier} {
		*n = int64(r.uint(math.MaxInt64))
	}
	for i := 0; i < len(v.marks) && len(r.data) > 0 && !r.failed; i++ {
		v.marks[i] = r.mark()
	}
	return v
}

// totalOf names a total. After the key come the limit's name, its length, and the
// window's end in eight bytes.
func totalOf(n name, limit string, end int64) recordID {
	return recordID{totalKind, name{n.policy, n.key + limit + string(binary.BigEndian.AppendUint64([]byte{byte(len(limit))}, uint64(end)))}}
}

// splitTotal is the inverse of totalOf.
func splitTotal(n name) (_ name, limit string) {
	end := len(n.key) - 9
	if end < 0 || int(n.key[end]) > end {
		return name{}, ""
	}
	start := end - int(n.key[end])
	return name{n.policy, n.key[:start]}, n.key[start:end]
}

// closeWindows turns a key's windows that have ended into totals. The readers get
// those with the key's next change at the latest, and until then have the window.
func (t *Table) closeWindows(e *entry, now algo.Time) {
	if limits := e.usage.Limits(); limits == nil || !limits.HasCalendar() {
		return
	}
	for _, w := range e.usage.CloseWindows(now) {
		n := e.name()
		assignment, _ := t.Account(&Key{name: name{n.wholePolicy(), n.key}})
		id := totalOf(n, w.Limit.Name, w.End)
		v := totalValue{Total: Total{Tier: assignment.Tier(), Capacity: w.Limit.Capacity(), Start: w.Start}, first: w.First, marks: t.allMarks(e)}
		old, known := t.record(id)
		switch was := totalValueOf(old); {
		case w.NextEnd <= now.Wall:
			continue
		case w.First > was.first:
			v.earlier = was.Used
		case e.stamp.Seq <= old.stamp.Seq:
			continue // the total came from a replica that had all of this
		default:
			v.earlier = was.earlier
		}
		v.Used = min(v.earlier+w.Used, algo.Everything)
		if r := (record{e.stamp, w.End, w.NextEnd, v.encode()}); known || t.staged {
			t.setRecord(id, r)
		} else if !t.admitRecord(id, r) {
			t.recordLostTotal(n.wholePolicy(), w)
		}
	}
}

func (t *Table) closeAllWindows(now algo.Time) {
	t.index.each(func(e *entry) { t.closeWindows(e, now) })
}

// mergeTotals adds up the totals that both sides have counted apart. It leaves the
// sum on both, so that mergeRecords finds nothing to do.
func (t *Table) mergeTotals(staged *Table, mine, theirs version.Vector, stamp version.Stamp) {
	for n, b := range staged.recordsOf(totalKind) {
		id := recordID{totalKind, n}
		a, ok := t.record(id)
		if !ok || a == b || b.seenBy(mine) || a.seenBy(theirs) {
			continue
		}
		sum, other := totalValueOf(a), totalValueOf(b)
		if a.stamp != b.stamp {
			sum.Used = min(sum.Used+other.unseenBy(mine), other.Used+sum.unseenBy(theirs), algo.Everything)
		}
		sum.Capacity, sum.first, sum.earlier, sum.marks = max(sum.Capacity, other.Capacity), max(sum.first, other.first), 0, marks{}
		a.stamp, a.value = stamp, sum.encode()
		t.setRecord(id, a)
		staged.putRecord(id, a)
	}
}

// unseenBy returns the most of the total that a replica can lack.
func (v *totalValue) unseenBy(other version.Vector) int64 {
	least := v.Used
	for _, m := range v.marks.all() {
		if m.knownBy(other.Covers) {
			least = min(least, m.cost)
		}
	}
	return least
}

// undoTotals is undo for operations whose windows have been closed since. They are
// given by the name of their usage.
func (t *Table) undoTotals(undone map[name][]Applied) {
	if len(undone) == 0 {
		return
	}
	for _, n := range slices.Collect(maps.Keys(t.recordsOf(totalKind))) {
		of, _ := splitTotal(n)
		for _, a := range undone[of] {
			r, _ := t.record(recordID{totalKind, n})
			if v := totalValueOf(r); v.Start <= a.At && a.At < v.End {
				v.Used = max(v.Used-a.Cost, 0)
				v.marks.add(a.Unmarked - max(a.Cost, 0))
				r.value = v.encode()
				t.setRecord(recordID{totalKind, n}, r)
			}
		}
	}
}

// lostTotals is the key of an eviction record which says that totals of its policy
// are missing, from its set until it expires.
const lostTotals = "totals"

func (t *Table) recordLostTotal(policy string, w algo.Window) {
	id, r := recordID{evictionKind, name{policy, lostTotals}}, record{set: w.End, expires: w.NextEnd}
	if _, known := t.record(id); !known && len(t.recordsOf(evictionKind)) >= sureEvictionRecords && !t.store.fits(evictionKind, id.bytes(r)) {
		id.name.policy = anyPolicy.policy
	}
	old, known := t.record(id)
	if known {
		r = widest(old, r)
	}
	if r != old {
		t.setRecord(id, r)
	}
}

// Lacks reports whether a policy's protected usage, or else its totals, may be
// missing from the table for want of memory.
func (t *Table) Lacks(policy string, totals bool, wall int64) bool {
	for n, r := range t.recordsOf(evictionKind) {
		if (n.wholePolicy() == policy || n.policy == anyPolicy.policy) && (n.key == lostTotals) == totals && r.set <= wall && wall < r.expires {
			return true
		}
	}
	return false
}

// Totals visits those that are kept at a time.
func (t *Table) Totals(wall int64, visit func(policy, key string, total Total)) {
	for n, r := range t.recordsOf(totalKind) {
		if of, limit := splitTotal(n); wall < r.expires {
			total := totalValueOf(r).Total
			total.Limit = limit
			visit(of.wholePolicy(), of.key, total)
		}
	}
}
