package keeper

import (
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/ring"
)

// partition is this node's state for one partition. The table's lock guards
// all of it but the spare.
type partition struct {
	// The fields on either side of the lock are those that a check reads.
	custody custody.Partition
	backup  *member // the link to custody.Backup
	waiting *flush  // of the answers that wait for the next transfer
	sending bool    // a transfer is unanswered; there is one at a time
	frozen  bool    // the node is stopping
	index   int
	table   store.Table

	term    int          // counts the times that this node has stepped down
	step    custody.Step // planned, for the link to step.To to carry out
	stepDue bool         // that link is waiting for the current transfer to end
	wanted  bool         // the holder has asked for this node's leftover copy

	lostUntil  int64 // the monotonic time at which custody.Lost ends
	orphanedAt int64 // the tick since which it has had no holder or live copy, plus 1; or 0

	spare spare
}

func (k *Keeper) partitionOf(policy, key string) *partition {
	return &k.partitions[ring.Hash(policy, key)&uint64(len(k.partitions)-1)]
}

// observe learns of an epoch, and steps down if it must.
func (p *partition) observe(e custody.Epoch) {
	holder := p.custody.Seen.Holder
	deposed := p.custody.Observe(e)
	p.wanted = p.wanted && p.custody.Seen.Holder == holder
	if deposed {
		p.term++
		p.unback(false)
	}
}

// unback ends replication. The answers that wait for it stand if this node is
// still the holder.
func (p *partition) unback(stand bool) {
	p.backup = nil
	p.table.Track(false)
	p.waiting.finish(stand)
	p.waiting = nil
}

func (p *partition) drop() {
	p.custody.Drop()
	p.table.Clear()
	p.wanted = false
}

// lostFor returns how much longer the partition's answers are degraded.
func (p *partition) lostFor(now algo.Time) time.Duration {
	p.custody.Lost = p.custody.Lost && now.Mono < p.lostUntil
	if !p.custody.Lost {
		return 0
	}
	return time.Duration(p.lostUntil - now.Mono)
}

// changed sees a write on its way to the backup. If the answer must wait for
// that, it returns what to wait on.
func (p *partition) changed(wait bool) *flush {
	p.custody.Changed()
	if p.backup == nil {
		return nil
	}
	if wait && p.waiting == nil {
		p.waiting = &flush{done: make(chan struct{})}
	}
	p.schedule()
	if wait {
		return p.waiting
	}
	return nil
}

// schedule tells the backup's link that there is something to send.
func (p *partition) schedule() {
	switch {
	case p.sending, p.backup == nil:
	case p.waiting != nil || !p.custody.Backed || p.frozen:
		if p.backup.pressing.add(p.index) {
			p.backup.urgent.raise()
		}
	case p.table.Pending() > 0 && p.backup.changes.add(p.index):
		p.backup.work.raise()
	}
}

// flush is the arrival of a transfer at the backup. Its methods accept nil.
type flush struct {
	done  chan struct{}
	stand bool // whether the answers that wait stand; set before done is closed
	next  *flush
}

func (f *flush) finish(stand bool) {
	for ; f != nil; f = f.next {
		f.stand = stand
		close(f.done)
	}
}

// with returns a flush that finishes both.
func (f *flush) with(other *flush) *flush {
	if f == nil {
		return other
	}
	last := f
	for last.next != nil {
		last = last.next
	}
	last.next = other
	return f
}
