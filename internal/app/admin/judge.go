package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/policy"
)

// Judge fills in the limits and the state from a peek with detail, and from the
// usage that the holder has. Where no limits are known, peek is the zero Result.
func (s *Standing) Judge(peek *api.Result, usage []algo.Inspection) {
	s.Degraded, s.Penalty = peek.Degraded, peek.Reason == api.Penalty
	var causes, resets, commands []string
	hopeless, slotless := false, false
	for i := range peek.Limits {
		l := &peek.Limits[i]
		s.Limits = append(s.Limits, limitUsage(l, usage))
		switch {
		case l.Allowed || peek.Reason == api.Unavailable:
		case l.RetryAfter == 0:
			causes, hopeless = append(causes, fmt.Sprintf("the cost is more than limit %q (%v) can ever allow", l.Definition.Name, l.Definition)), true
		default:
			causes = append(causes, fmt.Sprintf("limit %q (%v) is used up", l.Definition.Name, l.Definition))
			resets = append(resets, "--limit="+Quote(l.Definition.Name))
			slotless = slotless || l.Definition.Algorithm == algo.Concurrency
		}
	}
	// Nobody knows when a slot will be freed: its retry time only says when to ask again.
	if peek.RetryAfter > 0 && (!slotless || s.Penalty) {
		s.Until = peek.At.Add(peek.RetryAfter)
	}
	switch {
	case s.Override != nil && s.Override.Action == Allow:
		s.State, s.Why, s.Until = Exempt, "an override allows every check", s.Override.Until
		return
	case s.Override != nil:
		s.State, causes = Blocked, append([]string{"an override denies every check"}, causes...)
		if commands = append(commands, s.command(s.Override.Key, "override lift")); len(causes) == 1 {
			s.Until = s.Override.Until
		}
	case peek.Reason == api.Unavailable:
		s.State, causes = Limited, []string{"its usage is out of reach, and the policy's on_failure is deny"}
	case peek.Reason == api.Penalty:
		s.State, causes = Limited, append([]string{"a penalty blocks it for going over the limit"}, causes...)
		if len(resets) == 0 { // any reset ends a penalty
			resets = []string{"--limit=" + Quote(peek.Name)}
		}
	case peek.Reason == api.OverLimit && len(causes) == 0:
		s.State, causes = Limited, []string{"other checks are waiting for their turn"}
	case len(causes) > 0:
		s.State = Limited
	default:
		s.State, causes = OK, []string{"a check would pass now"}
	}
	if s.Why = strings.Join(causes, ", and "); peek.WouldDeny {
		s.State, s.Why, s.Until = WouldLimit, s.Why+", but the policy is a shadow and denies nothing", time.Time{}
		return
	}
	if len(resets) > 0 && !hopeless {
		commands = append(commands, s.command(s.Key, "reset", resets...))
	}
	s.Unblock = strings.Join(commands, " && ")
}

func limitUsage(l *api.LimitResult, usage []algo.Inspection) LimitUsage {
	u := LimitUsage{
		Definition: policy.SpecOf(l.Definition), Text: l.Definition.String(),
		Capacity: l.Limit, Used: l.Used, Remaining: l.Remaining, Allowed: l.Allowed,
		ResetAfterMS: answer.RoundUp(l.ResetAfter, time.Millisecond), RetryAfterMS: answer.RoundUp(l.RetryAfter, time.Millisecond),
	}
	i := slices.IndexFunc(usage, func(in algo.Inspection) bool { return in.Limit.Name == l.Definition.Name })
	if i < 0 {
		return u
	}
	for _, a := range usage[i].Admissions {
		u.Admissions = append(u.Admissions, Admission{time.Unix(0, a.Wall), a.Cost})
	}
	return u
}

// command returns a weir command on this key, or on the range that covers it. A
// key that cannot be typed goes by its digest.
func (s *Standing) command(on, name string, flags ...string) string {
	key := Quote(on)
	if !printable(s.Key) {
		key = s.Digest
	} else if strings.HasPrefix(on, "-") {
		key = "-- " + key
	}
	if s.Server != "" {
		name += " --server=" + Quote(s.Server)
	}
	return strings.Join(slices.Concat([]string{"weir", name, "--policy=" + Quote(s.Policy)}, flags, []string{key}), " ")
}

// Denied reports whether a check would be denied now.
func (s *Standing) Denied() bool { return s.State == Blocked || s.State == Limited }

// Compare puts the most restricted standings first.
func Compare(a, b Standing) int {
	order := []string{Blocked, Limited, WouldLimit, Exempt, OK}
	return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Key, b.Key))
}
