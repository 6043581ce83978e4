package custody

// Role is what a node has of a partition.
type Role uint8

// The roles, in rising order of their right to the partition.
const (
	// Empty is no copy at all.
	Empty Role = iota
	// Stored is a copy read from a snapshot.
	Stored
	// Copy is the backup's copy or, once its epoch has passed, a leftover.
	Copy
	// Giving is a holder that has frozen the partition and offered it to its
	// backup. It decides nothing until it knows whether the backup took it.
	Giving
	// Holding is the holder.
	Holding
)

// Partition is one node's custody of one partition.
//
// Invariant: Role is Holding or Giving exactly when Seen names this node, and
// then Stamp.Epoch is Seen.
type Partition struct {
	Seen    Epoch // the highest epoch known; it never falls
	Stamp   Stamp
	Sources Sources

	// Backup is the one node that the holder replicates to. While there is
	// one, the slack rule applies.
	Backup ID
	sent   uint64 // the Seq last sent to Backup
	// proven is the last epoch in which the holder merged a copy, or could answer
	// past the slack.
	proven Epoch
	// deliveredTo is the holder that has merged this copy as it now is, if any.
	deliveredTo ID

	Role Role
	// Lost says that the partition restarted from nothing, and that its
	// earlier usage has not come back.
	Lost bool
	// Backed says that Backup has acknowledged a whole copy.
	Backed bool
	merged bool // Sources has changed, which only a whole copy tells Backup
	ahead  bool // no copy has the current Seq
	// presumed says that this copy is the backup only if the holder's epoch came
	// from its hand-over. After a split, it may have come from another line's.
	presumed bool
}

// Changed records a change to the holder's state. Seq has only to tell copies
// apart, so it moves once between two of them, and most checks write nothing here.
func (p *Partition) Changed() {
	if !p.ahead {
		p.Stamp.Seq++
		p.ahead = true
	}
}

// Copied returns the stamp for a copy of the state as it is now.
func (p *Partition) Copied() Stamp {
	p.ahead = false
	return p.Stamp
}

// Held reports whether this node has custody, frozen or not.
func (p *Partition) Held() bool { return p.Role >= Giving }

// Leftover reports whether this node has a copy that is not known to be the
// backup, and so must be offered to the holder.
func (p *Partition) Leftover() bool {
	return p.Role == Stored || p.Role == Copy && (p.Stamp.Epoch != p.Seen || p.presumed)
}

// Confirmed records the holder's word that it took over from this copy.
func (p *Partition) Confirmed() { p.presumed = false }

// Observe learns of an epoch. A holder that is outranked steps down, and keeps
// its state as a copy.
func (p *Partition) Observe(e Epoch) (deposed bool) {
	if e.Compare(p.Seen) <= 0 {
		return false
	}
	p.Seen = e
	if !p.Held() {
		return false
	}
	if p.Role == Giving && e == p.Stamp.Epoch.next(p.Backup) {
		p.Stamp.Epoch, p.presumed = e, true // the roles have swapped
	} else {
		// An epoch whose backup never answered added nothing worth a merge.
		p.Stamp.Epoch, p.presumed = p.proven, false
	}
	p.Role, p.Backup, p.Backed = Copy, 0, false
	return true
}

// Claim takes custody with whatever copy this node has. Missing says whether
// usage is known to have existed, in case it has none.
func (p *Partition) Claim(self ID, missing bool) {
	switch p.Role {
	case Empty:
		p.Lost = missing || p.Seen != Epoch{}
	case Stored:
		p.Sources = p.Sources.with(p.Stamp)
	case Giving:
		// If the backup did take the partition, it has kept within the slack
		// for as long as that epoch lasted.
		p.Stamp.Epoch = p.Stamp.Epoch.next(p.Backup)
		fallthrough
	default:
		p.Sources = p.Sources.with(p.Stamp.wholeEpoch())
	}
	p.Seen = Epoch{max(p.Seen.Count, p.Stamp.Epoch.Count) + claimStep, self}
	p.Stamp, p.proven = Stamp{Line: p.Seen, Epoch: p.Seen}, p.Seen
	p.Role, p.Backup, p.Backed, p.ahead, p.deliveredTo = Holding, 0, false, false, 0
}

// SetBackup replaces the holder's backup; zero drops it. The new epoch makes
// the old backup's copy a leftover.
func (p *Partition) SetBackup(to ID) {
	p.Seen = p.Seen.next(p.Seen.Holder)
	p.Stamp.Epoch = p.Seen
	p.Backup, p.Backed = to, false
	if to == 0 {
		p.proven = p.Seen
	}
}

// Drop forgets this node's copy.
func (p *Partition) Drop() { *p = Partition{Seen: p.Seen} }
