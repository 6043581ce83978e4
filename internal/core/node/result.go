package node

import (
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/policy"
)

// describe fills in a zero result from an answer.
func describe(rule *policy.Rule, op *peer.Op, answer *peer.Answer, res *api.Result) {
	limits := rule.Limits
	if answer.Limits != nil {
		limits = answer.Limits
	}
	binding := limits.At(answer.Binding)
	res.Allowed, res.Degraded, res.Name, res.Limit = answer.Allowed, answer.Degraded, binding.Name, limits.Capacity(answer.Binding)
	res.Remaining, res.ResetAfter, res.RetryAfter = answer.Remaining, answer.ResetAfter, answer.RetryAfter
	res.Used, res.Repeated = answer.Used, answer.Repeated
	res.At = time.Unix(0, answer.At)
	if !answer.Allowed {
		res.Reason = reason(answer)
		res.Allowed, res.WouldDeny = rule.Shadow, rule.Shadow
	}
	if op.Detail {
		res.Limits = detail(limits, answer)
	}
}

func reason(answer *peer.Answer) api.Reason {
	switch {
	case answer.Status != peer.Done:
		return api.Unavailable
	case answer.Blocked:
		return api.Blocked
	case answer.Penalized && !answer.Never:
		return api.Penalty
	case answer.Never:
		return api.CostExceedsLimit
	}
	return api.OverLimit
}

func detail(applied *algo.Limits, answer *peer.Answer) []api.LimitResult {
	limits := make([]api.LimitResult, applied.Len())
	for i := range limits {
		l, r := applied.At(i), &limits[i]
		r.Definition, r.Limit = *l, l.Capacity()
		if answer.Status == peer.Done {
			s := &answer.Each[i]
			r.Allowed, r.Remaining, r.ResetAfter, r.RetryAfter = s.Allowed, s.Remaining, s.ResetAfter, s.RetryAfter
			r.Used, r.MoreAfter = s.Used, s.MoreAfter
		} else if answer.Allowed {
			r.Allowed, r.Remaining = true, r.Limit
		}
	}
	return limits
}
