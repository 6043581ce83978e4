package store

import (
	"slices"
	"time"
)

// ticketUse is how long a ticket counts as in use after its lease, or after its
// check if it has none. Few calls to a model take longer.
const ticketUse = 5 * time.Minute

// shed makes room for a record of a kind that never refuses one. Only a table that
// has more than an even part of the share gives any up, so a flood in one partition
// costs the others nothing, and the kind takes at most about twice its share.
//
// The tickets of one busy key are all in one table, and may all be in use, while
// abandoned ones fill the share elsewhere. So they have as much room again.
// It reports whether it dropped any.
func (t *Table) shed(k kind, bytes int) bool {
	s, share := t.store, t.store.budget/k.rules().share
	if t.staged || s.fits(k, bytes) || int64(len(t.recordsOf(k))*bytes*len(s.tables)) <= share {
		return false
	}
	oldest, lapsed := t.oldestEighth(k), t.swept
	if k == ticketKind {
		lapsed -= int64(ticketUse)
	}
	if k != penaltyKind && oldest > lapsed && s.byKind[k].Load() < 2*share {
		return false
	}
	dropped := t.dropUpTo(k, oldest, 0)
	if k != settledKind { // which only tells a repeat from a stranger
		s.evictedLive.Add(dropped)
	}
	if k == penaltyKind { // nobody else will say that a block is gone
		s.evictedProtected.Add(dropped)
	}
	return true
}

// shedLapsed frees that second room of records which are no longer in use.
func (t *Table) shedLapsed(wall int64) {
	t.swept = wall
	for _, k := range [...]kind{ticketKind, settledKind} {
		for more := true; more; {
			more = t.shed(k, recordBytes)
		}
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
