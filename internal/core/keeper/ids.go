package keeper

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// remembered returns the operation under which an id is remembered. A peek says
// what a check would do, and an undo is about a check too.
func remembered(op *peer.Op) algo.Op {
	if op.Call.Op == algo.Peek || op.Undo {
		return algo.Check
	}
	return op.Call.Op
}

// repeats answers an operation that has been applied before, and reports whether
// it has.
func (t *turn) repeats(op *peer.Op, answer *peer.Answer) bool {
	first, known := t.table.Recall(&t.key, remembered(op), op.ID, t.now.Wall)
	switch {
	case op.Undo && known:
		t.call.At = first.At
		return false
	case op.Undo:
		t.peek(0, answer)
	case known:
		t.repeat(op, first.Digest, first.At, answer)
		answer.Ticket = first.Ticket
	default:
		return false
	}
	return true
}

// repeat gives the verdict of the first try, which had these arguments and this time.
func (t *turn) repeat(op *peer.Op, digest uint64, at int64, answer *peer.Answer) {
	if digest != op.Digest {
		answer.Status = peer.Conflict
		return
	}
	t.peek(0, answer)
	if answer.Repeated, answer.At = true, at; op.Call.Op != algo.Peek {
		// The first try may still be waiting, and this one promises as much.
		t.write(true)
	}
}

// remember notes the id of an operation that has just been applied. A denial
// changed nothing, so its id stays free.
func (t *turn) remember(op *peer.Op, answer *peer.Answer, outcome store.Outcome) {
	applied := store.Applied{Digest: op.Digest, At: t.now.Wall, Cost: t.call.Cost, Ticket: answer.Ticket}
	for unit, cost := range t.call.Costs {
		u := store.UnitCost{Unit: unit, Cost: cost}
		if op.Call.Op == algo.Refund {
			u.Cost, u.Unmarked = -cost, cost // at most, which errs on the high side
		}
		applied.Units = append(applied.Units, u)
	}
	if op.Call.Op == algo.Refund {
		applied.Cost, applied.Unmarked = -answer.Refunded, outcome.Unmarked
	}
	switch {
	case op.Call.Op == algo.Peek || !answer.Allowed:
		return
	case op.Undo:
		t.table.Forget(&t.key, algo.Check, op.ID)
	default:
		t.table.Remember(&t.key, op.Call.Op, op.ID, applied, t.stamp)
	}
	t.write(true)
}
