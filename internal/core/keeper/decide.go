package keeper

import (
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/version"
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
		if changed, wait := k.apply(&p.table, op, now, p.custody.Stamp(custody.Main), answer); changed {
			backed = k.wrote(p, wait)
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
	if !k.rulesOn(p, op, now, answer) {
		*answer = peer.Answer{}
		p.with(custody.Fallback, func(t *store.Table) {
			if changed, _ := k.apply(t, op, now, p.custody.Stamp(custody.Fallback), answer); changed {
				p.custody.Wrote(custody.Fallback, false)
				k.planner.due.raise()
			}
		})
	}
	p.table.Unlock()
	answer.Degraded = true
	k.store.Trim(now)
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
	peek := *op
	peek.Call.Op, *answer = algo.Peek, peer.Answer{}
	k.apply(&p.table, &peek, now, version.Stamp{}, answer)
	_, overridden := k.override(&p.table, store.NewKey(op.Policy, op.Key), op, now)
	return overridden || !answer.Allowed
}

// Now returns the wall time, as answers give it.
func (k *Keeper) Now() int64 { return k.clock.now().Wall }

// apply runs an operation on a locked table.
func (k *Keeper) apply(table *store.Table, op *peer.Op, now algo.Time, stamp version.Stamp, answer *peer.Answer) (changed, wait bool) {
	key := store.NewKey(op.Policy, op.Key)
	answer.At = now.Wall
	if op.Override != nil {
		blindLift := answer.Degraded && op.Override.Until <= now.Wall
		if !table.SetOverride(key, *op.Override, now.Wall, stamp) || blindLift && !table.LiftUnseen(key, now.Wall, stamp) {
			answer.Status = peer.Full
		}
		return answer.Status == peer.Done, true
	}
	if op.Detail {
		answer.Each = make([]algo.Standing, op.Call.Limits.Len())
	}
	if o, ok := k.override(table, key, op, now); ok && op.Call.Op.Traits().Decides {
		overridden(table, key, op.Call, o, now, answer)
		return false, false
	}
	outcome := table.Apply(&answer.Decision, key, &op.Call, now, answer.Each, stamp)
	answer.Charged = op.Call.Op == algo.Check && answer.Allowed
	answer.Degraded = answer.Degraded || outcome.Doubtful
	return answer.Changed, outcome.Wait
}

// override returns a key's own, or else that of the narrowest range that has it.
func (k *Keeper) override(table *store.Table, key *store.Key, op *peer.Op, now algo.Time) (store.Override, bool) {
	if o, ok := table.Override(key, now.Wall); ok {
		return o, true
	}
	return k.ranges.Load().cover(op.Policy, op.Key, now.Wall)
}

// overridden answers a check as an override dictates, with the key's figures
// as they stand.
func overridden(table *store.Table, key *store.Key, call algo.Call, o store.Override, now algo.Time, answer *peer.Answer) {
	call.Op = algo.Peek
	table.Apply(&answer.Decision, key, &call, now, answer.Each, version.Stamp{})
	if o.Allow {
		answer.Allowed, answer.Never, answer.RetryAfter = true, false, 0
		return
	}
	answer.Allowed, answer.Blocked, answer.Remaining = false, true, 0
	if !answer.Never {
		answer.RetryAfter = max(answer.RetryAfter, time.Duration(o.Until-now.Wall))
	}
}
