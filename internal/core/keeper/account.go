package keeper

import (
	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/peer"
)

// adjustLimits has the call use the limits of the key's assignment and grants. A
// fallback has none of its own, and goes by whatever replica this node has.
func (t *turn) adjustLimits(op *peer.Op, answer *peer.Answer) {
	assignment, grants := t.partition.table.Account(&t.key)
	terms := op.Terms
	if op.TierGiven {
		terms = nil
	}
	if t.call.Limits = t.keeper.variants.Apply(op.Call.Limits, terms, assignment, grants, t.now.Wall); t.call.Limits != op.Call.Limits {
		answer.Limits = t.call.Limits
	}
}

func (t *turn) assign(op *peer.Op, answer *peer.Answer) {
	t.admitted(t.table.Assign(&t.key, op.Assignment, t.now.Wall, t.stamp), answer)
}

// grant raises the limit that the call names, and answers with the new figures.
func (t *turn) grant(op *peer.Op, answer *peer.Answer) {
	g := account.Grant{ID: xxhash.Sum64String(op.ID), Digest: op.Digest, Limit: t.call.Name, Amount: t.call.Cost, At: t.now.Wall}
	_, grants := t.table.Account(&t.key)
	if first, known := grants.Find(g.ID, g.At); known {
		t.repeat(op, first.Digest, first.At, answer)
		return
	}
	if g.Until = t.windowEnd(g.Limit); g.Until == 0 {
		answer.Status = peer.Unsupported // no node sends this
		return
	}
	t.admitted(t.table.Grant(&t.key, g, t.stamp), answer)
	t.adjustLimits(op, answer)
	t.peek(0, answer)
}

// windowEnd returns when the key's window ends under the limit of that name, or
// zero if that is not a fixed window.
func (t *turn) windowEnd(name string) int64 {
	limits := t.call.Limits
	standing := peer.Answer{Each: make([]algo.Standing, limits.Len())}
	t.peek(0, &standing)
	for i, s := range standing.Each {
		switch l := limits.At(i); {
		case l.Name != name || l.Algorithm != algo.FixedWindow:
		case s.Used > 0:
			return t.now.Wall + int64(s.ResetAfter)
		default:
			return limits.WindowEnd(i, t.now.Wall, t.call.StartsOn)
		}
	}
	return 0
}
