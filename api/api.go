// Package api defines the requests and results that an embedded node and a
// remote client share. Package weir and package client alias these types, so
// most programs need not import it.
package api

import (
	"context"
	"time"

	"github.com/weir/weir/algo"
)

// Limiter is what an embedded node and a remote client have in common.
// Being over a limit is a result, never an error.
type Limiter interface {
	// Check decides, and charges the cost if it is allowed.
	Check(ctx context.Context, req Request) (Result, error)
	// Batch makes several checks, and answers in order. If atomic is set and
	// one is denied, none is charged.
	Batch(ctx context.Context, reqs []Request, atomic bool) ([]Result, error)
}

// Settler is a Limiter that takes back the tickets that it gives, as a node and a
// client do.
type Settler interface {
	Limiter
	// Settle frees a ticket's slots, and corrects each cost that costs names.
	Settle(ctx context.Context, ticket string, costs map[string]int64) (Result, error)
	// Renew starts a ticket's leases afresh.
	Renew(ctx context.Context, ticket string) (Result, error)
}

// The limits on input.
const (
	MaxKeyBytes    = 1024
	MaxPolicyBytes = 128
	MaxBatch       = 1000
	MaxIDBytes     = 128
	MaxCosts       = 64
	MaxWait        = 5 * time.Minute
)

// Request names a key under a policy, and what to do to it. An operation ignores
// At, Name, Peek, ID, Amount, Reserve, Wait and Ticket where they do not apply,
// so one Request can serve for several.
type Request struct {
	Policy string
	Key    string
	// Cost is the amount to check, charge or refund. Zero means 1 in a check
	// or a peek, and does nothing in a charge or a refund.
	Cost int64
	// Costs has the cost in each unit, for the limits that have one. A unit that
	// is left out costs nothing, but denies while its limit has nothing left.
	Costs map[string]int64
	// Tier picks one of the policy's tiers. Empty means the tier that the
	// policy gives this key, or else its base limits.
	Tier string
	// Limits gives the limits inline. Policy is then any name that the node's
	// policies do not define.
	Limits []algo.Limit
	// StartsOn is the day, 1 to 31, on which this key's calendar months start.
	// Zero means the limit's own.
	StartsOn int
	// At confines a refund to the usage of one check: pass that check's
	// Result.At. Zero means the newest usage.
	At time.Time
	// Name confines a reset to the limit of that name. Empty means all. In a grant
	// it names the limit to raise, and may be empty if there is only one.
	Name string
	// ID makes a check, charge, refund or grant safe to send again: for 10 minutes
	// the same ID, operation, policy and key is applied once.
	ID string
	// Amount is what a grant adds to its limit.
	Amount int64
	// Wait, up to MaxWait, lets a check that is over the limit wait for its turn.
	// A batch cannot wait.
	Wait time.Duration
	// Ticket is that of a settle or a renewal. Go programs pass it as an argument.
	Ticket string
	// Reserve asks for a ticket, with which to correct the costs later.
	Reserve bool
	// Detail asks for Result.Limits, which costs an allocation.
	Detail bool
	// Peek makes a check, alone or in a batch, decide without charging.
	Peek bool
}

// Result is the answer to a request. Its figures are those of the limit that
// binds: the one with the longest wait if denied, else the least remaining.
type Result struct {
	Allowed bool
	// Degraded says that the key's usage was out of reach or may be
	// incomplete, so that the answer may not be exact.
	Degraded bool
	// WouldDeny says that a shadow policy allowed what it would have denied.
	WouldDeny bool
	// Repeated says that an earlier try with this Request.ID was applied, at At.
	// This one changed nothing, and its figures are those of now.
	Repeated bool
	// Reason says why the request was, or would have been, denied.
	Reason Reason
	// Name is the name of the limit that binds.
	Name string
	// Limit is that limit's capacity: for a token bucket, its burst.
	Limit     int64
	Remaining int64
	// Used is what the key has used of it, which may be more than Limit.
	Used int64
	// ResetAfter is the wait until usage is back at zero.
	ResetAfter time.Duration
	// RetryAfter is the shortest wait after which a denied check passes, if
	// nothing else spends. It is zero where no wait is known to help.
	RetryAfter time.Duration
	// At is the time of the decision, for Request.At in a later refund.
	At time.Time
	// Ticket is given to an allowed check that said Reserve or took a slot. A batch
	// has one for all its checks, in its first result. It contains their keys.
	Ticket string
	// Limits has one entry for each limit, in order, if Request.Detail was set.
	Limits []LimitResult
}

// LimitResult is the standing of one limit after a request.
type LimitResult struct {
	// Definition is the limit as it was applied, with its tier's numbers.
	Definition algo.Limit
	Allowed    bool
	// Limit is the capacity: for a token bucket, its burst.
	Limit      int64
	Remaining  int64
	Used       int64
	ResetAfter time.Duration
	RetryAfter time.Duration
	// MoreAfter is the wait until Remaining grows, or zero if nothing is used.
	MoreAfter time.Duration
}

// Reason says why a check was denied. The zero value means that it was not.
type Reason uint8

// The reasons for a denial.
const (
	// OverLimit means that the check passes after RetryAfter.
	OverLimit Reason = iota + 1
	// CostExceedsLimit means that this cost can never pass.
	CostExceedsLimit
	// Blocked means that an override denies the key.
	Blocked
	// Unavailable means that the key's usage is out of reach, and that the
	// failure mode is to deny.
	Unavailable
	// Penalty means that the key is blocked for having gone over the limit.
	Penalty
)

// String returns the reason as the HTTP API spells it.
func (r Reason) String() string {
	switch r {
	case OverLimit:
		return "over_limit"
	case CostExceedsLimit:
		return "cost_exceeds_limit"
	case Blocked:
		return "blocked"
	case Unavailable:
		return "unavailable"
	case Penalty:
		return "penalty"
	}
	return ""
}

// Override denies or allows one key of a policy outright, for a time.
type Override struct {
	Policy string
	Key    string
	// Allow lets every check pass, uncharged. Otherwise every check is denied.
	Allow bool
	// Until is when the override ends. The zero time lifts an override.
	Until time.Time
}
