package store

import (
	"encoding/binary"
	"time"

	"github.com/weir/weir/internal/core/version"
)

// Override denies or allows a key outright.
type Override struct {
	Allow bool
	// Until is the wall time at which it ends. One that was lifted has zero.
	Until int64
}

// overrideBytes is the length of an override's value: Allow, then Until in little-endian order.
const overrideBytes = 9

func (o Override) value() string {
	var allow byte
	if o.Allow {
		allow = 1
	}
	return string(binary.LittleEndian.AppendUint64([]byte{allow}, uint64(o.Until)))
}

func overrideOf(r record) Override {
	if len(r.value) < overrideBytes {
		return Override{}
	}
	return Override{r.value[0] != 0, int64(binary.LittleEndian.Uint64([]byte(r.value[1:overrideBytes])))}
}

func overrideHasEnded(r record, wall int64) bool { return overrideOf(r).Until <= wall }

// Override returns the override in force for a key.
func (t *Table) Override(key *Key, wall int64) (Override, bool) {
	overrides := t.recordsOf(overrideKind)
	if overrides == nil {
		return Override{}, false
	}
	o := overrideOf(overrides[key.name])
	return o, o.Until > wall
}

// SetOverride sets or lifts a key's override. Overrides are never evicted, so
// it refuses a new one once they fill their share of the budget.
func (t *Table) SetOverride(key *Key, o Override, wall int64, stamp version.Stamp) bool {
	id := recordID{overrideKind, key.name}
	old, known := t.record(id)
	if !known && o.Until <= wall {
		return true
	}
	// A lift is kept until the override would have ended, to win against an
	// earlier one that was set out of sight.
	return t.admitRecord(id, record{stamp, max(wall, old.set+1), max(o.Until, old.expires), o.value()})
}

// blindLiftTime is how long LiftUnseen keeps a lift.
const blindLiftTime = 30 * 24 * time.Hour

// LiftUnseen lifts whatever override a key has in a replica that is out of reach,
// and is yet to be merged. It reports whether there was room to note that.
func (t *Table) LiftUnseen(key *Key, wall int64, stamp version.Stamp) bool {
	id := recordID{overrideKind, key.name}
	old, _ := t.record(id)
	return t.admitRecord(id, record{stamp, max(wall, old.set+1), max(wall+int64(blindLiftTime), old.expires), Override{}.value()})
}

// Overrides visits the overrides in force.
func (t *Table) Overrides(wall int64, visit func(policy, key string, o Override)) {
	for n, r := range t.recordsOf(overrideKind) {
		if o := overrideOf(r); o.Until > wall {
			visit(n.policy, n.key, o)
		}
	}
}
