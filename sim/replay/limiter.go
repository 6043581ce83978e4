package replay

import (
	"context"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/policy"
)

// minSweep is the number of new keys that is worth a sweep.
const minSweep = 4096

// limiter decides as a healthy cluster with memory to spare does.
type limiter struct {
	usage []map[string]*state // by policy
	// keys counts those in usage, and swept those that the last sweep left.
	keys, swept, peak int

	// The request being decided.
	now      algo.Time
	verdicts []verdict
	batch    request.Batch
}

// state is what the limiter has of a key.
type state struct {
	algo.Usage
	strikes algo.Strikes
	// forgotten is when the strikes no longer count.
	forgotten int64
}

// counted returns the limits that a log can fill: those with no unit and no slots.
// It returns nil if there are none.
func counted(limits *algo.Limits) *algo.Part {
	for i := range limits.Parts() {
		if p := &limits.Parts()[i]; p.Unit == "" && !p.Slots {
			return p
		}
	}
	return nil
}

type verdict struct {
	check
	usage *state
	call  algo.Call
	algo.Decision
	charged bool
}

func (v *verdict) denies() bool { return !v.Allowed && !v.rule.Shadow }

func (v *verdict) run(now algo.Time) {
	switch part := counted(v.rule.Limits); {
	case part == nil:
		v.Allowed = true
		return
	case v.usage.strikes.Until > now.Wall:
		v.Decision = algo.Decision{Binding: part.Places[0]}
	default:
		v.call.Limits = part.Limits
		v.Decision = v.usage.Apply(&v.call, now, nil)
		v.Binding = part.Places[v.Binding]
		if p := v.rule.Limits.Penalty(); p != nil && !v.Allowed && !v.Never {
			v.usage.strikes = p.Strike(v.usage.strikes, now.Wall)
			v.usage.forgotten = p.Forgotten(v.usage.strikes)
		}
	}
	v.charged = v.call.Op == algo.Check && v.Allowed
}

// decide makes a request's checks, as one atomic batch or each by itself. Checks
// that a batch sums have one verdict. The verdicts last until the next call.
func (l *limiter) decide(checks []check, atomic bool, at int64) []verdict {
	l.now, l.verdicts = algo.Time{Mono: at, Wall: at}, l.verdicts[:0]
	if l.keys > 2*l.swept+minSweep+len(l.usage) {
		l.sweep(l.now)
	}
	for _, c := range checks {
		call := algo.Call{Op: algo.Check, Limits: c.rule.Limits, Cost: c.cost}
		l.verdicts = append(l.verdicts, verdict{check: c, usage: l.find(c.rule, c.key), call: call})
	}
	if atomic && len(checks) > 1 {
		return l.decideAtomic()
	}
	for i := range l.verdicts {
		l.verdicts[i].run(l.now)
	}
	return l.verdicts
}

func (l *limiter) decideAtomic() []verdict {
	l.batch.Checks = l.batch.Checks[:0]
	for i := range l.verdicts {
		v := &l.verdicts[i]
		l.batch.Checks = append(l.batch.Checks, request.Check{Policy: v.rule.Policy, Key: v.key, Shadow: v.rule.Shadow, Call: &v.call, Outcome: &v.Standing})
	}
	_ = l.batch.Atomic(context.Background(), l) // Run never fails
	sums := l.verdicts[:0]
	for i := range l.verdicts {
		if l.batch.Checks[i].Sum == i {
			sums = append(sums, l.verdicts[i])
		}
	}
	return sums
}

// Run implements request.Limiter.
func (l *limiter) Run(_ context.Context, checks []int) error {
	for _, i := range checks {
		l.verdicts[i].run(l.now)
	}
	return nil
}

// Undo implements request.Limiter.
func (l *limiter) Undo(_ context.Context, checks []int) {
	for _, i := range checks {
		if v := &l.verdicts[i]; v.charged {
			v.call.Op, v.call.At = algo.Refund, l.now.Wall
			v.usage.Apply(&v.call, l.now, nil)
		}
	}
}

func (l *limiter) find(rule *policy.Rule, key string) *state {
	u := l.usage[rule.Index][key]
	if u == nil {
		if l.usage[rule.Index] == nil {
			l.usage[rule.Index] = map[string]*state{}
		}
		u = new(state)
		l.usage[rule.Index][strings.Clone(key)] = u
		l.keys++
		l.peak = max(l.peak, l.keys)
	}
	return u
}

// sweep forgets the keys that have no usage left.
func (l *limiter) sweep(now algo.Time) {
	for _, keys := range l.usage {
		for key, u := range keys {
			if u.Weigh(now) == algo.Empty && u.forgotten <= now.Wall {
				delete(keys, key)
				l.keys--
			}
		}
	}
	l.swept = l.keys
}
