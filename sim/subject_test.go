package sim

import (
	"sync"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/policy"
)

const (
	day = 24 * time.Hour
	// A quota's usage does not drain during a run, so that it can be counted.
	quotaPeriod = 1000 * day
)

// model names the part of the checker that judges a subject's answers.
type model int

const (
	quotaModel model = iota
	paceModel
	gateModel
)

// subject is a policy under test, with what is promised of it. Each has one key,
// which is under traffic all through a run.
type subject struct {
	name  string
	model model
	policy.Policy
	// other replaces Limits on the nodes that have the other policy file.
	other []policy.Limit
	// limit is the most that may be admitted: the smallest of the limits, or the
	// loosest where nodes disagree. slack is from the table in the docs.
	limit, slack int64
	callers      int
}

func limits(a algo.Algorithm, limit int64, per time.Duration) []policy.Limit {
	return []policy.Limit{{Algorithm: a, Limit: limit, Per: per}}
}

var subjects = func() (all []subject) {
	for a := range algo.SlidingWindow + 1 {
		small, large := limits(a, 20, quotaPeriod), limits(a, 1000, quotaPeriod)
		// Of each size and of each algorithm, some key has concurrent callers.
		callers := func(size int) int {
			if int(a)%3 == size {
				return 3
			}
			return 1
		}
		all = append(all,
			subject{name: "small-" + a.String(), Policy: policy.Policy{Limits: small}, limit: 20, callers: callers(0)},
			subject{name: "large-" + a.String(), Policy: policy.Policy{Limits: large}, limit: 1000, slack: 10, callers: callers(1)},
			subject{name: "strict-" + a.String(), Policy: policy.Policy{Limits: large, Strict: true}, limit: 1000, callers: callers(2)})
	}
	several := []policy.Limit{
		{Name: "wide", Algorithm: algo.TokenBucket, Limit: 5000, Per: quotaPeriod},
		{Name: "narrow", Algorithm: algo.SlidingLog, Limit: 300, Per: quotaPeriod},
		{Name: "window", Algorithm: algo.FixedWindow, Limit: 900, Per: quotaPeriod},
	}
	small := limits(algo.TokenBucket, 20, quotaPeriod)
	return append(all,
		subject{name: "several", Policy: policy.Policy{Limits: several}, limit: 300, slack: 3, callers: 1},
		subject{name: "allow", Policy: policy.Policy{Limits: small, OnFailure: policy.Allow}, limit: 20, callers: 1},
		subject{name: "deny", Policy: policy.Policy{Limits: small, OnFailure: policy.Deny}, limit: 20, callers: 1},
		subject{name: "disputed-window", Policy: policy.Policy{Limits: limits(algo.FixedWindow, 20, 300*day)}, other: limits(algo.FixedWindow, 20, 310*day), limit: 20, callers: 1},
		subject{name: "disputed-bucket", Policy: policy.Policy{Limits: limits(algo.TokenBucket, 16, 300*day)}, other: limits(algo.TokenBucket, 20, 310*day), limit: 20, callers: 1},
		subject{name: "paced-bucket", model: paceModel, Policy: policy.Policy{Limits: limits(algo.TokenBucket, 1, 700*time.Millisecond), Strict: true}, limit: 1, callers: 1},
		subject{name: "paced-log", model: paceModel, Policy: policy.Policy{Limits: limits(algo.SlidingLog, 4, 2*time.Second), Strict: true}, limit: 4, callers: 1},
		subject{name: "gate", model: gateModel, Policy: policy.Policy{Limits: limits(algo.TokenBucket, 1e9, time.Second)}, callers: 1})
}()

// The policies that are no subject.
const (
	// The partners of a subject in an atomic batch.
	openPartner   = "open"
	closedPartner = "closed"
	tieredPartner = "tiered"

	customerPolicy = "customers"
	customerLimit  = 1000
)

func policies(other bool) (*policy.Set, error) {
	quota := limits(algo.FixedWindow, customerLimit, quotaPeriod)
	file := policy.File{Policies: map[string]policy.Policy{
		openPartner:    {Limits: limits(algo.TokenBucket, 1e9, time.Second)},
		closedPartner:  {Limits: limits(algo.FixedWindow, 0, time.Second)},
		tieredPartner:  {Limits: limits(algo.TokenBucket, 10, time.Second), Tiers: map[string]policy.Tier{"more": {"default": {Limit: new(int64(11))}}}},
		customerPolicy: {Limits: quota, Strict: true},
		"light":        {Limits: quota},
		"protected":    {Limits: quota, Strict: true},
	}}
	for _, s := range subjects {
		if other && s.other != nil {
			s.Limits = s.other
		}
		file.Policies[s.name] = s.Policy
	}
	return policy.New(file)
}

var (
	usualPolicies = sync.OnceValues(func() (*policy.Set, error) { return policies(false) })
	otherPolicies = sync.OnceValues(func() (*policy.Set, error) { return policies(true) })
)
