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
	// Each priority stops filling a frame at this size. Answers that wait for the
	// backup queue behind a frame, and a partition that is being given decides
	// nothing until its frame is answered.
	maxPriorityBytes = 32 << 10
	// maxIdleBytes bounds the buffer that is kept between uses.
	maxIdleBytes = 1 << 20
)

// replicator sends state to one member, one frame at a time. What changes while
// a frame is out goes in the next, so frames grow with the load.
type replicator struct {
	keeper *Keeper
	to     custody.ID
	*outbox
	ripe bool // the lazy changes have waited long enough

	frame    peer.Frame
	ends     []int // of each transfer's records
	receipts []custody.Receipt
	records  []byte
	encoder  store.Encoder
}

func (r *replicator) run(ctx context.Context) {
	delay := time.NewTimer(replicationDelay)
	for lazy := r.lazy; ; {
		select {
		case <-lazy:
			lazy = nil // until the delay is over
			delay.Reset(replicationDelay)
			continue
		case <-delay.C:
			lazy, r.ripe = r.lazy, true
		case <-r.urgent:
			// Let the checks that are ready to run share this frame.
			runtime.Gosched()
		case <-ctx.Done():
			return
		}
		// The planner raises urgent when a link connects.
		if r.link.Connected() && r.collect() {
			r.exchange()
		}
	}
}

// collect builds a frame, and reports whether there is anything in it.
func (r *replicator) collect() bool {
	r.frame.Transfers, r.ends, r.records = r.frame.Transfers[:0], r.ends[:0], r.records[:0]
	r.encoder.Reset()
	r.collectFrom(custody.Urgent)
	r.ripe = r.ripe && r.collectFrom(custody.Lazy)
	r.collectFrom(custody.Bulk)

	start := 0
	for i, end := range r.ends {
		r.frame.Transfers[i].Records, start = r.records[start:end], end
	}
	r.frame.Definitions = r.encoder.Definitions()
	return len(r.ends) > 0
}

func (r *replicator) collectFrom(priority custody.Priority) (more bool) {
	maxBytes := len(r.records) + maxPriorityBytes
	for index := range r.due[priority].take() {
		if r.add(&r.keeper.partitions[index], priority); len(r.records) >= maxBytes {
			r.urgent.raise()
			return true
		}
	}
	return false
}

func (r *replicator) add(p *partition, priority custody.Priority) {
	p.table.Lock()
	defer p.table.Unlock()
	h, ok := p.custody.Next(r.to, priority)
	if !ok {
		return
	}
	switch now := r.keeper.clock.now(); h.Kind {
	case custody.Changes, custody.Whole:
		p.table.Track(store.Backup, true, h.Version.Head)
		r.records = p.table.Take(store.Backup, h.Kind == custody.Whole, r.records, &r.encoder, now)
		p.sent, p.queued = p.queued, nil
	case custody.Merge:
		r.records = r.keeper.appendAll(p, h.Slot, r.records, &r.encoder, now)
	}
	r.ends = append(r.ends, len(r.records))
	r.frame.Transfers = append(r.frame.Transfers, peer.Transfer{Partition: p.index, Header: h})
}

// exchange sends the frame, and gives each partition its receipt.
func (r *replicator) exchange() {
	k := r.keeper
	r.receipts = slices.Grow(r.receipts[:0], len(r.ends))[:len(r.ends)]
	sent := k.clock.now()
	err := r.link.Replicate(&r.frame, r.receipts)
	k.counts.replicated(len(r.records), time.Duration(k.clock.now().Mono-sent.Mono))
	for i, receipt := range r.receipts {
		if err != nil {
			receipt = custody.Receipt{Verdict: custody.Later}
		}
		p := &k.partitions[r.frame.Transfers[i].Partition]
		p.table.Lock()
		fx := p.custody.Receipt(receipt)
		k.carryOut(p, &fx, nil)
		p.table.Unlock()
	}
	clear(r.frame.Transfers)
	if cap(r.records) > maxIdleBytes {
		r.records = nil
	}
}
