package keeper

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

const (
	// replicationDelay is how long changes gather when no answer waits for them.
	// The slack rule bounds the loss whatever it is, and a key that is checked
	// many times meanwhile is sent once.
	replicationDelay = 250 * time.Millisecond
	// Each kind of transfer stops filling a frame at this size. Answers that wait
	// for the backup queue behind a frame, and a partition that is being given
	// is frozen until its frame is answered.
	maxKindBytes = 32 << 10
	maxIdleBytes = 1 << 20
)

// replicator sends state to one member, one frame at a time. What changes while
// a frame is out goes in the next, so frames grow with the load.
type replicator struct {
	keeper *Keeper
	to     *member
	due    bool // the changes have waited long enough

	frame    peer.Frame
	parcels  []parcel // one for each of the frame's transfers
	receipts []peer.Receipt
	records  []byte
	encoder  store.Encoder
}

// parcel is what the sender remembers of a transfer.
type parcel struct {
	end     int // of its records
	waiting *flush
	term    int
	spare   bool
}

func (r *replicator) run(ctx context.Context) {
	delay := time.NewTimer(replicationDelay)
	for work := r.to.work; ; {
		select {
		case <-work:
			work = nil // until the delay is over
			delay.Reset(replicationDelay)
			continue
		case <-delay.C:
			work, r.due = r.to.work, true
		case <-r.to.urgent:
			// Let the checks that are ready to run share this frame.
			runtime.Gosched()
		case <-ctx.Done():
			return
		}
		// The planner raises urgent when a link connects.
		if r.to.Connected() && r.collect() {
			r.exchange()
		}
	}
}

// collect builds a frame, and reports whether there is anything in it.
func (r *replicator) collect() bool {
	r.frame.Transfers, r.parcels, r.records = r.frame.Transfers[:0], r.parcels[:0], r.records[:0]
	r.encoder.Reset()
	r.collectFrom(&r.to.pressing, r.addChanges)
	r.due = r.due && r.collectFrom(&r.to.changes, r.addChanges)
	r.collectFrom(&r.to.chores, r.addChore)

	start := 0
	for i, parcel := range r.parcels {
		r.frame.Transfers[i].Records, start = r.records[start:parcel.end], parcel.end
	}
	r.frame.Definitions = r.encoder.Definitions()
	return len(r.parcels) > 0
}

func (r *replicator) collectFrom(set *partitionSet, add func(*partition)) (more bool) {
	maxBytes := len(r.records) + maxKindBytes
	for index := range set.take() {
		p := &r.keeper.partitions[index]
		p.table.Lock()
		add(p)
		p.table.Unlock()
		if len(r.records) >= maxBytes {
			r.to.urgent.raise()
			return true
		}
	}
	return false
}

func (r *replicator) addChanges(p *partition) {
	needed := !p.custody.Backed || p.table.Pending() > 0 || p.waiting != nil
	switch {
	case p.backup != r.to || p.sending:
	case p.stepDue && p.step.To == r.to.id:
		r.addChore(p)
	case needed && !p.stepDue:
		r.addState(p, false)
	}
}

// addChore carries out the step that the planner left to this link.
func (r *replicator) addChore(p *partition) {
	step, c := p.step, &p.custody
	moving := c.Role == custody.Holding && (step.Action == custody.Back || step.Action == custody.Give)
	switch {
	case p.sending:
		// A busy partition always has a transfer out. Hold back the next.
		p.stepDue = p.stepDue || moving && step.To == r.to.id
	case moving && step.To == r.to.id:
		// The slack rule passes to the new backup in the same instant as the
		// copy is made, so whatever was answered is on one backup or the other.
		if p.backup != r.to {
			c.SetBackup(r.to.id)
			p.backup = r.to
		}
		p.step, p.stepDue = custody.Step{}, false
		r.addState(p, step.Action == custody.Give)
	case c.Seen.Holder != r.to.id || r.addSpare(p):
	case step.Action == custody.Return && c.Leftover() || c.Role == custody.Stored:
		r.addLeftover(p)
	}
}

func (r *replicator) addState(p *partition, give bool) {
	now := r.keeper.clock.now()
	lostFor := p.lostFor(now)
	h := p.custody.Send(give)
	if h.Kind == custody.Fill {
		r.records = p.table.TakeAll(r.records, &r.encoder, now)
	} else {
		r.records = p.table.TakeChanges(r.records, &r.encoder, now)
	}
	r.add(p, h, lostFor, parcel{waiting: p.waiting})
	p.waiting = nil
}

func (r *replicator) addLeftover(p *partition) {
	now := r.keeper.clock.now()
	if p.wanted {
		r.records = p.table.Append(r.records, &r.encoder, now)
	}
	r.add(p, p.custody.Return(p.wanted), p.lostFor(now), parcel{})
}

func (r *replicator) addSpare(p *partition) (added bool) {
	s := &p.spare
	s.table.Lock()
	defer s.table.Unlock()
	if !s.unsent {
		return false
	}
	r.records, s.sending = s.take(r.records, &r.encoder, r.keeper.clock.now()), true
	var lostFor time.Duration
	if s.copied.Lost {
		lostFor = r.keeper.cfg.Recovery
	}
	r.add(p, custody.Header{Kind: custody.Merge, Stamp: s.copied.Stamp, Sources: s.copied.Sources}, lostFor, parcel{spare: true})
	return true
}

func (r *replicator) add(p *partition, h custody.Header, lostFor time.Duration, parcel parcel) {
	p.sending = true
	parcel.end, parcel.term = len(r.records), p.term
	r.parcels = append(r.parcels, parcel)
	r.frame.Transfers = append(r.frame.Transfers, peer.Transfer{Partition: p.index, Header: h, LostFor: lostFor})
}

// exchange sends the frame, and settles each transfer by its receipt.
func (r *replicator) exchange() {
	k := r.keeper
	r.receipts = slices.Grow(r.receipts[:0], len(r.parcels))[:len(r.parcels)]
	sent := k.clock.now()
	err := r.to.Replicate(&r.frame, r.receipts)
	k.counts.replicated(len(r.records), time.Duration(k.clock.now().Mono-sent.Mono))
	for i := range r.frame.Transfers {
		t, receipt := &r.frame.Transfers[i], &r.receipts[i]
		if err != nil {
			*receipt = peer.Receipt{Verdict: custody.Later}
		}
		r.settle(&k.partitions[t.Partition], t.Header, r.parcels[i], receipt)
		if routine := t.Kind == custody.Changes && !t.Give && receipt.Verdict == custody.Accepted; !routine && receipt.Verdict != custody.Later {
			k.planner.due.raise()
		}
	}
	clear(r.frame.Transfers)
	if cap(r.records) > maxIdleBytes {
		r.records = nil
	}
}
