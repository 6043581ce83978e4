package store

import (
	"slices"
	"time"
)

// ticketUse is how long a ticket counts as in use after its lease, or after its
// check if it has none. Few calls to a model take longer.
const ticketUse = 5 * time.Minute

// shedding is how a kind that refuses no record makes room: those with the earliest
// set go.
type shedding struct {
	// spare gives records that are in use as much room again. The tickets of one busy
	// key are all in one table, while abandoned ones may fill the share elsewhere.
	spare bool
	// inUse is how long after its set a record is in use.
	inUse time.Duration
	// live and protected say that a record which is shed counts as such an eviction.
	live, protected bool
}

// crowded reports whether a kind has no room for a record, and this table has more
// than an even part of its share. So a flood in one partition costs the others nothing.
func (t *Table) crowded(k kind, bytes int) bool {
	s := t.store
	return !t.staged && !s.fits(k, bytes) && int64(len(t.recordsOf(k))*bytes*len(s.tables)) > s.share(k)
}

// makeRoom is for a new record of a kind that sheds. It keeps the kind within about
// twice its share.
func (t *Table) makeRoom(k kind, bytes int) {
	if t.crowded(k, bytes) && (!k.rules().sheds.spare || t.store.byKind[k].Load() >= 2*t.store.share(k)) {
		t.shed(k, t.oldestEighth(k))
	}
}

// shedLapsed frees the spare room of records which are no longer in use.
func (t *Table) shedLapsed(wall int64) {
	for i := range t.records {
		k := kind(i)
		for sheds := k.rules().sheds; sheds != nil && sheds.spare && t.crowded(k, recordBytes); {
			oldest := t.oldestEighth(k)
			if oldest > wall-int64(sheds.inUse) {
				break
			}
			t.shed(k, oldest)
		}
	}
}

func (t *Table) shed(k kind, upTo int64) {
	dropped, sheds := t.dropUpTo(k, upTo, 0), k.rules().sheds
	if sheds.live {
		t.store.evictedLive.Add(dropped)
	}
	if sheds.protected {
		t.store.evictedProtected.Add(dropped)
	}
}

// oldestEighth returns, by a sample, the set up to which an eighth of the table's
// records of a kind lie. Dropping that many pays for looking at all.
func (t *Table) oldestEighth(k kind) (set int64) {
	sample := make([]int64, 0, 128)
	for _, r := range t.recordsOf(k) {
		if sample = append(sample, r.set); len(sample) == cap(sample) {
			break
		}
	}
	slices.Sort(sample)
	return sample[len(sample)/8]
}

// dropUpTo drops records by their set, and returns how many would have outlasted wall.
func (t *Table) dropUpTo(k kind, set, wall int64) (live uint64) {
	most := 1 + len(t.recordsOf(k))/4 // many may have one time
	for n, r := range t.recordsOf(k) {
		if r.set <= set && most > 0 {
			most--
			if t.discardRecord(recordID{k, n}); r.expires > wall {
				live++
			}
		}
	}
	return live
}
