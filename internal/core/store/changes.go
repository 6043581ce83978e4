package store

import (
	"math"

	"github.com/weir/weir/algo"
)

// change is a key that the backup has yet to acknowledge.
type change struct {
	entry *entry
	cost  uint32 // once sent, the part of entry.unacked that went with it
}

// Track starts or stops recording changes for a backup. Stopping forgives all
// unacknowledged cost.
func (t *Table) Track(on bool) {
	t.tracked = on
	if on {
		return
	}
	for _, changes := range [][]change{t.changes, t.sent} {
		for _, c := range changes {
			c.entry.unacked, c.entry.flags = 0, 0
		}
	}
	t.changes, t.sent, t.changedOverrides = nil, nil, nil
}

// Pending returns the number of changes not yet sent.
func (t *Table) Pending() int { return len(t.changes) + len(t.changedOverrides) }

// record notes a call that changed an entry, and applies the slack rule.
func (t *Table) record(e *entry, call *algo.Call, allowed bool) (unsafe bool) {
	t.note(e)
	switch {
	case call.Op.Traits().AwaitsBackup:
		return true
	case !allowed:
		return false
	}
	unacked := int64(e.unacked) + call.Cost
	e.unacked = uint32(min(unacked, math.MaxUint32))
	return unacked > call.Limits.Slack() || unacked >= math.MaxUint32
}

func (t *Table) note(e *entry) {
	if e.flags&dirty == 0 {
		e.flags |= dirty
		t.changes = append(t.changes, change{entry: e})
	}
}

func (t *Table) noteWhole(e *entry) {
	t.note(e)
	e.flags |= whole
}

// TakeChanges encodes what has changed since the last transfer. Only one
// transfer may be unacknowledged at a time.
func (t *Table) TakeChanges(buf []byte, enc *Encoder, now algo.Time) []byte {
	for i := range t.changes {
		c := &t.changes[i]
		buf = enc.sync(buf, c.entry, now, c.entry.flags&whole != 0)
		c.cost, c.entry.flags = c.entry.unacked, 0
	}
	for _, n := range t.changedOverrides {
		if o, ok := t.overrides[n]; ok {
			buf = enc.override(buf, n, o)
		}
	}
	t.changes, t.sent, t.changedOverrides = reuse(t.sent), t.changes, nil
	return buf
}

// TakeWholeChanges encodes the keys that have changed, each whole, for a merge.
func (t *Table) TakeWholeChanges(buf []byte, enc *Encoder, now algo.Time) []byte {
	for _, c := range t.changes {
		c.entry.flags |= whole
	}
	return t.TakeChanges(buf, enc, now)
}

// TakeAll encodes the whole table for a new backup, in place of any transfer
// that was never acknowledged.
func (t *Table) TakeAll(buf []byte, enc *Encoder, now algo.Time) []byte {
	t.tracked = true
	t.changes, t.sent, t.changedOverrides = nil, nil, nil
	t.index.each(func(e *entry) {
		buf = enc.sync(buf, e, now, true)
		if e.flags = 0; e.unacked > 0 {
			t.sent = append(t.sent, change{entry: e, cost: e.unacked})
		}
	})
	return t.appendOverrides(buf, enc)
}

// Acknowledge records that the backup has the last transfer, but for the keys
// that it reports missing, which go again whole.
func (t *Table) Acknowledge(missing [][]byte) {
	for _, text := range missing {
		if !valid(text) || !t.tracked {
			continue
		}
		if e := t.index.find(view(text).hashed()); e != nil {
			t.noteWhole(e)
		}
	}
	for _, c := range t.sent {
		if c.entry.flags&whole == 0 {
			c.entry.unacked -= min(c.cost, c.entry.unacked)
		}
	}
	t.sent = reuse(t.sent)
}

// maxIdleChanges bounds the room that a table keeps for changes after a burst.
const maxIdleChanges = 64

func reuse(changes []change) []change {
	if cap(changes) > maxIdleChanges {
		return nil
	}
	clear(changes)
	return changes[:0]
}
