package store

import (
	"math"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// mark is an earlier stamp of a key, and all the cost counted after it. A replica
// that has the writes up to that stamp lacks at most that cost. Losing a mark
// only makes a merge err on the high side.
type mark struct {
	stamp version.Stamp
	// with is set in the mark of a merge, which is for a replica that has both of the
	// stamps that were merged. Two holders may each merge the same two copies.
	with version.Stamp
	cost int64
}

func (m mark) ofMerge() bool { return m.with.Line != 0 }

// knownBy reports whether the mark is for a replica that has the writes which has reports.
func (m mark) knownBy(has func(version.Stamp) bool) bool {
	return has(m.stamp) && (!m.ofMerge() || has(m.with))
}

// maxMarks is the most that a key keeps. At most one of them is of a merge.
const maxMarks = 4

// marks is a key's marks, in no order that matters. Unused places have the zero stamp.
// The last is for the cost that the backup has not acknowledged.
//
// Marks are outside the budget, so that a fault never causes eviction.
type marks [maxMarks + 1]mark

func (m *marks) all() []mark {
	n := 0
	for n < len(m) && m[n].stamp.Line != 0 {
		n++
	}
	return m[:n]
}

// push adds a mark. Of two with one stamp, the lower cost is the closer bound.
// That of a merge replaces the last merge's.
func (m *marks) push(newest mark) {
	i := slices.IndexFunc(m.all(), func(old mark) bool {
		return old.ofMerge() == newest.ofMerge() && (old.ofMerge() || old.stamp == newest.stamp)
	})
	switch {
	case newest.stamp.Line == 0:
	case i < 0:
		copy(m[1:], m[:])
		m[0] = newest
	case newest.ofMerge():
		m[i] = newest
	default:
		m[i].cost = min(m[i].cost, newest.cost)
	}
}

// trim leaves maxMarks. The one that goes has the highest cost, so it says the least.
func (m *marks) trim() {
	if m[maxMarks].stamp.Line == 0 {
		return
	}
	worst := 0
	for i := range m {
		if m[i].cost >= m[worst].cost {
			worst = i
		}
	}
	copy(m[worst:], m[worst+1:])
	m[maxMarks] = mark{}
}

// add counts a cost, which is negative for one that is given back.
func (m *marks) add(cost int64) {
	for i := range m.all() {
		m[i].cost = min(max(m[i].cost+cost, 0), algo.Everything)
	}
}

func (t *Table) marksOf(e *entry) (m marks) {
	if e.is(marked) {
		m = t.marks[e]
	}
	return m
}

// allMarks is marksOf, with one more for what the backup has not acknowledged.
func (t *Table) allMarks(e *entry) marks {
	m := t.marksOf(e)
	if e.unacked < math.MaxUint32 && t.unacknowledged(e) {
		m.push(mark{stamp: t.acked, cost: int64(e.unacked)})
	}
	return m
}

// unacknowledged reports whether the backup may lack a write to the key. A refund
// or a reset that is on its way there has no cost to show for it, only its stamp.
func (t *Table) unacknowledged(e *entry) bool {
	return e.unacked > 0 || e.is(Backup.bit()) || t.acked.Line != 0 && e.stamp.Line == t.acked.Line && e.stamp.Seq > t.acked.Seq
}

func (t *Table) setMarks(e *entry, m marks) {
	if m[0].stamp.Line == 0 || e.is(removed) {
		if e.is(marked) {
			e.set(marked, false)
			delete(t.marks, e)
		}
		return
	}
	if t.marks == nil {
		t.marks = make(map[*entry]marks)
	}
	m.trim()
	t.marks[e] = m
	e.set(marked, true)
}

// Cut says that another replica has the writes up to head, and may be counting
// apart from there. So the next write to each key leaves a mark, as it does anyway
// when a new line begins.
func (t *Table) Cut(head version.Stamp) { t.cut = head }

// restamp stamps an entry that has changed and counted a cost.
func (t *Table) restamp(e *entry, stamp version.Stamp, cost int64) {
	old := e.stamp
	parted := old.Line != 0 && old != stamp && (old.Line != stamp.Line || old.Line == t.cut.Line && old.Seq <= t.cut.Seq)
	if e.stamp = stamp; parted || e.is(marked) {
		m := t.marksOf(e)
		if parted {
			m.push(mark{stamp: old})
		}
		m.add(cost)
		t.setMarks(e, m)
	}
}

// giveBack takes what a refund or a whole reset gave back off the marks. It returns
// the most that it took off any.
func (t *Table) giveBack(e *entry, call *algo.Call, refunded int64) (most int64) {
	if call.Op == algo.Reset && call.Name == "" {
		refunded = algo.Everything
		e.set(doubtful, false) // whatever was evicted is forgiven too
	}
	m := t.marksOf(e)
	for _, mark := range m.all() {
		most = max(most, min(mark.cost, refunded))
	}
	m.add(-refunded)
	t.setMarks(e, m)
	return most
}
