package custody

import "github.com/weir/weir/internal/core/version"

// Receive is the event that a transfer has come. Room is what the node has for
// its records. If the effects are to Replace or Update, Applied gives the receipt.
func (p *Partition) Receive(from ID, h Header, room Room) (_ Receipt, fx Effects) {
	var verdict Verdict
	switch h.Kind {
	case Offer:
		verdict = p.judge(from, h, &fx)
	case Merge:
		verdict = p.receiveMerge(h, room, &fx)
	default:
		p.learn(h.Epoch, &fx)
		verdict = p.admit(h, room, &fx)
	}
	return Receipt{Verdict: verdict, Seen: p.seen}, p.done(fx)
}

// admit decides whether to apply a holder's transfer.
func (p *Partition) admit(h Header, room Room, fx *Effects) Verdict {
	head := p.replicas[Main].version.Head
	switch {
	case h.Epoch != p.seen || p.holds():
		return Stale
	case h.Kind == Changes && (p.role != Replica || head != h.Follows):
		return Resend
	case h.Give && room < RoomToHold, !h.Give && h.Kind == Whole && room < RoomForBackups:
		p.resigning = p.role == Replica // the holder will give it up
		return Refused
	case h.Kind == Changes:
		fx.Apply = Update
	case h.Version.Covers(head):
		fx.Apply = Replace
	default:
		return Refused // until the holder has merged this replica
	}
	return Accepted
}

// Applied is the event that the records of an admitted transfer are in place,
// or, if not ok, only some of them. It takes custody if that is given.
func (p *Partition) Applied(h Header, ok bool, v *View) (_ Receipt, fx Effects) {
	if !ok {
		return Receipt{Verdict: Resend, Seen: p.seen}, fx
	}
	r := &p.replicas[Main]
	if h.Kind == Changes {
		h.Version = h.Version.Onto(r.version)
	} else {
		r.rewrite, p.resigning = true, p.resigning && p.epoch == h.Epoch
	}
	if p.epoch != h.Epoch && !v.Hears(h.Epoch.Holder) {
		// This node has reported the sender gone, and did not have this replica then.
		// Another may be taking over on the strength of that report.
		p.claimDelay = newsTicks
	}
	fx.Replan = h.Kind == Whole || p.epoch != h.Epoch || h.Give
	p.role, p.epoch, p.loss = Replica, h.Epoch, h.Loss
	r.version, r.open, r.wanted = h.Version, false, false

	// A giver that this node does not hear may be being taken over.
	giver := h.Epoch.Holder
	if !h.Give || !v.Hears(giver) || v.phase == Leaving || p.stopped {
		asked := h.Sync != version.Stamp{}
		fx.Flush = asked && !p.onDisk(h.Sync)
		return Receipt{Synced: asked && !fx.Flush}, fx
	}
	// The giver has this very state, so it is the backup without another copy.
	p.setBackup(giver)
	p.role, p.backed, p.sent, p.acked, p.resigning, r.line = Holding, true, r.version, r.version, false, h.Line
	p.step, p.stepDue, p.alone = step{}, false, false
	fx.Backed, fx.Head = true, r.version.Head
	return Receipt{Verdict: Taken, Seen: p.seen}, p.done(fx)
}

// judge answers an offer.
func (p *Partition) judge(from ID, h Header, fx *Effects) Verdict {
	head, fromBackup := h.Version.Head, from == p.backup && h.Slot == Main
	switch {
	case p.role != Holding || p.stopped:
		return Later
	case !p.replicas[Main].version.Covers(head):
		return Wanted
	case fromBackup && h.Resign && h.Epoch == p.epoch:
		p.dropBackup(fx)
		return Later
	case fromBackup && p.backed && head == p.acked.Head:
		return Taken // from a giver that missed its receipt
	case !fromBackup && p.safe(head):
		return Covered
	}
	fx.Flush = !fromBackup && !p.onDisk(head)
	return Later
}

// safe reports whether the holder has a write on its disk and on its backup, as
// far as it can have those.
func (p *Partition) safe(write version.Stamp) bool {
	return p.onDisk(write) && (p.backed && p.acked.Covers(write) || p.backup == 0 && p.alone)
}

// onDisk asks for an epoch too: a partition with no writes must be on the disk
// all the same, or it would seem lost after a power cut.
func (p *Partition) onDisk(write version.Stamp) bool {
	saved := &p.replicas[Main].saved
	return p.diskless || saved.Version.Covers(write) && saved.Epoch != Epoch{}
}

func (p *Partition) receiveMerge(h Header, room Room, fx *Effects) Verdict {
	switch {
	case p.role != Holding || p.stopped:
		return Later
	case p.replicas[Main].version.Covers(h.Version.Head):
	case room < RoomToHold:
		return Refused
	default:
		p.merge(h, fx)
		fx.Apply, fx.Replan = MergeReceived, true
	}
	return Accepted
}

// merge is a write like any other, which the backup and the disk get as changes.
func (p *Partition) merge(h Header, fx *Effects) {
	r := &p.replicas[Main]
	fx.Merge = Versions{Mine: p.copied(Main), Theirs: h.Version, Stamp: r.stamp()}
	r.version, r.open = r.version.Merged(h.Version, fx.Merge.Stamp), true
	if p.queued = p.backup != 0; h.Slot == Main {
		p.regained(h.Epoch, h.Loss.Recovery > 0)
	}
}
