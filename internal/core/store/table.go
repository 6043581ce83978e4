package store

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// Table is one replica of a partition. Its methods need its lock held, which
// also guards whatever the caller keeps per partition.
type Table struct {
	// What every check reads comes first, to be near the lock.
	sync.Mutex
	// age advances with each sweep and each stretch of new keys. An entry notes the
	// age of its last use, which is all that a check does for eviction's sake.
	age uint16
	// tracked has the bit of each Feed that is on.
	tracked uint8
	// staged says that the table is not under the budget.
	staged bool
	// cut is the last stamp given to Cut.
	cut     version.Stamp
	records []map[name]record // by kind; nil if there are none
	index   index

	feeds [feeds]feed
	// sent is the keys with cost in the Take that the backup has yet to acknowledge.
	sent []sentCost
	// acked is the head of the last Take that it did acknowledge.
	acked version.Stamp
	marks map[*entry]marks
	// undone is the cost that undo has taken off the keys of a staged table.
	undone map[*entry]int64

	store            *Store
	id               int // in store.tables
	length           atomic.Int32
	bytes, protected int64
	idBytes          atomic.Int64 // which are in neither
	waitingEvents    int
	lists            []list
	stretch          int32      // new keys since they last advanced the age
	evicted          int32      // since the last sweep
	inserted         int        // new keys since the last sweep
	idleSweeps       uint8      // of those that evict made, how many in a row freed little
	blank            algo.Usage // where a new key is decoded, to spare an allocation
}

// Outcome is what a call's answer depends on, besides the decision.
type Outcome struct {
	// Wait says that the answer must wait for the backup: the key's unacknowledged
	// cost is past its slack, or the call gives usage back.
	Wait bool
	// Doubtful says that the key's usage may have been evicted.
	Doubtful bool
	// Unmarked is the most that a refund took off any of the key's marks.
	Unmarked int64
}

// Apply runs a call on a key's usage, and fills in the zero Decision d. If that
// says Changed, the call was a write with the given stamp.
func (t *Table) Apply(d *algo.Decision, key *Key, call *algo.Call, now algo.Time, each []algo.Standing, stamp version.Stamp) Outcome {
	if !call.Limits.Plain() {
		return t.applyParts(d, key, call, now, each, stamp)
	}
	return t.applyEntry(d, key, call, now, each, stamp)
}

// applyEntry is Apply for plain limits, or for one part of others.
func (t *Table) applyEntry(d *algo.Decision, key *Key, call *algo.Call, now algo.Time, each []algo.Standing, stamp version.Stamp) (out Outcome) {
	// A reader may have usage that this table has not: the key was evicted here,
	// or an earlier reset is still on its way. So a reset always goes to them.
	reset := call.Op == algo.Reset
	// A refund that finds nothing to give back rests on an earlier reset or refund,
	// which may be on its way too. So it waits all the same.
	out.Wait = t.tracks(Backup) && call.Op.Traits().AwaitsBackup
	e := t.index.find(key)
	if e == nil {
		var usage algo.Usage
		usage.ApplyTo(d, call, now, each)
		out.Doubtful = t.hasEvicted(key.policy, now.Wall)
		if !reset && (!d.Changed || d.Weight == algo.Empty) {
			return out
		}
		e = t.insert(key, &usage, d.Weight)
		e.set(doubtful, out.Doubtful)
	} else {
		if call.Limits.HasCalendar() && call.Op != algo.Peek {
			t.closeWindows(e, now)
		}
		if reset || !e.usage.Settled(call.Limits) {
			t.applyNewLimits(d, e, call, now, each)
		} else {
			before := e.usage.Bytes()
			e.usage.ApplyTo(d, call, now, each)
			if grown := e.usage.Bytes() - before; grown != 0 || d.Changed && d.Weight > e.class.weight {
				t.grew(e, grown, d.Weight)
			}
		}
		if e.touched != t.age && call.Op != algo.Peek {
			t.touch(e)
		}
		out.Doubtful = e.is(doubtful) && t.hasEvicted(key.policy, now.Wall)
	}
	if d.Changed = d.Changed || reset; !d.Changed {
		return out
	}
	spent := int64(0)
	if d.Allowed && (call.Op == algo.Check || call.Op == algo.Charge) {
		spent = call.Cost
	}
	if e.stamp != stamp || e.is(marked) {
		t.restamp(e, stamp, spent)
	}
	if t.tracked != 0 {
		t.feed(e, spent)
	}
	if spent == 0 {
		out.Unmarked = t.giveBack(e, call, d.Refunded)
	}
	out.Wait = out.Wait || t.tracks(Backup) && spent > 0 && e.overSlack(call.Limits)
	return out
}

// applyNewLimits is for a call that may change which definitions a key has.
func (t *Table) applyNewLimits(d *algo.Decision, e *entry, call *algo.Call, now algo.Time, each []algo.Standing) {
	var room definitionRoom
	before := e.footprint(&room)
	e.usage.ApplyTo(d, call, now, each)
	if d.Changed {
		t.repost(e, &before, d.Weight)
	}
}

// grew accounts for more bytes or a higher weight. A key gains weight at once,
// but loses it only in a sweep, so that one near the edge of a level does not
// change class with every check.
func (t *Table) grew(e *entry, bytes int, w algo.Weight) {
	var room definitionRoom
	before := e.footprint(&room)
	before.bytes -= bytes
	t.repost(e, &before, max(w, e.class.weight))
}

// Inspect visits the usage of the keys that match, under the limits last
// applied to them. It looks at every key, and visits each of its parts.
func (t *Table) Inspect(match func(key string) bool, visit func(policy, key string, u *algo.Usage)) {
	t.index.each(func(e *entry) {
		if n := e.name(); match(n.key) {
			visit(n.wholePolicy(), n.key, &e.usage)
		}
	})
}

// Len returns the number of keys. It needs no lock.
func (t *Table) Len() int { return int(t.length.Load()) }

// Bytes returns what the table's keys and records take of the budget, without
// the definitions, which tables share.
func (t *Table) Bytes() int64 { return t.bytes }

// Protected returns the part of Bytes that is protected keys and records.
func (t *Table) Protected() int64 { return t.protected }

// stretchShare makes a stretch of new keys so short that an active key is seen to
// be younger than the others well before its class has turned over.
const stretchShare = 8

func (t *Table) insert(key *Key, usage *algo.Usage, w algo.Weight) *entry {
	e := newEntry(key)
	e.usage, e.class.weight = *usage, max(w, algo.Lightest)
	t.index.add(e)
	t.length.Add(1)
	// Measured by the key's class, which may be a small part of the table.
	length := t.enter(e)
	if t.stretch++; t.stretch > length/stretchShare {
		t.age, t.stretch = t.age+1, 0
	}
	t.inserted++
	e.touched = t.age
	return e
}

// remove drops an entry that is in no list.
func (t *Table) remove(e *entry) {
	t.leave(e)
	t.index.remove(e)
	t.length.Add(-1)
	t.setMarks(e, marks{})
	if e.set(removed, true); e.is(waiting) {
		t.boundFeeds()
	}
}

// Clear drops all that the table has, and stops tracking for the backup.
// Tracking for the disk goes on, with no changes waiting.
func (t *Table) Clear() {
	t.index.each(t.leave)
	for id := range t.allRecords() {
		t.dropRecord(id)
	}
	t.forget()
}

// forget empties the table, and leaves the store's accounts as they are.
func (t *Table) forget() {
	t.index, t.records, t.marks, t.lists = index{}, nil, nil, nil
	t.feeds, t.sent, t.acked, t.cut = [feeds]feed{}, nil, version.Stamp{}, version.Stamp{}
	t.tracked &^= Backup.bit()
	t.bytes, t.protected, t.inserted, t.evicted = 0, 0, 0, 0
	t.length.Store(0)
	t.idBytes.Store(0)
}

// Replace is Clear, and then takes all that a staged table has.
func (t *Table) Replace(staged *Table) {
	t.Clear()
	t.index, t.marks, t.age = staged.index, staged.marks, staged.age
	t.length.Store(staged.length.Load())
	t.index.each(func(e *entry) { t.enter(e) })
	for id, r := range staged.allRecords() {
		t.putRecord(id, r)
	}
	t.feeds = [feeds]feed{}
	staged.forget()
}
