package store

// An eviction record says that a table has evicted a protected key of a policy.
// It expires when that usage would have drained. Until then, any key of the
// policy that is absent, or has been made since, may be the one.

// anyPolicy names the record that stands for all policies, once there is no room
// for a record for each. The others have an empty key.
var anyPolicy = name{key: "*"}

// sureEvictionRecords is how many a table may have, however small the budget.
const sureEvictionRecords = 8

func (t *Table) recordEviction(policy string, drained int64) {
	id := recordID{evictionKind, name{policy: policy}}
	records := t.recordsOf(evictionKind)
	if _, known := records[id.name]; !known && len(records) >= sureEvictionRecords && !t.store.fits(evictionKind, id.bytes(record{})) {
		id.name = anyPolicy
	}
	if records[id.name].expires < drained {
		t.setRecord(id, record{expires: drained})
	}
}

// hasEvicted reports whether protected usage of a policy may be missing from the table.
func (t *Table) hasEvicted(policy string, wall int64) bool {
	records := t.recordsOf(evictionKind)
	return records != nil && max(records[name{policy: policy}].expires, records[anyPolicy].expires) > wall
}
