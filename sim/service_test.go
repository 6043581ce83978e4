package sim

import (
	"errors"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/policy"
)

// service checks what is promised of errors, of time, of where `degraded` may
// appear, and of the failure modes. Where it must appear follows from mustSee.
type service struct{ subject }

func (s service) judge(e *event) string {
	p, took := e.episode.promise(), e.to-e.from
	mayFail := e.action == refund || e.action == reset || e.action == block || e.action == unblock
	switch {
	case e.orphaned:
	case e.err != nil && (p == exact || !mayFail):
		return "an error"
	case e.err != nil && !rightError(p, e.err):
		return "an error of the wrong kind"
	case e.result.Degraded && p != overloaded && !e.episode.apart():
		return "a degraded answer"
	case e.stalled:
	case took > time.Second && p <= oneDown:
		return "an answer slower than 1 s"
	case took > longestWait && e.partner == "":
		return "an answer slower than 2 s"
	case took > 0 && e.queued && e.result.Degraded:
		return "a wait at a full queue"
	}
	if e.answered() && (e.action == check || e.action == peek) {
		return s.judgeFailureMode(e)
	}
	return ""
}

// longestWait is 2 s, as a node counts it in ticks.
const longestWait = 2200 * time.Millisecond

func rightError(p promise, err error) bool {
	switch p {
	case overloaded:
		return errors.Is(err, api.ErrUnavailable)
	case oneDown:
		return errors.Is(err, api.ErrUnknownOutcome)
	}
	return errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrUnknownOutcome)
}

// recovering reports whether a degraded answer can only be for want of all the
// key's usage: none can have come back yet, and --recovery has not passed.
func recovering(e *event) bool {
	ep := e.episode
	_, onOneSide := ep.side(e)
	return (onOneSide || ep.only(kill) && e.to < ep.churned) && e.to < ep.from+recovery
}

func (s service) judgeFailureMode(e *event) string {
	r, ep := e.result, e.episode
	switch {
	case r.Reason == api.Unavailable && (s.OnFailure != policy.Deny || !r.Degraded):
		return "denied as unavailable"
	case !r.Degraded:
	case s.OnFailure == policy.Allow && !r.Allowed && ep.promise() == overloaded:
		return "denied under on_failure: allow"
	case s.OnFailure == policy.Deny && r.Allowed && (ep.promise() == overloaded || recovering(e)):
		return "allowed under on_failure: deny"
	}
	return ""
}
