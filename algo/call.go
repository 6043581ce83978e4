package algo

import "time"

// Time is one instant on both clocks, in nanoseconds. Buckets and logs follow
// Mono, whose origin is arbitrary. Windows follow Wall, which is Unix time.
type Time struct{ Mono, Wall int64 }

// Call is an operation with its arguments.
type Call struct {
	Op     Op
	Limits *Limits
	// Cost is at most MaxAmount, and at least 1 in a check or a peek. In a grant it
	// is the amount.
	Cost int64
	// At confines a refund to the usage of the check that was made at this Wall
	// time. Zero means the newest usage.
	At int64
	// Name confines a reset to the limit of that name. Empty means all.
	Name string
	// StartsOn, from 1 to 31, replaces the day on which calendar months start.
	StartsOn int
	// Costs has the cost in each unit. A Usage does not read it: see Part.
	Costs map[string]int64
	// Slot, from 1 to MaxSlot, names the slot that a check takes of each
	// concurrency limit, for Free and Renew.
	Slot int64
}

// Standing is where a key stands under one limit after a call.
type Standing struct {
	Allowed bool
	// Never says that the cost can never pass. RetryAfter is then zero.
	Never     bool
	Remaining int64
	// Used is rounded up, and is above the capacity where there is debt.
	Used int64
	// ResetAfter is the wait until usage is back at zero.
	ResetAfter time.Duration
	// RetryAfter is the shortest wait after which a denied check passes.
	RetryAfter time.Duration
	// MoreAfter is the wait until Remaining grows, or zero if it cannot. Only the
	// standings of each limit have it, and a Decision's does not.
	MoreAfter time.Duration
}

// Decision is the outcome of a call.
type Decision struct {
	// Standing is that of the limit that binds: the one with the longest wait
	// if any denies, else the one with the least remaining.
	Standing
	// Binding is that limit's index.
	Binding int
	// Changed says that the usage was modified.
	Changed bool
	// Weight is the usage's weight after the call, if Changed is set.
	Weight Weight
	// Refunded is what a refund gave back: the least over the limits.
	Refunded int64
}
