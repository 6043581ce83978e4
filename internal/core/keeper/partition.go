package keeper

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/ring"
)

// partition is this node's state for one partition. The lock of table is the
// partition's lock, and guards all of it. The fallback's table also has its own,
// for the store's sake.
type partition struct {
	// queues has the checks that wait, by their key. It is nil if there are none.
	// Every check reads it, so it is beside the lock.
	queues  map[queueID]*queue
	table   store.Table
	custody custody.Partition
	// queued is for the answers that wait for the next transfer to the backup, and
	// sent for those that wait for the one that is out. Either may be nil.
	queued, sent *arrival
	durable      []durableWrite
	index        int
	// ranges are the table's overrides on ranges, while rangesKnown is set.
	ranges      []peer.Range
	rangesKnown bool
	lastPlace   int64
	fallback    store.Table
}

func (k *Keeper) partitionOf(policy, key string) *partition {
	return &k.partitions[ring.Hash(policy, key)&uint64(len(k.partitions)-1)]
}

// with calls use with a slot's table, locked. It needs the partition's lock.
func (p *partition) with(slot custody.Slot, use func(*store.Table)) {
	if slot == custody.Main {
		use(&p.table)
		return
	}
	p.fallback.Lock()
	defer p.fallback.Unlock()
	use(&p.fallback)
}

// carryOut needs the partition's lock. Staged has the records that came with the
// event, if they are whole. Only custody.Update is left to the caller.
func (k *Keeper) carryOut(p *partition, fx *custody.Effects, staged *store.Table) {
	for slot, drop := range fx.Clear {
		if drop {
			p.with(custody.Slot(slot), (*store.Table).Clear)
		}
	}
	p.rangesKnown = p.rangesKnown && fx.Apply == 0 && !fx.Clear[custody.Main]
	switch fx.Apply {
	case custody.Replace:
		p.table.Replace(staged)
	case custody.MergeFallback:
		staged = k.stageFallback(p)
		fallthrough
	case custody.MergeReceived:
		p.table.Merge(staged, fx.Merge.Mine, fx.Merge.Theirs, fx.Merge.Stamp, k.clock.now())
	}
	if fx.Acknowledged {
		p.table.Acknowledge(fx.Head)
	}
	if fx.Unbacked || fx.Backed {
		p.table.Track(store.Backup, fx.Backed, fx.Head)
	}
	p.release(fx.Sent, fx.Queued)
	k.wake(p, fx.Wake)
	p.wakeQueues(fx)
	if fx.Replan {
		k.planner.due.raise()
	}
	if fx.Flush {
		k.saver.due.raise()
	}
	if fx.Move != 0 {
		k.counts.moved[fx.Move].Add(1)
	}
}

// stageFallback copies the fallback, which is kept, for a merge.
func (k *Keeper) stageFallback(p *partition) *store.Table {
	var enc store.Encoder
	now := k.clock.now()
	data := k.appendAll(p, custody.Fallback, nil, &enc, now)
	staged, err := k.stage(enc.Definitions(), data, now)
	if err != nil {
		k.log.Error("cannot read this node's own records", "error", err)
	}
	return staged
}

// appendAll encodes all of a slot for a merge.
func (k *Keeper) appendAll(p *partition, slot custody.Slot, buf []byte, enc *store.Encoder, now algo.Time) []byte {
	p.with(slot, func(t *store.Table) {
		if buf = t.Append(buf, enc, now); slot == custody.Fallback {
			t.Cut(p.custody.Head(slot)) // so that the next merge adds only what is new
		}
	})
	return buf
}

// stage reads whole records into a table of their own, which is never nil.
func (k *Keeper) stage(definitions []string, data []byte, written algo.Time) (*store.Table, error) {
	limits, err := k.definitions.All(definitions)
	if err != nil {
		data = nil
	}
	staged, stageErr := k.store.Stage(store.Records{Data: data, Definitions: limits, Written: written}, k.clock.now())
	if err == nil {
		err = stageErr
	}
	return staged, err
}

// wrote tells custody of a write to the main replica. If its answer must wait
// for the backup, it returns what to wait on.
func (k *Keeper) wrote(p *partition, wait bool) *arrival {
	waits, wake := p.custody.Wrote(custody.Main, wait)
	if wake.To != 0 {
		k.wake(p, wake)
	}
	if !waits {
		return nil
	}
	if p.queued == nil {
		p.queued = &arrival{done: make(chan struct{})}
	}
	return p.queued
}

func (k *Keeper) wake(p *partition, wake custody.Wake) {
	if wake.To == 0 {
		return
	}
	// A member that has just gone has no outbox, and the next round sees to it.
	if o := (*k.outboxes.Load())[wake.To]; o != nil {
		o.wake(p.index, wake.Priority)
	}
}

func (p *partition) release(sent, queued custody.Fate) {
	if sent == custody.Requeue {
		p.queued = p.queued.with(p.sent)
	} else if sent != 0 {
		p.sent.finish(sent)
	}
	if sent != 0 {
		p.sent = nil
	}
	if queued != 0 {
		p.queued.finish(queued)
		p.queued = nil
	}
}

// arrival is that of a transfer at the backup. Its methods accept nil.
type arrival struct {
	done chan struct{}
	fate custody.Fate // set before done is closed
	next *arrival
}

func (a *arrival) finish(fate custody.Fate) {
	for ; a != nil; a = a.next {
		a.fate = fate
		close(a.done)
	}
}

// with returns an arrival that finishes both.
func (a *arrival) with(other *arrival) *arrival {
	if a == nil {
		return other
	}
	last := a
	for last.next != nil {
		last = last.next
	}
	last.next = other
	return a
}
