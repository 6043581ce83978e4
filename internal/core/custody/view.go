package custody

import "slices"

// View is what one node knows of the cluster at one moment. It is immutable
// once its round has ended.
type View struct {
	Summary

	self      ID
	phase     Phase
	stateless bool
	ring      uint64
	// owners gives each partition's owner on the ring, and backups the backup that
	// the ring gives to those that self owns.
	owners, backups []ID
	// reports has the latest report of each node that self hears.
	reports map[ID]*Report
	own     Room
	// awaited lists new members that have had no chance to answer yet.
	awaited []ID
	// agreed says that every member has answered or failed to, and that all who
	// answer see this ring. A claim made before a member changed its view is in
	// the report that shows the change, so two nodes that agree never both start
	// a partition.
	agreed bool

	damaged bool // as in Config
	existed bool // there was a cluster before, so a partition that nobody has is lost
	absent  bool // as in Members
	missing bool // this node, or one that it hears, misses a member
	// outlived says that self is leaving, and that none of the cluster that it left
	// is serving any more.
	outlived  bool
	isolation Access
	// elapsed is the ticks since the last round, and recovery those in --recovery.
	elapsed, recovery int64

	// These digest the reports.
	highest  []Epoch
	replicas [][]candidate
	reached  map[ID]bool

	holders  []ID
	stranded []bool
}

// Summary is what a round found.
type Summary struct {
	// Ready says that every partition has had a holder, or that the node has
	// stopped waiting for that.
	Ready bool
	// Served says that the node has got past joining.
	Served bool
	// Settled says that no partition has anything left to do.
	Settled bool
	// Isolated says that the node was given members to join, and has met none.
	Isolated bool
	// Relieved says that a node which is leaving has nothing more to give, or no
	// one to give it to.
	Relieved bool
	// Held counts the partitions that the node holds, and Replicas its others.
	Held, Replicas int
	// Of those held, Incomplete may lack usage, and Unbacked have no backup though
	// there is a second node.
	Incomplete, Unbacked int
	// Unmerged counts those held of which another node has usage that is not merged.
	Unmerged int
	// Owed says that some fallback has yet to be delivered.
	Owed bool
	// HeldBytes is the protected memory of the partitions held.
	HeldBytes int64
}

func (v *View) index() {
	v.highest = make([]Epoch, len(v.owners))
	v.replicas = make([][]candidate, len(v.owners))
	v.reached = map[ID]bool{v.self: true}
	for id, report := range v.reports {
		v.reached[id] = true
		for _, heard := range report.Hears {
			v.reached[heard] = true
		}
		for _, part := range report.Parts {
			if part.Index < 0 || part.Index >= len(v.owners) {
				continue
			}
			if part.Role != Stored && part.Epoch.compare(v.highest[part.Index]) > 0 {
				v.highest[part.Index] = part.Epoch
			}
			if part.Role != Empty {
				v.replicas[part.Index] = append(v.replicas[part.Index], candidate{part, id})
			}
		}
	}
}

// Hears reports whether a node answers this one's heartbeats.
func (v *View) Hears(id ID) bool { return v.reports[id] != nil }

// OthersHear reports whether a node is out of this one's reach, but not of all.
func (v *View) OthersHear(id ID) bool { return id != v.self && !v.Hears(id) && v.reached[id] }

// gone reports whether neither this node nor any that it hears can reach id.
// A report that no longer lists id was made after id went, so it also shows all
// that id gave to its author.
func (v *View) gone(id ID) bool { return !v.reached[id] && !slices.Contains(v.awaited, id) }

// age brings up to date the count of ticks for which a condition has lasted.
func (v *View) age(ticks int64, lasts bool) int64 {
	switch {
	case !lasts:
		return 0
	case ticks == 0:
		return 1
	}
	return ticks + v.elapsed
}

// lacksBackup reports whether a holder that is staying may find no member to
// replace this node as its backup.
func (v *View) lacksBackup(holder ID) bool {
	if !v.Hears(holder) || v.reports[holder].Phase != Serving {
		return false
	}
	found := false
	for _, id := range v.reports[holder].Hears {
		if report := v.reports[id]; report != nil && report.Phase == Serving {
			if report.Room < RoomForBackups {
				return true
			}
			found = true
		}
	}
	return !found
}

func (v *View) room(id ID) Room {
	if id == v.self {
		return v.own
	}
	return v.reports[id].Room
}

// Holder returns a partition's holder as of the round, or zero.
func (v *View) Holder(index int) ID { return v.holders[index] }

// Stranded reports whether a partition has been without a holder, and without a
// replica that could take over, for so long that it is no use waiting.
func (v *View) Stranded(index int) bool { return v.stranded[index] }

// Route returns the node to send an operation to, or zero: its holder, or else
// one that can relay it there.
func (v *View) Route(holder ID, mayRelay bool) (to ID, relay bool) {
	switch {
	case v.Hears(holder):
		return holder, false
	case holder == v.self || !mayRelay || slices.Contains(v.awaited, holder):
		return 0, false
	}
	// Failing a node that hears the holder, one that hears someone whom this node
	// does not: that may have become the holder.
	unheard := func(id ID) bool { return id != v.self && !v.Hears(id) }
	for id, report := range v.reports {
		switch {
		case report.Phase != Serving:
		case slices.Contains(report.Hears, holder):
			return id, true
		case slices.ContainsFunc(report.Hears, unheard):
			to = id
		}
	}
	return to, true
}
