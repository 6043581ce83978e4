package custody

import "github.com/weir/weir/internal/core/version"

// Kind is the purpose of a transfer.
type Kind uint8

const (
	// Changes brings the backup what has changed since the last transfer.
	Changes Kind = iota
	// Whole brings it all the records.
	Whole
	// Offer asks the holder what to do with a replica, and has no records.
	Offer
	// Merge brings the holder all of a replica that it wants.
	Merge
)

// Header describes a copy of a replica, in a transfer or on the disk.
type Header struct {
	Kind  Kind
	Slot  Slot
	Epoch Epoch
	// Version has only its head in an Offer, and in Changes leaves out a Past
	// that has not changed.
	Version version.Vector
	Loss    Loss
	// Follows is the head that Changes follow on from.
	Follows version.Stamp
	// Give, in Changes or Whole, says that the holder has stopped deciding, and
	// that the receiver is to take custody and go on along Line.
	Give bool
	Line uint32
	// Resign, in an Offer, says that the backup asks to be given up.
	Resign bool
	// Sync, in Changes or Whole, asks the backup to have that write on its disk.
	Sync version.Stamp
}

// Verdict is the answer to a transfer.
type Verdict uint8

const (
	// Accepted means that the records were applied.
	Accepted Verdict = iota
	// Taken means that the receiver holds the partition, with the sender as its backup.
	Taken
	// Stale means that the receiver has seen a higher epoch.
	Stale
	// Resend means that the receiver lacks what the changes follow on from.
	Resend
	// Refused means that it has no room, or has usage that the sender lacks.
	Refused
	// Covered means that the offered replica can be dropped.
	Covered
	// Wanted means that the offered replica has usage that the holder lacks.
	Wanted
	// Later means that nothing is known: the sender should try again. It also
	// stands for a receipt that never came.
	Later
)

// Receipt answers a transfer. The zero value accepts it.
type Receipt struct {
	Verdict Verdict
	Seen    Epoch
	// Synced says that the transfer's Sync is on the receiver's disk.
	Synced bool
}

// flight is what the sender remembers of a transfer.
type flight struct {
	to         ID
	kind       Kind
	slot       Slot
	head, sync version.Stamp
	// deposed says that the sender has stepped down since.
	deposed bool
}

// Next is the event that the link to a member can take a transfer. If there is
// one, the caller sends the records that its kind calls for, and Receipt must
// follow. With Changes and Whole, the answers that were queued are now sent.
func (p *Partition) Next(to ID, priority Priority) (h Header, ok bool) {
	p.woken = Wake{}
	stepping := p.step.to == to && (priority == Bulk || p.stepDue)
	moving := stepping && p.role == Holding && p.step.action != offer
	switch {
	case p.out.to != 0:
		p.stepDue = p.stepDue || moving
		return h, false
	case moving:
		// The slack rule passes to the new backup in the same instant as the copy
		// is made, so whatever was answered is on one backup or the other.
		if p.backup != to {
			p.setBackup(to)
		}
		if p.step.action == give {
			p.role = Giving
		}
		p.step, p.stepDue = step{}, false
		h = p.replicate()
	case stepping && p.seen.Holder == to && p.offers(Main):
		h = p.offer(Main)
	case stepping && p.seen.Holder == to && p.offers(Fallback):
		h = p.offer(Fallback)
	case p.backup == to && !p.stepDue && (p.queued || !p.backed || p.unsent()):
		h = p.replicate()
	default:
		return h, false
	}
	p.out = flight{to: to, kind: h.Kind, slot: h.Slot, head: h.Version.Head, sync: h.Sync}
	return h, true
}

func (p *Partition) replicate() Header {
	h, last := p.header(Main), p.sent
	p.sent, p.queued, h.Sync = h.Version, false, p.backupDisk.asked.Head
	if h.Give = p.role == Giving; h.Give {
		h.Line = p.replicas[Main].line
	}
	if h.Kind = Whole; p.backed {
		h.Kind, h.Follows, h.Version = Changes, last.Head, h.Version.Since(last)
	}
	return h
}

func (p *Partition) offer(slot Slot) Header {
	h := p.header(slot)
	if h.Kind = Merge; !p.replicas[slot].wanted {
		h.Kind, h.Version.Past, h.Resign = Offer, nil, slot == Main && p.resigning
	}
	return h
}

// Receipt is the event that the transfer which is out has been answered, or
// never will be.
func (p *Partition) Receipt(r Receipt) (fx Effects) {
	p.learn(r.Seen, &fx)
	out := p.out
	p.out = flight{}
	if out.kind == Offer || out.kind == Merge {
		p.offerAnswered(out, r, &fx)
	} else {
		p.replicated(out, r, &fx)
	}
	// A giver is the backup only by the taker's word. An epoch that merely looks
	// like the next one may come from another side's hand-over, after a split.
	if r.Verdict == Taken && p.role == Replica && p.seen == r.Seen && p.replicas[Main].version.Head == out.head {
		p.epoch, fx.Replan = p.seen, true
	}
	return p.done(fx)
}

// replicated decides the fate of the answers that waited for a transfer. Only
// its receipt can: a report may show the taker's epoch first, and those answers
// must not then be withdrawn and counted again.
func (p *Partition) replicated(out flight, r Receipt, fx *Effects) {
	arrived := r.Verdict == Accepted || r.Verdict == Taken
	if r.Verdict == Taken {
		fx.Move = HandedOver
	}
	switch {
	case out.deposed && !arrived:
		fx.Sent = Void
	case out.deposed || p.backup != out.to:
		fx.Sent = Stand
	case arrived:
		fx.Sent, fx.Acknowledged, fx.Head = Stand, true, out.head
		fx.Replan = !p.backed || p.role == Giving
		p.role, p.backed, p.acked = Holding, true, p.sent
		if r.Synced {
			p.backupDisk.confirm(out.sync)
		}
	case r.Verdict == Refused:
		fx.Sent = Stand
		p.dropBackup(fx)
	default:
		// The backup's state is unknown, so it gets all. A giver goes on waiting,
		// since the backup may have taken over.
		fx.Sent, p.queued, p.backed = Requeue, true, false
	}
}

func (p *Partition) offerAnswered(out flight, r Receipt, fx *Effects) {
	replica := &p.replicas[out.slot]
	if p.seen.Holder != out.to {
		return
	}
	replica.wanted = r.Verdict == Wanted
	fx.Replan = fx.Replan || r.Verdict != Later && r.Verdict != Refused
	switch {
	case r.Verdict != Covered:
	case out.slot == Fallback:
		p.delivered, p.fallbackIdle = out.head, 0
	case p.leftover() && replica.version.Head == out.head:
		p.clear(Main, fx)
	}
}
