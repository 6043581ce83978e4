package store

import (
	"iter"
	"strings"

	"github.com/weir/weir/internal/core/version"
)

// record is any state of a key other than its usage. Its times are wall times.
// The zero value has expired, and so stands for a deletion.
type record struct {
	// stamp is that of the last write. It is zero in a record that any replica may
	// write by itself, which is therefore merged, and never overwritten.
	stamp   version.Stamp
	set     int64
	expires int64
	// value means something only to the kind's accessors.
	value string
}

func (r record) stamped() bool { return r.stamp.Line != 0 }

func (r record) seenBy(v version.Vector) bool { return r.stamped() && v.Covers(r.stamp) }

type recordID struct {
	kind kind
	name name
}

// recordBytes is the heap that a record takes besides its name and its value.
const recordBytes = 168

func (id recordID) bytes(r record) int { return recordBytes + id.name.textBytes() + len(r.value) }

// clone returns a name that keeps no request or frame alive.
func (n name) clone() name { return name{strings.Clone(n.policy), strings.Clone(n.key)} }

func (t *Table) recordsOf(k kind) map[name]record {
	if int(k) >= len(t.records) {
		return nil
	}
	return t.records[k]
}

// record returns a record, which may have expired since the last sweep.
func (t *Table) record(id recordID) (record, bool) {
	r, ok := t.recordsOf(id.kind)[id.name]
	return r, ok
}

// allRecords visits the records in no order. The visitor may drop any.
func (t *Table) allRecords() iter.Seq2[recordID, record] {
	return func(yield func(recordID, record) bool) {
		for k, records := range t.records {
			for n, r := range records {
				if !yield(recordID{kind(k), n}, r) {
					return
				}
			}
		}
	}
}

// share returns the bytes that a kind may take.
func (s *Store) share(k kind) int64 { return s.budget / k.rules().share }

func (s *Store) fits(k kind, bytes int) bool { return s.byKind[k].Load()+int64(bytes) <= s.share(k) }

// admitRecord is setRecord for one that is made here. It reports false, and does
// nothing, if the record is new and its kind refuses it for lack of room.
func (t *Table) admitRecord(id recordID, r record) bool {
	_, known := t.record(id)
	if !known && !t.store.fits(id.kind, id.bytes(r)) {
		return false
	}
	t.setRecord(id, r)
	return true
}

// setRecord is putRecord, and tells both readers.
func (t *Table) setRecord(id recordID, r record) {
	t.putRecord(id, r)
	t.noteRecord(Backup, id)
	t.noteRecord(Disk, id)
}

// putRecord stores a record, or deletes one. It refuses none, since another
// replica may have answered for it already.
func (t *Table) putRecord(id recordID, r record) {
	if t.dropRecord(id); r.expires == 0 {
		return
	}
	if id.kind.rules().sheds != nil {
		t.makeRoom(id.kind, id.bytes(r))
	}
	for int(id.kind) >= len(t.records) {
		t.records = append(t.records, nil)
	}
	if t.records[id.kind] == nil {
		t.records[id.kind] = make(map[name]record)
	}
	t.records[id.kind][id.name.clone()] = r
	t.accountRecord(id, r, 1)
}

func (t *Table) dropRecord(id recordID) {
	r, ok := t.record(id)
	if !ok {
		return
	}
	t.accountRecord(id, r, -1)
	records := t.records[id.kind]
	if delete(records, id.name); len(records) == 0 {
		t.records[id.kind] = nil // a map never gives memory back
	}
}

// discardRecord is dropRecord for one that readers would drop by themselves. So
// a reader that has fallen far behind need not hear of it.
func (t *Table) discardRecord(id recordID) {
	t.dropRecord(id)
	for _, f := range t.feeds {
		if len(f.records) > len(t.recordsOf(id.kind))+spareChanges {
			delete(f.records, id)
		}
	}
}

func (t *Table) accountRecord(id recordID, r record, sign int) {
	k, bytes := id.kind, sign*id.bytes(r)
	if !t.staged {
		if tally := k.rules().tally; tally != nil {
			tally(t, id.name, r, sign)
		}
		t.store.byKind[k].Add(int64(bytes))
	}
	if k == idKind {
		t.idBytes.Add(int64(bytes))
	} else if t.account(bytes, true); !t.staged {
		t.store.account(int64(bytes), true)
	}
}

// sweepRecords keeps ids and settled tickets past their time until the cluster is whole, since a
// replica that comes back may have applied them too.
func (t *Table) sweepRecords(wall int64, whole bool) {
	for id, r := range t.allRecords() {
		tombstone := id.kind.rules().tombstone
		if r.expires <= wall && (whole || id.kind != idKind && id.kind != settledKind) || tombstone != nil && tombstone(r, wall) && !t.store.fits(id.kind, recordBytes+maxTextBytes) {
			t.discardRecord(id)
		}
	}
}
