package sim

import (
	"fmt"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/policy"
)

// quota checks that no usage is lost or invented: each verdict, and each figure
// of each limit, must fit a usage between a floor and a ceiling.
//
// The floor is all that the operation must see, less all that may have been given
// back. The ceiling is all that it may see, less what was surely given back. In a
// healthy cluster they differ only by concurrent operations. Since a reset clears
// only what it may see, usage that was counted apart has to add up.
//
// Faults leave doubt, which a later answer can end. So the bounds are also taken
// from the latest such answer, in place of all that came before it.
type quota struct {
	*effects
	ledger ledger
	// readings are the usages that answers showed with no fault or other call
	// under way, each as a charge.
	readings []*effect
}

func (q *quota) judge(e *event) string {
	r := e.result
	byFailureMode := r.Reason == api.Unavailable || r.Degraded && q.OnFailure == policy.Allow && r.Allowed
	if !e.answered() || e.action == undone || e.action == reset || byFailureMode {
		return ""
	}
	least, most := q.bounds(e)
	decides := e.action == check || e.action == peek
	switch {
	case decides && r.Allowed && least+e.cost > q.limit:
		return fmt.Sprintf("too much: allowed with at least %d of %d used", least, q.limit)
	case e.action == check && r.Allowed && q.withRivals(e) > q.limit:
		return "too much: concurrent checks passed the limit between them"
	case q.other != nil:
		// Where nodes disagree, only the loosest limit is promised.
		return ""
	case decides && !r.Allowed && most+e.cost <= q.limit:
		return fmt.Sprintf("too little: denied with at most %d of %d used", most, q.limit)
	case e.action == refund:
		least, most = max(0, least-e.cost), max(0, most-e.cost)
	case e.action == charge || e.action == check && r.Allowed:
		least, most = least+e.cost, most+e.cost
	}
	for _, l := range append(r.Limits, api.LimitResult{Limit: r.Limit, Remaining: r.Remaining}) {
		// No remaining means the limit or, after a charge or a merge, more.
		switch used := l.Limit - l.Remaining; {
		case used > most:
			return fmt.Sprintf("invented: the usage is %d, not %d to %d", used, least, most)
		case used < least && l.Remaining > 0:
			return fmt.Sprintf("lost: the usage is %d, not %d to %d", used, least, most)
		}
	}
	q.read(e)
	return ""
}

// bounds returns the least and the most usage that e can have found.
func (q *quota) bounds(e *event) (least, most int64) {
	p := pointOf(e)
	least, most = q.ledger.floor(&p, p.surelySees), q.ledger.ceiling(&p, e)
	for _, r := range slices.Backward(q.readings) {
		if least < most && p.surelySees(r) {
			since := q.ledger.since(r)
			// What was out of reach may be in the reading, or may not.
			later := func(f *effect) bool { return f.from >= r.from && p.surelySees(f) }
			return max(least, since.floor(&p, later)), min(most, since.ceiling(&p, e))
		}
	}
	return least, most
}

// withRivals returns the floor with an allowed check, and the concurrent ones that
// were allowed by its end. Whichever of them came last had to have room for all.
func (q *quota) withRivals(e *event) int64 {
	if q.callers == 1 || e.episode != nil {
		return 0
	}
	p := pointOf(e)
	return q.ledger.floor(&p, func(f *effect) bool {
		rival := f.event != nil && f.action == check && f.event.episode == nil && f.overlaps(e.span) && f.to <= e.to
		return rival || p.surelySees(f)
	})
}

func (q *quota) read(e *event) {
	concurrent := func(other *event) bool { return other != e && other.overlaps(e.span) }
	// Each limit errs on the high side by itself, so after a fault they may differ.
	used := e.result.Limit - e.result.Remaining
	differs := func(l api.LimitResult) bool { return l.Limit-l.Remaining != used }
	if e.episode == nil && e.result.Remaining > 0 && !slices.ContainsFunc(q.events, concurrent) && !slices.ContainsFunc(e.result.Limits, differs) {
		p := point{span: span{e.to, e.to}}
		q.readings = append(q.readings, q.certain(p, charge, used))
	}
}
