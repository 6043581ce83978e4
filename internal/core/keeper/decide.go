package keeper

import (
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// decide applies an operation if this node is the holder. If the answer must
// wait for the backup, it returns what to wait on.
func (k *Keeper) decide(p *partition, op *peer.Op, answer *peer.Answer) (backed *flush) {
	p.table.Lock()
	if p.custody.Role != custody.Holding || p.frozen {
		answer.Status, answer.Seen = peer.Moved, p.custody.Seen
		p.table.Unlock()
		return nil
	}
	// Read under the lock, so that a key never sees time run backwards.
	now := k.clock.now()
	if p.backup != nil && k.pause.doubts(now) {
		answer.Status, answer.Seen = peer.Moved, p.custody.Seen
	} else if p.custody.Lost || k.planner.isolated.Load() {
		k.degrade(p, op, now, answer)
	}
	if answer.Status == peer.Done {
		if changed, unsafe := apply(&p.table, op, now, answer); changed {
			backed = p.changed(unsafe)
		}
	}
	p.table.Unlock()
	k.store.Trim(now)
	return backed
}

// degrade deals with a partition whose usage may be incomplete.
func (k *Keeper) degrade(p *partition, op *peer.Op, now algo.Time, answer *peer.Answer) {
	lost, isolated := p.lostFor(now) > 0, k.planner.isolated.Load()
	answer.Degraded = lost || isolated
	switch {
	case lost && k.ticks.Load() < k.reunion.Load():
		answer.Status, answer.Seen = peer.Moved, p.custody.Seen
	case op.FailClosed && (lost || isolated && now.Mono < int64(k.cfg.Recovery)):
		answer.Status = peer.Unreachable
	}
}

// apply runs an operation on a locked table.
func apply(table *store.Table, op *peer.Op, now algo.Time, answer *peer.Answer) (changed, unsafe bool) {
	key := store.NewKey(op.Policy, op.Key)
	answer.At = now.Wall
	if op.Override != nil {
		if !table.SetOverride(key, *op.Override, now.Wall) {
			answer.Status = peer.Full
		}
		return answer.Status == peer.Done, true
	}
	if op.Detail {
		answer.Each = make([]algo.Standing, op.Call.Limits.Len())
	}
	if o, ok := table.Override(key, now.Wall); ok && op.Call.Op.Traits().Decides {
		overridden(table, key, op.Call, o, now, answer)
		return false, false
	}
	unsafe = table.Apply(&answer.Decision, key, &op.Call, now, answer.Each)
	answer.Charged = op.Call.Op == algo.Check && answer.Allowed
	return answer.Changed, unsafe
}

// overridden answers a check as an override dictates, with the key's figures
// as they stand.
func overridden(table *store.Table, key *store.Key, call algo.Call, o store.Override, now algo.Time, answer *peer.Answer) {
	call.Op = algo.Peek
	table.Apply(&answer.Decision, key, &call, now, answer.Each)
	if o.Allow {
		answer.Allowed, answer.Never, answer.RetryAfter = true, false, 0
		return
	}
	answer.Allowed, answer.Blocked, answer.Remaining = false, true, 0
	if !answer.Never {
		answer.RetryAfter = max(answer.RetryAfter, time.Duration(o.Until-now.Wall))
	}
}
