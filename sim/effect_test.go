package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/policy"
)

// This file turns the guarantees into two relations between operations on a
// key: which effects an operation may see, and which it must. The models compute
// from those what it may answer.

// point is where and when an operation took place.
type point struct {
	span
	degraded bool
	// split is set for one that took place on one side of a plain split.
	split *episode
	side  int
}

func pointOf(e *event) point {
	p := point{span: e.span, degraded: e.result.Degraded}
	if (e.action == block || e.action == unblock) && e.episode.apart() {
		// It may be set where an earlier one is out of reach. Wall clocks then say
		// which of the two is the later.
		p.degraded = e.skewed
	}
	if side, ok := e.episode.side(e); ok {
		p.split, p.side = e.episode, side
	}
	return p
}

// effect is a change to a key, made at some instant of its span, if at all.
type effect struct {
	point
	action action // never a peek
	cost   int64
	event  *event // nil unless it is the one plain effect of that event
	// doubted is the time from which it may be missing for good: at once if its
	// outcome is unknown, at a death that may have lost it, or else never.
	doubted time.Duration
	// hidden are the times at which it may be out of reach without `degraded`.
	hidden []span
	// ends is when it is certainly over, if it only lasts a while.
	ends time.Duration
}

func (p *point) maySee(f *effect) bool {
	return f.from <= p.to && p.from <= f.ends && (p.split == nil || p.split != f.split || p.side == f.side)
}

// mustSee reports whether p sees f, provided that f was made and is not lost.
// An answer that says `degraded` need not, so one that lacks usage must say it.
func (p *point) mustSee(f *effect) bool {
	switch {
	case f.to >= p.from:
		return false
	case p.split != nil && p.split == f.split && p.side == f.side && f.from > p.split.from+viewsSettle:
		return true
	}
	return !p.degraded && !slices.ContainsFunc(f.hidden, p.overlaps)
}

// surelySees reports whether f was made, is not lost, and is seen by p.
func (p *point) surelySees(f *effect) bool { return p.to < f.doubted && p.mustSee(f) }

// landing is how long an operation whose caller has gone may take to be applied.
const landing = 500 * time.Millisecond

// effects lists what a key's events and the faults did to it, or may have done.
type effects struct {
	*history
	episodes []*episode
	list     []*effect
}

func effectsOf(h *history, episodes []*episode) *effects {
	fx := &effects{history: h, episodes: episodes}
	for _, e := range h.events {
		fx.addEvent(e)
	}
	for _, ep := range episodes {
		fx.addSlack(ep)
	}
	return fx
}

func (fx *effects) addEvent(e *event) {
	if e.action == peek || errors.Is(e.err, api.ErrUnavailable) && !e.orphaned {
		return
	}
	if repeats := e.episode.repeats(e); repeats > 0 && e.action != refund && e.action != reset {
		fx.addPossible(e, e.action, int64(repeats)*e.cost)
	}
	switch allowedOnFailure := e.action == check && e.result.Degraded && fx.OnFailure == policy.Allow; {
	case e.action == undone:
		fx.addUndone(e)
	case !e.answered():
		fx.addPossible(e, e.action, e.cost)
	case e.action == check && !e.result.Allowed:
	case allowedOnFailure && e.episode.promise() == overloaded:
	case allowedOnFailure:
		// It is counted if it reached a partition that restarted from nothing.
		fx.addPossible(e, e.action, e.cost)
	default:
		f := fx.certain(pointOf(e), e.action, e.cost)
		f.event = e
		fx.list = append(fx.list, f)
	}
}

// addUndone: a denied batch may hold quota briefly, and a fault may leave it
// charged. Its refund may also take other usage, if its own has gone meanwhile.
func (fx *effects) addUndone(e *event) {
	held := fx.certain(pointOf(e), charge, e.cost)
	raced := slices.ContainsFunc(fx.events, func(other *event) bool {
		return (other.action == refund || other.action == reset) && other.from <= e.to && (other.to >= e.from || !other.answered())
	})
	if e.answered() && e.episode == nil && held.doubted == forever && !raced {
		// The refund names the check by a wall time. If another clock reads that, some
		// of the cost may seem to have drained, and is not given back.
		if held.doubted = 0; !e.skewed {
			held.ends = e.to
		}
		fx.list = append(fx.list, held)
		return
	}
	fx.addPossible(e, charge, e.cost)
	fx.addPossible(e, refund, e.cost)
}

// addPossible adds an effect that e may have had. A message can be held up until
// the fault is over, and what a node did as it died can return with its disk.
func (fx *effects) addPossible(e *event, a action, cost int64) {
	when := span{e.from, e.to + landing}
	if ep := e.episode; ep != nil {
		when.to = max(when.to, ep.to)
		for _, back := range ep.returns {
			fx.possible(back.span, a, cost)
		}
	}
	fx.possible(when, a, cost)
}

// addSlack: at a fault, a key may regain its slack. That usage is only out of
// reach unless its node died, and even then it may come back after a reset.
func (fx *effects) addSlack(ep *episode) {
	if fx.slack == 0 || ep.promise() <= overloaded {
		return
	}
	regained := fx.possible(ep.span, refund, fx.slack)
	if !slices.ContainsFunc(ep.faults, func(f fault) bool { return f.kind == kill }) {
		regained.ends = ep.to
	}
	fx.possible(ep.span, charge, fx.slack)
	for _, back := range ep.returns {
		fx.possible(back.span, charge, fx.slack)
	}
}

func (fx *effects) possible(when span, a action, cost int64) *effect {
	f := fx.certain(point{span: when}, a, cost)
	f.doubted = 0
	fx.list = append(fx.list, f)
	return f
}

// certain returns an effect that was made, with what the faults may do to it.
func (fx *effects) certain(p point, a action, cost int64) *effect {
	f := &effect{point: p, action: a, cost: cost, doubted: forever, ends: forever}
	for _, ep := range fx.episodes {
		if ep.overlaps(p.span) && (ep.apart() || p.degraded) {
			f.hidden = append(f.hidden, ep.span)
		}
		if ep.promise() != severalFaults {
			continue
		}
		if p.from <= ep.to && ep.absence.from < forever {
			f.hidden = append(f.hidden, ep.absence)
		}
		for _, death := range ep.faults {
			if death.kind == kill && p.overlaps(span{death.unsaved, death.at}) {
				f.doubted = min(f.doubted, death.at)
			}
		}
	}
	return f
}

func (f *effect) adds() bool { return f.action == check || f.action == charge || f.action == undone }
