package keeper

import (
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/version"
	"github.com/weir/weir/peer"
)

// turn is one operation at a replica, under its partition's lock. All that it
// writes, of usage and of any kind of record, has one stamp, and so reaches the
// backup and the disk together or not at all.
//
// Each feature is a step of apply: a method that reads and writes the table, fills
// in its part of the answer, and calls write if it changed anything. The operation
// and the answer are arguments, since as fields they would escape to the heap.
type turn struct {
	keeper    *Keeper
	partition *partition
	// table is the partition's own, or its fallback.
	table *store.Table
	now   algo.Time
	stamp version.Stamp

	key store.Key
	// call is the operation's, under the limits that apply to this key.
	call algo.Call
	// ahead has the costs of the checks that wait for the key and come first, or is nil.
	ahead *algo.Call
	// wrote says that the stamp was used, and wait that the answer must wait for
	// the backup.
	wrote, wait bool
}

func (t *turn) write(wait bool) { t.wrote, t.wait = true, t.wait || wait }

func (t *turn) apply(op *peer.Op, answer *peer.Answer) {
	t.key.Set(op.Policy, op.Key)
	t.call = op.Call
	answer.At = t.now.Wall
	switch {
	case op.Override != nil:
		t.setOverride(op, answer)
		return
	case op.Call.Op == algo.Assign:
		t.assign(op, answer)
		return
	}
	if op.Detail {
		answer.Each = make([]algo.Standing, op.Call.Limits.Len())
	}
	if t.partition.table.HasRecords() {
		t.adjustLimits(op, answer)
	}
	// The first step that settles the answer ends the turn.
	switch {
	case op.Call.Op == algo.Grant:
		t.grant(op, answer)
	case op.Call.Op == algo.Settle:
		t.settle(op, answer)
	case op.Call.Op == algo.Renew:
		t.renew(op, answer)
	case op.ID != "" && t.repeats(op, answer):
	case op.Ticket != "" && t.resent(op, answer):
	case t.mayBeOverridden() && t.overridden(op, answer):
	default:
		var outcome store.Outcome
		if t.call.Limits.Plain() && op.Ticket == "" && op.Wait <= 0 && t.ahead == nil {
			outcome = t.count(answer)
		} else {
			outcome = t.work(op, answer)
		}
		if op.ID != "" {
			t.remember(op, answer, outcome)
		}
	}
	if op.Terms != nil && len(op.Terms.Thresholds) > 0 && answer.Status == peer.Done {
		t.notify(op.Terms.Thresholds)
	}
}

// count applies the call to the key's usage.
func (t *turn) count(answer *peer.Answer) store.Outcome {
	outcome := t.table.Apply(&answer.Decision, &t.key, &t.call, t.now, answer.Each, t.stamp)
	answer.Charged = t.call.Op == algo.Check && answer.Allowed
	answer.Degraded = answer.Degraded || outcome.Doubtful
	if answer.Changed || outcome.Wait {
		t.write(outcome.Wait)
	}
	return outcome
}

// peek gives the answer the key's figures as they stand, for a check of that cost.
func (t *turn) peek(cost int64, answer *peer.Answer) {
	call := t.call
	call.Op, call.Cost, answer.Decision = algo.Peek, cost, algo.Decision{}
	outcome := t.table.Apply(&answer.Decision, &t.key, &call, t.now, answer.Each, version.Stamp{})
	answer.Degraded = answer.Degraded || outcome.Doubtful
}

// admitted ends a turn that stores a record, for which there may have been no room.
func (t *turn) admitted(ok bool, answer *peer.Answer) {
	if ok {
		t.write(true)
	} else {
		answer.Status = peer.Full
	}
}

func (t *turn) setOverride(op *peer.Op, answer *peer.Answer) {
	blindLift := answer.Degraded && op.Override.Until <= t.now.Wall
	t.admitted(t.table.SetOverride(&t.key, *op.Override, t.now.Wall, t.stamp) && (!blindLift || t.table.LiftUnseen(&t.key, t.now.Wall, t.stamp)), answer)
}

func (t *turn) mayBeOverridden() bool { return t.table.HasRecords() || t.keeper.ranges.Load() != nil }

// overridden answers a check as an override dictates, and reports whether there is one.
func (t *turn) overridden(op *peer.Op, answer *peer.Answer) bool {
	o, ok := t.keeper.override(t.table, &t.key, op, t.now)
	if !ok || !op.Call.Op.Traits().Decides {
		return false
	}
	if t.peek(t.call.Cost, answer); o.Allow {
		answer.Allowed, answer.Never, answer.RetryAfter = true, false, 0
		return true
	}
	answer.Allowed, answer.Blocked, answer.Remaining = false, true, 0
	if !answer.Never {
		answer.RetryAfter = max(answer.RetryAfter, time.Duration(o.Until-t.now.Wall))
		offerPlace(op, answer.RetryAfter, answer)
	}
	return true
}
