package store

import (
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// Merge adds a staged replica into the table, and empties it. Mine and theirs
// say which writes the two have, and stamp names the merge itself.
//
// For each key and record: where one side has seen the other's last write, its
// state stands, and so does its absence. Otherwise both have counted apart, and
// their usage adds up.
func (t *Table) Merge(staged *Table, mine, theirs version.Vector, stamp version.Stamp, now algo.Time) {
	t.closeAllWindows(now)
	staged.closeAllWindows(now)
	tickets := t.openTickets(staged)
	t.undoRepeats(idKind, staged, mine, theirs, now)
	t.undoRepeats(settledKind, staged, mine, theirs, now)
	t.index.each(func(e *entry) {
		// A key that they lack may be one that they have reset. That is only so if
		// they have seen some of it.
		a := t.side(e, e.name().policy, mine, now)
		if (&side{vector: theirs}).lacks(&a) < algo.Everything && staged.index.find(e.key()) == nil {
			b := staged.side(nil, e.name().policy, theirs, now)
			t.mergeKey(e.key(), &a, &b, stamp, now)
		}
	})
	staged.index.each(func(e *entry) {
		key := e.key()
		a, b := t.side(t.index.find(key), key.policy, mine, now), staged.side(e, key.policy, theirs, now)
		t.mergeKey(key, &a, &b, stamp, now)
	})
	t.mergeTotals(staged, mine, theirs, stamp)
	t.mergeRecords(staged, mine, theirs, stamp)
	t.freeClosed(tickets, stamp, now)
	staged.forget()
}

// side is what one replica has of a key.
type side struct {
	entry  *entry // nil if the key is absent
	marks  marks
	vector version.Vector
	// doubtful says that the replica may have evicted the key's earlier usage.
	doubtful bool
	// undone is the cost that this merge has taken back. Other replicas with the
	// entry's stamp still have it.
	undone int64
}

func (t *Table) side(e *entry, policy string, v version.Vector, now algo.Time) side {
	s := side{entry: e, vector: v, doubtful: (e == nil || e.is(doubtful)) && t.hasEvicted(policy, now.Wall)}
	if e != nil {
		s.marks, s.undone = t.allMarks(e), t.undone[e]
	}
	return s
}

// stamp is that of the key's last write, or zero if the key is absent.
func (s *side) stamp() version.Stamp {
	if s.entry == nil {
		return version.Stamp{}
	}
	return s.entry.stamp
}

// trustsVector reports whether the side still has all that it has seen of the
// other's key. It may not, if it has evicted the key and the other has kept it.
func (s *side) trustsVector(other *side) bool { return !s.doubtful || s.entry != nil && other.doubtful }

// knows reports whether the side has the other's writes to the key up to a stamp.
// Its own copy can show that too, after its vector has forgotten the line.
func (s *side) knows(other *side, stamp version.Stamp) bool {
	if s.trustsVector(other) && s.vector.Covers(stamp) {
		return true
	}
	return s.entry != nil && (s.entry.stamp == stamp || slices.ContainsFunc(s.marks.all(), func(m mark) bool { return m.stamp == stamp || m.with == stamp }))
}

// lacks returns the most cost that the other side can have and this one has not seen.
func (s *side) lacks(other *side) int64 {
	if other.entry == nil || s.knows(other, other.entry.stamp) {
		return 0
	}
	least := int64(algo.Everything)
	for _, m := range other.marks.all() {
		if m.knownBy(func(stamp version.Stamp) bool { return s.knows(other, stamp) }) {
			least = min(least, m.cost)
		}
	}
	return least
}

// mergeKey merges their copy of a key, b, into the table's, a. One may be absent.
func (t *Table) mergeKey(key *Key, a, b *side, stamp version.Stamp, now algo.Time) {
	mine, theirs := b.lacks(a), a.lacks(b)
	if b.entry == nil && mine == algo.Everything || b.entry != nil && a.knows(b, b.entry.stamp) {
		return
	}
	other := new(algo.Usage)
	if b.entry != nil {
		other = &b.entry.usage
	}
	added, unseen := min(theirs, other.Cost(now)), int64(0)
	if b.entry != nil && (a.entry == nil && theirs == algo.Everything || a.entry != nil && b.knows(a, a.entry.stamp)) {
		other.Unsync()
		e, _ := t.update(key, now, func(u *algo.Usage) error { *u = *other; return nil })
		e.stamp = b.entry.stamp
		e.set(doubtful, b.doubtful || a.doubtful && a.entry == nil)
		t.setMarks(e, b.marks)
		t.feed(e, added)
		return
	}
	merged := mark{stamp: a.stamp(), with: b.stamp()}
	if a.entry != nil {
		unseen = min(mine, a.entry.usage.Cost(now))
	}
	e, _ := t.update(key, now, func(u *algo.Usage) error { u.Merge(other, mine, theirs, now); return nil })
	e.set(doubtful, a.doubtful || b.doubtful)
	t.restamp(e, stamp, added)
	t.feed(e, added)
	if b.entry == nil {
		return
	}
	// Their history is now this copy's too. A third replica may share only that, and
	// where no vector will show that their copy is in this one, a mark must.
	m := t.marksOf(e)
	for _, their := range append(b.marks.all(), mark{stamp: b.entry.stamp, cost: -b.undone}) {
		their.cost = min(max(their.cost+unseen, 0), algo.Everything)
		m.push(their)
		m.trim()
	}
	m.push(merged)
	t.setMarks(e, m)
}

// mergeRecords is Merge for all but usage.
func (t *Table) mergeRecords(staged *Table, mine, theirs version.Vector, stamp version.Stamp) {
	for id, a := range t.allRecords() {
		if _, ok := staged.record(id); !ok && a.seenBy(theirs) && id.kind != totalKind {
			t.setRecord(id, record{})
		}
	}
	for id, b := range staged.allRecords() {
		switch a, ok := t.record(id); {
		case b.seenBy(mine) || ok && a == b:
		case !ok || a.seenBy(theirs):
			t.setRecord(id, b)
		default:
			merged := id.kind.rules().merge(a, b)
			if merged.stamped() {
				merged.stamp = stamp
			}
			t.setRecord(id, merged)
		}
	}
}
