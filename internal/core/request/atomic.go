package request

import (
	"context"

	"github.com/weir/weir/algo"
)

// scarce is how few more checks a key must have room for to be worth a round
// trip of its own.
const scarce = 1024

// Check is one check of an atomic batch.
type Check struct {
	Policy, Key string
	// Alone says that it is never part of a sum, as when it has an id or a ticket.
	Alone bool
	// Shadow says that its denial does not deny the batch.
	Shadow bool
	// Call is a check or a peek. Atomic changes it between runs.
	Call *algo.Call
	// Outcome is where the Limiter puts the result of each run.
	Outcome *algo.Standing
	// Sum is set by Atomic. Checks of the same usage are made as one, under the
	// sum of their costs: this is the index of the one that has their outcome.
	Sum int

	op algo.Op // Call's, as it was given
}

// Limiter makes the calls of an atomic batch. Its arguments are indexes of checks.
type Limiter interface {
	// Run makes the calls of these checks, all at once.
	Run(ctx context.Context, checks []int) error
	// Undo refunds those of them that their latest run charged.
	Undo(ctx context.Context, checks []int)
}

// Batch is checks that are charged all or not at all. It may be used again with
// other Checks, and then allocates less.
type Batch struct {
	Checks []Check

	sums []int
	seen map[usage]int
}

type usage struct {
	policy, key string
	limits      *algo.Limits
	op          algo.Op
}

// Atomic decides the batch. It peeks before it charges, so that a caller who is
// already denied never holds the other keys' quota. Only a race, or two tiers
// that share a key, makes it undo anything.
func (b *Batch) Atomic(ctx context.Context, l Limiter) error {
	sums := b.sum()
	for _, i := range sums {
		c := &b.Checks[i]
		c.op, c.Call.Op = c.Call.Op, algo.Peek
	}
	err := l.Run(ctx, sums)
	for _, i := range sums {
		b.Checks[i].Call.Op = b.Checks[i].op
	}
	if err != nil || !b.allowed(sums) {
		return err
	}
	if ctx.Done() != nil {
		// A caller that gives up now must not leave half a batch charged. Each
		// operation has a deadline of its own.
		ctx = context.WithoutCancel(ctx)
	}
	if err = b.charge(ctx, l, sums); err != nil || !b.allowed(sums) {
		l.Undo(ctx, sums)
	}
	return err
}

// sum adds the cost of each check to the first of the same usage, and returns those.
func (b *Batch) sum() []int {
	if b.seen == nil {
		b.seen = make(map[usage]int, len(b.Checks))
	}
	clear(b.seen)
	b.sums = b.sums[:0]
	for i := range b.Checks {
		c := &b.Checks[i]
		u := usage{c.Policy, c.Key, c.Call.Limits, c.Call.Op}
		// A sum past the largest cost stays apart, and is denied in its turn.
		if c.Alone {
			c.Sum, b.sums = i, append(b.sums, i)
		} else if first, ok := b.seen[u]; ok && b.Checks[first].Call.Cost+c.Call.Cost <= algo.MaxAmount {
			b.Checks[first].Call.Cost += c.Call.Cost
			c.Sum = first
		} else {
			c.Sum, b.seen[u], b.sums = i, i, append(b.sums, i)
		}
	}
	return b.sums
}

// charge runs checks that have all passed a peek. A scarce key goes first, alone:
// otherwise one caller's burst, racing with itself, could hold all of a shared
// quota and get nothing through.
func (b *Batch) charge(ctx context.Context, l Limiter, checks []int) error {
	first, least := -1, int64(scarce)
	for at, i := range checks {
		c := &b.Checks[i]
		if room := c.Outcome.Remaining / c.Call.Cost; room < least && c.op == algo.Check && !c.Shadow {
			first, least = at, room
		}
	}
	if first < 0 {
		return l.Run(ctx, checks)
	}
	checks[0], checks[first] = checks[first], checks[0]
	if err := l.Run(ctx, checks[:1]); err != nil || !b.allowed(checks[:1]) {
		return err
	}
	return l.Run(ctx, checks[1:])
}

func (b *Batch) allowed(checks []int) bool {
	for _, i := range checks {
		if c := &b.Checks[i]; !c.Outcome.Allowed && !c.Shadow {
			return false
		}
	}
	return true
}
