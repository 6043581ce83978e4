package keeper

import (
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
)

// settle acts on the receipt for a transfer. Later stands for no receipt too.
func (r *replicator) settle(p *partition, h custody.Header, parcel parcel, receipt *peer.Receipt) {
	p.table.Lock()
	defer p.table.Unlock()
	p.sending = false
	switch {
	case parcel.spare:
		p.spare.settle(h, receipt.Verdict)
	case h.Kind == custody.Offer || h.Kind == custody.Merge:
		p.settleLeftover(h, r.to.id, receipt.Verdict)
	default:
		r.settleState(p, parcel, receipt)
	}
	if !p.stepDue {
		p.schedule()
	} else if next := r.keeper.world.Load().members[p.step.To]; next != nil {
		next.chores.add(p.index)
		next.urgent.raise()
	}
}

// settleState decides the fate of the answers that waited for a transfer. Only
// its receipt can: a report may show the taker's epoch first, and those answers
// must not then be thrown away and counted again.
func (r *replicator) settleState(p *partition, parcel parcel, receipt *peer.Receipt) {
	if receipt.Seen.Holder != r.keeper.id() {
		p.observe(receipt.Seen)
	}
	applied := receipt.Verdict == custody.Accepted || receipt.Verdict == custody.Taken
	if receipt.Verdict == custody.Taken {
		p.custody.Confirmed()
		r.keeper.counts.handOvers.Add(1)
	}
	holder := p.custody.Held() && p.term == parcel.term
	if holder && p.backup == r.to {
		if applied {
			p.custody.Acknowledged()
			p.table.Acknowledge(receipt.Missing)
		} else {
			p.custody.Unacknowledged()
		}
	}
	if arrived := applied && len(receipt.Missing) == 0; arrived || !holder || p.backup == nil {
		parcel.waiting.finish(arrived || holder)
	} else {
		p.waiting = p.waiting.with(parcel.waiting)
	}
}

func (p *partition) settleLeftover(h custody.Header, holder custody.ID, verdict custody.Verdict) {
	if p.custody.Held() || p.custody.Stamp != h.Stamp {
		return
	}
	switch verdict {
	case custody.Taken:
		p.custody.Confirmed()
	case custody.Covered:
		p.drop()
	case custody.Wanted:
		p.wanted = true
	case custody.Accepted:
		p.wanted = false
		p.custody.Delivered(holder)
	}
}

func (s *spare) settle(h custody.Header, verdict custody.Verdict) {
	s.table.Lock()
	defer s.table.Unlock()
	if s.sending = false; verdict == custody.Accepted {
		s.delivered(h)
	} else {
		s.unsent = true
		s.track(false)
	}
}
