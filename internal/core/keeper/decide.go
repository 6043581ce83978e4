package keeper

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// decide applies an operation if this node is the holder. If the answer must
// wait for the backup, it returns what to wait on.
func (k *Keeper) decide(p *partition, op *peer.Op, answer *peer.Answer) (backed *arrival) {
	k.roster.Busy()
	p.table.Lock()
	if p.custody.Access(false) == custody.Moved {
		answer.Status, answer.Seen = peer.Moved, p.custody.Seen()
		p.table.Unlock()
		return nil
	}
	// Read under the lock, so that a key never sees time run backwards.
	now := k.clock.now()
	switch access := p.custody.Access(k.pause.Doubts(now)); {
	case access == custody.Moved:
		answer.Status, answer.Seen = peer.Moved, p.custody.Seen()
	case access == custody.Recovering && op.FailClosed:
		answer.Status = peer.Unreachable
	default:
		answer.Degraded = access != custody.Exact
		var t turn // a literal would be built aside and copied
		t.keeper, t.partition, t.table, t.now, t.stamp = k, p, &p.table, now, p.custody.Stamp(custody.Main)
		if p.queues != nil || op.Wait > 0 {
			t.ahead = p.ahead(op, now)
		}
		if t.apply(op, answer); t.wrote && op.Call.Op.Traits().AwaitsDisks {
			backed = k.wroteDurably(p, t.stamp)
		} else if t.wrote {
			backed = k.wrote(p, t.wait)
		}
		if p.queues != nil && t.wrote {
			p.wakeFirst(op)
		}
		if op.Override != nil && Spreads(op.Key) {
			p.rangesKnown = false
			k.planner.due.raise()
		}
	}
	p.table.Unlock()
	k.store.Trim(now)
	return backed
}

// Local answers an operation whose holder is out of reach, by what this node
// counts in its fallback. If it has a replica, as the backup does, what that
// rules out stays ruled out: a blocked key, or one that has used its limit.
func (k *Keeper) Local(op *peer.Op, answer *peer.Answer) {
	p := k.partitionOf(op.Policy, op.Key)
	p.table.Lock()
	now := k.clock.now()
	op.Wait = 0 // the queue is the holder's
	if !k.rulesOn(p, op, now, answer) {
		*answer = peer.Answer{}
		p.with(custody.Fallback, func(fallback *store.Table) {
			t := turn{keeper: k, partition: p, table: fallback, now: now, stamp: p.custody.Stamp(custody.Fallback)}
			if t.apply(op, answer); t.wrote {
				p.custody.Wrote(custody.Fallback, false)
				k.planner.due.raise()
			}
		})
	}
	p.table.Unlock()
	answer.Degraded = true
	k.store.Trim(now)
}

// Owes reports whether the fallback for an operation's key has writes that may not
// have reached the holder.
func (k *Keeper) Owes(op *peer.Op) bool {
	p := k.partitionOf(op.Policy, op.Key)
	p.table.Lock()
	defer p.table.Unlock()
	return p.custody.Owes()
}

// Overridden answers an operation by an override in this node's replica, and
// reports whether there is one. It is for failure modes that count nothing.
func (k *Keeper) Overridden(op *peer.Op, answer *peer.Answer) bool {
	p := k.partitionOf(op.Policy, op.Key)
	p.table.Lock()
	defer p.table.Unlock()
	now := k.clock.now()
	if _, ok := k.override(&p.table, store.NewKey(op.Policy, op.Key), op, now); !ok {
		return false
	}
	defer func() { answer.Degraded = true }()
	return k.rulesOn(p, op, now, answer)
}

// rulesOn peeks at the main replica, and reports whether that settles the answer.
func (k *Keeper) rulesOn(p *partition, op *peer.Op, now algo.Time, answer *peer.Answer) bool {
	if !op.Call.Op.Traits().Decides {
		return false
	}
	peek, t := *op, turn{keeper: k, partition: p, table: &p.table, now: now}
	peek.Call.Op, peek.Strikes, peek.Wait, *answer = algo.Peek, false, 0, peer.Answer{}
	t.apply(&peek, answer)
	_, overridden := k.override(&p.table, store.NewKey(op.Policy, op.Key), op, now)
	// A check that the fallback has counted was allowed, whatever is left now.
	counted := false
	if op.ID != "" {
		p.with(custody.Fallback, func(f *store.Table) { _, counted = f.Recall(&t.key, algo.Check, op.ID, now.Wall) })
	}
	return !counted && (overridden || !answer.Allowed || answer.Repeated)
}

// Now returns the wall time, as answers give it.
func (k *Keeper) Now() int64 { return k.clock.now().Wall }

// override returns a key's own, or else that of the narrowest range that has it.
func (k *Keeper) override(table *store.Table, key *store.Key, op *peer.Op, now algo.Time) (store.Override, bool) {
	if o, ok := table.Override(key, now.Wall); ok {
		return o, true
	}
	return k.ranges.Load().cover(op.Policy, op.Key, now.Wall)
}
