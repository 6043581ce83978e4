package custody

// Kind is the purpose of a transfer.
type Kind uint8

// A holder sends Changes and Fill to its backup. A node with a copy that it no
// longer needs sends Offer and then, if it is wanted, Merge to the holder.
const (
	Changes Kind = iota
	Fill
	Offer
	Merge
)

// Header describes a transfer of one partition's state.
type Header struct {
	Kind    Kind
	Stamp   Stamp
	Prev    uint64  // Changes: the Seq that they follow
	Sources Sources // Fill and Merge
	Stored  bool    // Offer: the copy is from a snapshot
	// Offer: the receiver has merged the copy. Its Sources are bounded, and may
	// have no room to say so.
	Delivered bool
	Lost      bool
	Give      bool // Changes or Fill: the holder is frozen, so take custody
}

// Verdict is the answer to a transfer.
type Verdict uint8

// The verdicts.
const (
	// Accepted means that the state was applied.
	Accepted Verdict = iota
	// Taken means that it was, and that the receiver now holds the partition.
	Taken
	// Stale means that the receiver has seen a higher epoch.
	Stale
	// Refill means that the receiver lacks the state that the changes follow.
	Refill
	// Covered means that the offered copy can be dropped.
	Covered
	// Wanted means that the offered copy has usage that the holder may lack.
	Wanted
	// Later means that the sender should keep its copy and ask again.
	Later
)

// Send returns the header of the holder's next transfer to its backup. With
// give it freezes the partition; it stays frozen until a verdict comes.
func (p *Partition) Send(give bool) Header {
	if give {
		p.Role = Giving
	}
	h := Header{Kind: Changes, Stamp: p.Copied(), Prev: p.sent, Lost: p.Lost, Give: p.Role == Giving}
	if !p.Backed {
		h.Kind, h.Sources, p.merged = Fill, p.Sources, false
	}
	p.sent = p.Stamp.Seq
	return h
}

// Acknowledged records that the backup applied the last transfer, and left
// custody here.
func (p *Partition) Acknowledged() { p.Role, p.Backed, p.proven = Holding, !p.merged, p.Seen }

// Unacknowledged records that the backup's state is unknown, so that the next
// transfer is a whole copy. A frozen partition stays frozen: the backup may
// have taken it.
func (p *Partition) Unacknowledged() { p.Backed = false }

// Admit decides whether to apply a holder's transfer, after Observe of its
// epoch. Diverged says that the copy about to be overwritten has usage that
// the holder may lack, and must be merged into it.
func (p *Partition) Admit(h Header) (v Verdict, diverged bool) {
	if h.Stamp.Epoch != p.Seen || p.Held() {
		return Stale, false
	}
	if p.Role == Copy && p.Stamp.Line == h.Stamp.Line && h.Stamp.compare(p.Stamp) < 0 {
		return Refill, false // left over from a connection that has been replaced
	}
	if h.Kind == Fill {
		return Accepted, p.Role != Empty && !h.Sources.covers(h.Stamp.Line, p.Stamp, p.Role == Stored)
	}
	if p.Role != Copy || p.Stamp.Line != h.Stamp.Line || p.Stamp.Seq != h.Prev {
		return Refill, false
	}
	return Accepted, false
}

// Applied records that an admitted transfer is in place.
func (p *Partition) Applied(h Header) {
	p.Role, p.Stamp, p.Lost = Copy, h.Stamp, h.Lost
	p.ahead, p.presumed, p.deliveredTo = false, false, 0
	if h.Kind == Fill {
		p.Sources = h.Sources
	}
}

// Take completes a hand-over. The giver has this very state, so it is the
// backup without another copy.
func (p *Partition) Take(self ID) {
	giver := p.Seen.Holder
	p.Seen = p.Seen.next(self)
	p.Stamp.Epoch, p.proven = p.Seen, p.Seen
	p.Role, p.Backup, p.Backed, p.sent = Holding, giver, true, p.Stamp.Seq
}

// Return returns the header that offers this node's copy to the holder, or that
// goes with it once it is wanted.
func (p *Partition) Return(wanted bool) Header {
	if wanted {
		return Header{Kind: Merge, Stamp: p.Stamp, Sources: p.Sources, Lost: p.Lost}
	}
	return Header{Kind: Offer, Stamp: p.Stamp, Stored: p.Role == Stored, Delivered: p.deliveredTo == p.Seen.Holder}
}

// withCopy adds a copy that has been merged, and all that it came from.
func (s Sources) withCopy(h Header) Sources { return s.with(h.Sources...).with(h.Stamp) }

// Including returns the header of a copy that has been merged with an earlier
// one, if there was any. The holder must learn of both, or it would want the
// earlier one again when that turns up in a snapshot.
func (h Header) Including(earlier Header) Header {
	if earlier.Stamp != (Stamp{}) {
		h.Sources = h.Sources.withCopy(earlier)
		h.Lost = h.Lost && earlier.Lost
	}
	return h
}

// Delivered records that a holder has merged this node's copy.
func (p *Partition) Delivered(to ID) { p.deliveredTo = to }

// Judge answers an offer. A leftover is kept until there is a second copy
// again, unless the holder is alone and can have no backup.
func (p *Partition) Judge(offer Header, from ID, alone bool) Verdict {
	switch {
	case p.Role != Holding:
		return Later
	case p.Backup == from && offer.Stamp.Line == p.Stamp.Line && offer.Stamp.Epoch == p.Seen:
		return Taken // from a giver that missed its receipt
	case !offer.Delivered && !p.Sources.covers(p.Stamp.Line, offer.Stamp, offer.Stored):
		return Wanted
	case p.Backup == from || !p.Backed && !alone:
		return Later
	}
	return Covered
}

// Merged records that the holder has merged a copy. That begins an epoch, since
// a backup that takes over gives up the rest of its own as within the slack.
// Usage counted by a node's failure mode comes with no stamp, and ends no loss.
func (p *Partition) Merged(h Header) {
	p.Changed()
	if h.Stamp != (Stamp{}) {
		p.Sources = p.Sources.withCopy(h)
		p.Lost = p.Lost && h.Lost
		p.SetBackup(p.Backup)
		p.merged = true
	}
	p.proven = p.Seen
}
