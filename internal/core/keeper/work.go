package keeper

import (
	"cmp"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// These are the steps of a turn for tickets, penalties and waiting.

// work is count for an operation that has any of them.
func (t *turn) work(op *peer.Op, answer *peer.Answer) (outcome store.Outcome) {
	if !t.call.Op.Traits().Decides {
		t.release(op)
		return t.count(answer)
	}
	var blocked time.Duration
	if t.call.Limits.Penalty() != nil {
		blocked = max(time.Duration(t.table.Strikes(&t.key).Until-t.now.Wall), 0)
	}
	if blocked > 0 || t.ahead != nil {
		t.peek(t.call.Cost, answer)
		t.deny(op, blocked, answer)
		return outcome
	}
	if op.Ticket != "" {
		t.call.Slot = store.SlotOf(op.Ticket)
	}
	if outcome = t.count(answer); !answer.Allowed {
		t.deny(op, 0, answer)
	} else if answer.Charged && op.Ticket != "" {
		t.table.Issue(&t.key, op.Ticket, &t.call, t.now, t.stamp)
		answer.Ticket = op.Ticket
		t.write(true)
	}
	return outcome
}

// resent answers a check whose first try got its ticket, though the answer was lost.
// It reports whether this is one.
func (t *turn) resent(op *peer.Op, answer *peer.Answer) bool {
	if op.Call.Op != algo.Check || !t.table.Issued(&t.key, op.Ticket) {
		return false
	}
	t.peek(0, answer)
	answer.Charged, answer.Ticket = true, op.Ticket
	t.write(true) // the first try may still be waiting for the backup
	return true
}

// deny completes the answer to a check that is over the limit, blocked for so
// long, or behind others that wait.
func (t *turn) deny(op *peer.Op, blocked time.Duration, answer *peer.Answer) {
	if answer.Allowed {
		// What is left is not for this check.
		answer.Allowed, answer.Remaining, answer.RetryAfter = false, 0, time.Millisecond
	}
	if answer.Penalized = blocked > 0; answer.Never {
		return
	}
	soonest := answer.RetryAfter
	if t.ahead != nil || op.Wait > 0 && t.call.Limits.HasSlots() { // which may be freed at any moment
		soonest = t.table.Backlog(&t.key, &t.call, cmp.Or(t.ahead, new(algo.Call)), t.now)
		if !t.call.Limits.HasSlots() {
			soonest = max(soonest, answer.RetryAfter)
		}
	}
	soonest = max(soonest, blocked)
	answer.RetryAfter = max(answer.RetryAfter, soonest)
	if offerPlace(op, soonest, answer); answer.Place == 0 && op.Strikes && blocked == 0 && t.call.Limits.Penalty() != nil {
		until := t.table.Strike(&t.key, t.call.Limits.Penalty(), t.now.Wall, t.stamp)
		answer.RetryAfter = max(answer.RetryAfter, time.Duration(until-t.now.Wall))
		t.write(true)
	}
}

// offerPlace lets a denied check wait, if it could pass in its time.
func offerPlace(op *peer.Op, soonest time.Duration, answer *peer.Answer) {
	if op.Wait > 0 && soonest <= op.Wait && !answer.Never {
		answer.Place = op.Place
	}
}

func (t *turn) settle(op *peer.Op, answer *peer.Answer) {
	outcome := t.table.Settle(&t.key, op.Ticket, &t.call, t.now, t.stamp)
	if outcome == store.NoTicket {
		answer.Status = peer.Lapsed
		return
	}
	answer.Repeated = outcome == store.SettledBefore
	t.peek(0, answer)
	t.write(true) // even for a repeat, since the first try may still be waiting
}

func (t *turn) renew(op *peer.Op, answer *peer.Answer) {
	issued := t.table.Issued(&t.key, op.Ticket)
	if !issued || !t.table.Renew(&t.key, op.Ticket, t.call.Limits, t.now, t.stamp) {
		answer.Status = peer.Lapsed
	}
	if t.peek(0, answer); issued { // even if it failed, since it may have renewed some slots
		t.write(true)
	}
}

// release has a reset forget the key's strikes, and the refund that undoes a check
// take back its ticket.
func (t *turn) release(op *peer.Op) {
	switch {
	case t.call.Op == algo.Reset:
		t.table.Pardon(&t.key)
	case op.Ticket != "":
		t.table.Settle(&t.key, op.Ticket, &algo.Call{Limits: t.call.Limits}, t.now, t.stamp)
		t.write(true)
	}
}
