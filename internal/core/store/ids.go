package store

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/version"
)

// An id record says that an operation with that id was applied to a key. It is
// written with the key's usage, under one stamp, so a replica has both or neither.
//
// Ids never make the store evict a key. They are outside the budget: they have
// their share on top of it, and whatever it leaves free. Past that the oldest go.

// Applied is what is remembered of an operation that had an id.
type Applied struct {
	// Digest is that of its arguments.
	Digest uint64
	// At is its wall time.
	At int64
	// Cost is what it added to the usage: less than zero in a refund.
	Cost int64
	// Unmarked is as in its Outcome.
	Unmarked int64
	// Units has the same two for the other parts of the usage.
	Units []UnitCost
	// Ticket is the id of a check's ticket, if it got one.
	Ticket string
}

// UnitCost is an Applied's Cost and Unmarked in one unit.
type UnitCost struct {
	Unit           string
	Cost, Unmarked int64
}

// maxTwins bounds the twins that a record lists.
const maxTwins = 4

// idValue is an id record's value. At is the record's set.
type idValue struct {
	Applied
	// twins are the times at which other replicas applied the id as well, where a
	// merge has since undone that.
	twins []int64
}

func (v *idValue) encode() string {
	buf := binary.AppendUvarint(make([]byte, 0, 64), v.Digest)
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(v.Cost)), uint64(v.Unmarked))
	buf = append(appendText(buf, v.Ticket), byte(len(v.Units)))
	for _, u := range v.Units {
		buf = binary.AppendUvarint(binary.AppendUvarint(appendText(buf, u.Unit), uint64(u.Cost)), uint64(u.Unmarked))
	}
	for _, at := range v.twins {
		buf = binary.AppendUvarint(buf, uint64(at))
	}
	return string(buf)
}

func idValueOf(rec record) idValue {
	r := reader{data: []byte(rec.value)}
	v := idValue{Applied: Applied{Digest: r.uint(math.MaxUint64), At: rec.set, Cost: r.cost(), Unmarked: int64(r.uint(algo.MaxAmount)), Ticket: r.text()}}
	for range r.uint(api.MaxCosts) {
		v.Units = append(v.Units, UnitCost{r.text(), r.cost(), int64(r.uint(algo.MaxAmount))})
	}
	for len(r.data) > 0 && !r.failed && len(v.twins) < maxTwins {
		v.twins = append(v.twins, int64(r.uint(math.MaxUint64)))
	}
	return v
}

// idOf names an id's record. After the key come the id, its length and the operation.
func idOf(key *Key, op algo.Op, id string) recordID {
	return recordID{idKind, name{key.policy, key.key + id + string([]byte{byte(len(id)), byte(op)})}}
}

// keyOfID is the inverse of idOf.
func keyOfID(n name) *Key {
	end := len(n.key) - 2
	if end >= 0 {
		end -= int(n.key[end])
	}
	return NewKey(n.policy, n.key[:max(end, 0)])
}

// Recall returns the operation that was applied to a key under an id.
func (t *Table) Recall(key *Key, op algo.Op, id string, wall int64) (Applied, bool) {
	if r, _ := t.record(idOf(key, op, id)); r.expires > wall {
		return idValueOf(r).Applied, true
	}
	return Applied{}, false
}

// Remember records an operation for Recall. The stamp must be that of its write.
func (t *Table) Remember(key *Key, op algo.Op, id string, a Applied, stamp version.Stamp) {
	t.setRecord(idOf(key, op, id), record{stamp, a.At, a.At + int64(account.IDLife), (&idValue{Applied: a}).encode()})
}

// Forget undoes Remember.
func (t *Table) Forget(key *Key, op algo.Op, id string) { t.setRecord(idOf(key, op, id), record{}) }

// IDs returns the bytes that ids take, and how many were forgotten before their time.
func (s *Store) IDs() (bytes int64, forgotten uint64) {
	return s.byKind[idKind].Load(), s.idsForgotten.Load()
}

// trimIDs takes from the table that has most, so that a flood on one key costs
// other keys none of their ids.
func (s *Store) trimIDs(wall int64) {
	for sure := s.share(idKind); s.byKind[idKind].Load() > sure+max(s.budget-s.Used(), 0); {
		t := s.tables[0]
		for _, other := range s.tables {
			if other.idBytes.Load() > t.idBytes.Load() {
				t = other
			}
		}
		t.Lock()
		s.idsForgotten.Add(t.dropUpTo(idKind, t.oldestEighth(idKind), wall))
		t.Unlock()
	}
}

// twins reports whether two records of one id, the earlier first, stand for two
// applications of one operation, each counted by its own side alone.
func twins(first, second record) bool {
	a, b := idValueOf(first), idValueOf(second)
	known := append(a.twins, a.At) //nolint:gocritic // a is not used again.
	shared := slices.ContainsFunc(append(b.twins, b.At), func(at int64) bool { return slices.Contains(known, at) })
	// Two nodes can apply an id in the same nanosecond, but not under one stamp.
	simultaneous := a.At == b.At && len(a.twins)+len(b.twins) == 0 && first.stamp != second.stamp
	return a.Digest == b.Digest && second.set < first.expires && (!shared || simultaneous)
}

func inOrder(a, b record) (first, second record) {
	if laterSet(a, b) == b {
		return a, b
	}
	return b, a
}

// mergeIDs keeps the application that undoRepeats leaves standing.
func mergeIDs(a, b record) record {
	first, second := inOrder(a, b)
	v, other := idValueOf(second), idValueOf(first)
	if v.Digest != other.Digest || second.set >= first.expires {
		return second
	}
	v.twins = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.twins, other.twins, []int64{other.At}))))
	v.twins = v.twins[:min(len(v.twins), maxTwins)]
	second.value = v.encode()
	return second
}

// undoRepeats comes before a merge, which adds up what two replicas have counted
// apart. An operation that was tried on both sides, as after a crash, would then
// count twice. So the side that applied it earlier takes it back first: a caller stops
// trying once it has an answer, and so has the later one's time.
func (t *Table) undoRepeats(k kind, staged *Table, mine, theirs version.Vector, now algo.Time) {
	repeats := map[*Table]map[name][]Applied{t: {}, staged: {}}
	for n, b := range staged.recordsOf(k) {
		a, ok := t.record(recordID{k, n})
		if !ok || b.seenBy(mine) || a.seenBy(theirs) {
			continue
		}
		first, second := inOrder(a, b)
		key, kept, undone := keyOfID(n), t, staged
		if first == a {
			kept, undone = staged, t
		}
		// A side that has evicted the key no longer counts its own.
		if twins(first, second) && (kept.index.find(key) != nil || !kept.hasEvicted(key.policy, now.Wall)) {
			var room partRoom
			applied := idValueOf(first).Applied
			repeats[undone][key.name] = append(repeats[undone][key.name], applied)
			if applied.Ticket != "" && applied.Ticket != idValueOf(second).Ticket {
				// Nobody will settle it, so freeClosed must free its slots.
				undone.setRecord(recordID{ticketKind, ticketName(key, applied.Ticket)}, record{})
			}
			for _, u := range applied.Units {
				part := key.part(&room, u.Unit, false).clone()
				repeats[undone][part] = append(repeats[undone][part], Applied{At: applied.At, Cost: u.Cost, Unmarked: u.Unmarked})
			}
		}
	}
	for side, byName := range repeats {
		side.undoTotals(byName)
		for n, list := range byName {
			for _, applied := range list {
				side.undo(n.hashed(), applied, now)
			}
		}
	}
}

// undo leaves a key's usage and marks as if an operation had not been applied.
func (t *Table) undo(key *Key, a Applied, now algo.Time) {
	e := t.index.find(key)
	if e == nil || e.usage.Limits() == nil || a.Cost == 0 {
		return
	}
	call := algo.Call{Op: algo.Refund, Limits: e.usage.Limits(), Cost: a.Cost, At: a.At}
	if a.Cost < 0 {
		call.Op, call.Cost = algo.Charge, -a.Cost
	}
	var d algo.Decision
	_, _ = t.update(key, now, func(u *algo.Usage) error { d = u.Apply(&call, now, nil); return nil }) // so it cannot fail
	m := t.marksOf(e)
	m.add(a.Unmarked - d.Refunded)
	t.setMarks(e, m)
	if t.feed(e, 0); t.staged {
		t.undone[e] += d.Refunded - a.Unmarked
	}
}
