package custody

import "slices"

// newsTicks is time enough for the others' reports to show what they have done
// about a member that has just gone.
const newsTicks = 3

type action uint8

const (
	rest       action = iota
	claim             // take custody
	dropBackup        // go on without a backup
	back              // make another node the backup
	give              // hand the partition over, making the taker the backup first
	offer             // offer the holder a replica that this node does not need
)

// step is an action, and the node that it concerns.
type step struct {
	action action
	to     ID
}

// Observe is the event that a round has come to this partition, whose protected
// keys take so many bytes. It makes the steps that need no other node. The next
// one that does is left to the link that Bulk names.
func (p *Partition) Observe(r *Round, bytes int64) (fx Effects, bulk ID) {
	v := r.view
	if v.stateless && v.gone(p.seen.Holder) {
		// No holder hears a stateless member. So holders that have restarted from
		// older disks, or from none, may never outrank the epoch that it remembers.
		p.seen = Epoch{}
	}
	p.learn(v.highest[p.index], &fx)
	if p.role == Replica && r.excess > 0 && v.Hears(p.seen.Holder) {
		p.resigning, r.excess = true, r.excess-bytes
	}
	if p.role == Replica && v.phase == Leaving && !p.leftover() && v.lacksBackup(p.seen.Holder) {
		// A holder never gives up a backup that it hears, unless it is asked to. So
		// one that has not asked can still take over, with nothing lost.
		p.resigning = true
	}
	// Before any claim: the ticks since the last round are no part of its recovery.
	p.loss.Recovery = max(min(p.loss.Recovery, v.recovery)-v.elapsed, 0)
	p.claimDelay = max(p.claimDelay-v.elapsed, 0)
	p.takerSilent = v.age(p.takerSilent, p.role == Giving && !v.Hears(p.backup))
	next := p.plan(v)
	for ; next.action == claim || next.action == dropBackup; next = p.plan(v) {
		if next.action == claim {
			p.claim(v, &fx)
		} else {
			p.dropBackup(&fx)
		}
	}
	if next != p.step {
		p.step, p.stepDue = next, false
	}
	p.alone, p.isolated = p.holds() && p.backup == 0 && next.action == rest && !p.unmerged(v), v.isolation
	p.endLoss(v)
	p.tendFallback(v, &fx)
	r.tally(p, bytes)
	fx.Replan = false // this is the round
	return p.done(fx), next.to
}

// plan returns the next step towards the custody that the ring describes.
func (p *Partition) plan(v *View) step {
	switch holder := p.seen.Holder; {
	case p.role == Holding:
		return p.planHolder(v)
	case p.role == Giving:
		// The taker may have gone on, with a backup whose report has yet to say so.
		// If others go on hearing it, only the link to it is down.
		if v.gone(p.backup) && len(v.awaited) == 0 || p.takerSilent > newsTicks {
			return step{action: claim}
		}
	case v.gone(holder):
		if p.mayClaim(v) {
			return step{action: claim}
		}
	case v.Hears(holder) && (p.offers(Main) || p.offers(Fallback)):
		return step{offer, holder}
	}
	return step{}
}

func (p *Partition) planHolder(v *View) step {
	if p.backup != 0 && !v.Hears(p.backup) {
		return step{action: dropBackup}
	}
	owner, want := v.owners[p.index], v.owners[p.index]
	switch {
	case owner == 0:
		return step{}
	case owner == p.self:
		want = v.backups[p.index]
	case p.mayGive(v, owner):
		return step{give, owner}
	case p.backup != 0 && v.reports[p.backup].Phase != Leaving:
		return step{} // it will do until the hand-over
	}
	if want != p.backup && want != 0 && v.reports[want].Room == RoomForBackups && p.mayReplace(v, want) {
		return step{back, want}
	}
	return step{}
}

func (p *Partition) mayGive(v *View, owner ID) bool {
	report := v.reports[owner]
	// An owner with another ring might hand the partition straight back.
	return (v.phase == Leaving || report.Ring == v.ring) && report.Room >= RoomToHold && p.mayReplace(v, owner)
}

// mayReplace reports whether a member is known to have nothing that this holder
// lacks, so that it will accept a whole copy.
func (p *Partition) mayReplace(v *View, member ID) bool {
	return member == p.backup || !slices.ContainsFunc(v.replicas[p.index], func(c candidate) bool {
		return c.node == member && !p.covers(c)
	})
}

// covers reports whether this node has all of another's replica. Only a leftover's
// report says what it has.
func (p *Partition) covers(c candidate) bool {
	return c.Leftover && p.replicas[Main].version.Covers(c.Head)
}

// unmerged reports whether some member may have usage that this node lacks.
func (p *Partition) unmerged(v *View) bool {
	return slices.ContainsFunc(v.replicas[p.index], func(c candidate) bool { return !p.mayReplace(v, c.node) })
}

// mayClaim picks, for a partition whose holder is gone, the one node with the
// best replica, or the owner if no one has any.
func (p *Partition) mayClaim(v *View) bool {
	others := v.replicas[p.index]
	switch {
	case v.phase == Joining || v.owners[p.index] == 0 || p.stopped:
		// With no one to serve, a claim could only outrank a better disk.
		return false
	case p.claimDelay > 0:
		return false
	case p.role == Empty:
		return v.agreed && len(others) == 0 && v.owners[p.index] == p.self
	}
	// A replica in use does not wait for the rings to agree, but it does for a new
	// member's first report: the partition may just have been handed to that one.
	own := candidate{p.part(), p.self}
	return (v.agreed || p.role == Replica && len(v.awaited) == 0) && !slices.ContainsFunc(others, func(c candidate) bool { return c.compare(own) > 0 })
}

// offers reports whether a slot has something to settle with the holder.
func (p *Partition) offers(slot Slot) bool {
	if slot == Main {
		return p.leftover() || p.resigning
	}
	return p.Owes()
}

// Owes reports whether the fallback has writes that are not known to be safe at the holder.
func (p *Partition) Owes() bool { return p.replicas[Fallback].version.Head != p.delivered }

// tendFallback merges the fallback into a partition that this node holds. Once
// delivered it is kept for the recovery time, so that a holder which comes and
// goes does not mean a fresh limit each time.
func (p *Partition) tendFallback(v *View, fx *Effects) {
	head := p.replicas[Fallback].version.Head
	switch {
	case !p.has(Fallback):
	case !p.offers(Fallback):
		if p.fallbackIdle += v.elapsed; p.fallbackIdle > v.recovery && p.out.to == 0 {
			p.clear(Fallback, fx)
		}
	case p.role != Holding || p.stopped:
	case !p.replicas[Main].version.Covers(head):
		p.merge(p.header(Fallback), fx)
		fx.Apply = MergeFallback
	case p.safe(head):
		p.delivered, p.fallbackIdle = head, 0
	}
}

// settled reports whether nothing is left to do, as far as there is room.
func (p *Partition) settled(v *View) bool {
	owner := v.owners[p.index]
	switch {
	case owner == 0 || p.step.action != rest || p.offers(Fallback):
		return false
	case p.seen.Holder != owner && (v.gone(p.seen.Holder) || v.room(owner) >= RoomToHold):
		return false
	}
	return !p.holds() || p.role == Holding && (p.backed || p.backup == 0) && !p.unmerged(v)
}
