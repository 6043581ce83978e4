package store

import "slices"

// shed makes room for a record of a kind that never refuses one. Only a table that
// has more than an even part of the share gives any up, so a flood in one partition
// costs the others nothing, and the kind takes at most about twice its share.
func (t *Table) shed(k kind, bytes int) {
	s, r := t.store, k.rules()
	if t.staged || s.fits(k, bytes) || int64(len(t.recordsOf(k))*bytes*len(s.tables)) <= s.budget/r.share {
		return
	}
	dropped := t.dropOldest(k, 0)
	if k != settledKind { // which only tells a repeat from a stranger
		s.evictedLive.Add(dropped)
	}
	if k == penaltyKind { // nobody else will say that a block is gone
		s.evictedProtected.Add(dropped)
	}
}

// dropOldest drops about an eighth of the table's records of a kind, by a sample,
// which pays for looking at all. It returns how many would have outlasted wall.
func (t *Table) dropOldest(k kind, wall int64) (live uint64) {
	sample := make([]int64, 0, 128)
	for _, r := range t.recordsOf(k) {
		if sample = append(sample, r.set); len(sample) == cap(sample) {
			break
		}
	}
	slices.Sort(sample)
	most := 1 + len(t.recordsOf(k))/4 // many may have one time
	for n, r := range t.recordsOf(k) {
		if r.set <= sample[len(sample)/8] && most > 0 {
			most--
			if t.discardRecord(recordID{k, n}); r.expires > wall {
				live++
			}
		}
	}
	return live
}
