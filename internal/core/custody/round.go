package custody

import "slices"

// strandedTicks is how long a partition with no holder and no replica in use is
// waited for.
const strandedTicks = 3

// Round is one pass over the partitions: Begin, each partition's Observe, and End.
type Round struct {
	// Namesake is a live member with a better right to this node's name, if one
	// has just been found. The node is then leaving.
	Namesake ID

	view    *View
	excess  int64
	joining bool // some member is joining
	missing bool // this node itself misses a member
	parts   []Part
	orphans int
}

// tally adds a partition to the node's report and summary.
func (r *Round) tally(p *Partition, bytes int64) {
	v := r.view
	if p.role != Empty {
		r.parts = append(r.parts, p.part())
	}
	switch {
	case p.holds():
		v.Held, v.HeldBytes = v.Held+1, v.HeldBytes+bytes
		v.Incomplete += count(p.loss.Incomplete)
		v.Unbacked += count(p.backup == 0 && (v.owners[p.index] != p.self || v.backups[p.index] != 0))
		v.Unmerged += count(p.unmerged(v))
	case p.role != Empty:
		v.Replicas++
	}
	orphaned := v.gone(p.seen.Holder)
	if r.orphans += count(orphaned); orphaned && p.seen != (Epoch{}) {
		r.parts = append(r.parts, Part{Index: p.index, Epoch: p.seen})
	}
	inUse := p.role >= Replica || slices.ContainsFunc(v.replicas[p.index], func(c candidate) bool { return c.Role >= Replica })
	p.orphaned = v.age(p.orphaned, orphaned && !inUse && v.Ready)
	v.Owed = v.Owed || p.offers(Fallback)
	v.holders[p.index], v.stranded[p.index] = p.seen.Holder, p.orphaned > strandedTicks
	v.Settled = v.Settled && p.settled(v)
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
