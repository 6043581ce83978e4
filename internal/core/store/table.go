package store

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/algo"
)

// Table is one partition's keys. Its methods need its lock held, which also
// guards whatever the caller keeps per partition.
type Table struct {
	// What every check reads comes first, to share a cache line with the lock.
	sync.Mutex
	overrides map[name]Override
	// age advances with each sweep and each stretch of new keys. An entry goes
	// to the front at most once per age: relinking on every check would cost more than
	// the check.
	age uint16
	// tracked says that there is a backup, so that changes are recorded.
	tracked bool
	index   index

	lists   [classes]*list // nil where a class has none
	changes []change
	sent    []change
	// changedOverrides has yet to be sent.
	changedOverrides []name

	store    *Store
	lengths  [classes]atomic.Int32 // read without the lock, to choose a victim
	peaks    [classes]int32        // of the lists
	stretch  int32                 // new keys since they last advanced the age
	evicted  int32                 // since the last sweep
	inserted int                   // new keys since the last sweep
	blank    algo.Usage            // where a new key is decoded, to spare an allocation
}

// Apply runs a call on a key's usage, and fills in the zero Decision d. Unsafe
// says that the answer must wait for the backup: the key's unacknowledged cost
// is past its slack, or usage was given back.
func (t *Table) Apply(d *algo.Decision, key *Key, call *algo.Call, now algo.Time, each []algo.Standing) (unsafe bool) {
	// The backup may have usage that this table has not: the key was evicted
	// here, or an earlier reset is still on its way. So a reset always goes there.
	reset := call.Op == algo.Reset && t.tracked
	e := t.index.find(key)
	if e == nil {
		var usage algo.Usage
		usage.ApplyTo(d, call, now, each)
		if d.Changed = d.Changed || reset; !d.Changed || d.Weight == algo.Empty && !reset {
			return false
		}
		e = t.insert(key, &usage, d.Weight)
		return t.tracked && t.record(e, call, d.Allowed)
	}
	before := e.usage.Bytes()
	e.usage.ApplyTo(d, call, now, each)
	if e.touched != t.age && call.Op != algo.Peek {
		t.touch(e)
	}
	if d.Changed = d.Changed || reset; !d.Changed {
		return false
	}
	t.changed(e, before, d.Weight)
	return t.tracked && t.record(e, call, d.Allowed)
}

// Inspect visits the usage of the keys that match, under the limits last
// applied to them. It looks at every key.
func (t *Table) Inspect(match func(key string) bool, visit func(policy, key string, u *algo.Usage)) {
	t.index.each(func(e *entry) {
		if n := e.name(); match(n.key) {
			visit(n.policy, n.key, &e.usage)
		}
	})
}

// Len returns the number of keys. It needs no lock.
func (t *Table) Len() int {
	return int(t.lengths[light].Load() + t.lengths[kept].Load() + t.lengths[heavy].Load())
}

// changed accounts for a change to an entry's usage. An entry gains protection
// at once, but loses it only in a sweep, so that a key near the threshold does
// not change lists with every check.
func (t *Table) changed(e *entry, bytesBefore int, w algo.Weight) {
	if grown := e.usage.Bytes() - bytesBefore; grown != 0 {
		t.account(e.class, grown)
	}
	if class := classOf(w); class > e.class {
		t.unlink(e)
		t.link(e, class)
	}
}

func (t *Table) insert(key *Key, usage *algo.Usage, w algo.Weight) *entry {
	// Measured by the list that the key joins, which may be a small part of the
	// table: an active key must go to its front well before it has turned over.
	class := classOf(w)
	t.inserted++
	if t.stretch++; t.stretch > t.lengths[class].Load()/8 {
		t.age, t.stretch = t.age+1, 0
	}
	e := newEntry(key)
	e.usage, e.touched = *usage, t.age
	t.index.add(e)
	t.link(e, class)
	return e
}

func (t *Table) remove(e *entry) {
	t.unlink(e)
	t.index.remove(e)
}

func (t *Table) account(class uint8, bytes int) {
	t.store.byClass[class].Add(int64(bytes))
	t.store.used.Add(int64(bytes))
}

// Clear drops all that the table has.
func (t *Table) Clear() {
	t.Track(false)
	var bytes [classes]int
	t.index.each(func(e *entry) { bytes[e.class] += e.bytes() })
	t.index = index{}
	for class := range uint8(classes) {
		t.account(class, -bytes[class])
		t.lists[class] = nil
		t.lengths[class].Store(0)
	}
	for n := range t.overrides {
		t.dropOverride(n)
	}
}
