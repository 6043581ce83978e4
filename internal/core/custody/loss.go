package custody

// Loss says that a replica may lack usage which once existed. It travels with
// the replica.
type Loss struct {
	// Incomplete makes answers degraded.
	Incomplete bool
	// Recovery is for how many more ticks policies that fail closed deny. Only a
	// partition that is known to have lost usage has any.
	Recovery int64
	// Epoch is the count of the last epoch known before the loss. Only a replica
	// about that recent brings the usage back.
	Epoch uint64
}

func (l Loss) access() Access {
	switch {
	case l.Recovery > 0:
		return Recovering
	case l.Incomplete:
		return Degraded
	}
	return Exact
}

// lossAtClaim says what the replica with which this node claims may lack.
func (p *Partition) lossAtClaim(v *View) Loss {
	latest := p.seen.Count
	for _, c := range v.replicas[p.index] {
		latest = max(latest, c.Epoch.Count) // a disk may know of a later epoch
	}
	if p.role == Empty && v.existed || p.role == Stored && v.damaged || !recent(p.epoch, latest) {
		return Loss{true, v.recovery, latest}
	}
	// What an isolated node holds stays degraded when it meets its cluster, until
	// the cluster's replica is merged.
	loss := p.loss
	loss.Incomplete = loss.Incomplete || v.Isolated
	switch p.role {
	case Stored:
		// A disk may be behind a member that is absent, one whose replica is not
		// merged yet, or a holder that this node has known of since it started.
		loss.Incomplete = loss.Incomplete || v.absent || p.unmerged(v) || p.seen != Epoch{}
	case Replica:
		// A backup that has asked to be given up may have been, and not know it.
		// In a stop of all, so may one have been replaced by a node that has stopped.
		loss.Incomplete = loss.Incomplete || p.resigning || v.outlived
	case Giving:
		loss.Incomplete = loss.Incomplete || v.outlived && v.missing
	}
	return loss
}

// recent reports whether a replica of one epoch lacks no more than the slack of
// a later one. One epoch behind is a backup that was just being replaced by
// another; one that was given up is two behind.
func recent(replica Epoch, count uint64) bool { return replica.Count+1 >= count }

// endLoss ends a loss once nobody can be expected to bring the usage back.
func (p *Partition) endLoss(v *View) {
	for _, c := range v.replicas[p.index] {
		if p.holds() && p.covers(c) {
			p.regained(c.Epoch, c.Recovering)
		}
	}
	everyone := v.agreed && !v.missing && !v.Isolated
	if p.loss.Recovery == 0 && p.role >= Replica && everyone && (!p.holds() || !p.unmerged(v)) {
		p.loss = Loss{}
	}
}

// regained notes that the holder has all of another main replica. That ends the
// recovery, unless the other is too old, or was itself restarted from nothing.
func (p *Partition) regained(other Epoch, recovering bool) {
	if !recovering && recent(other, p.loss.Epoch) {
		p.loss.Recovery = 0
	}
}
