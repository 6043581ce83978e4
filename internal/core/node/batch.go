package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/peer"
)

// Batch makes several checks, and answers in order. One invalid check refuses
// them all. If atomic is set and one is denied, none is charged.
func (n *Node) Batch(ctx context.Context, reqs []api.Request, atomic bool) ([]api.Result, error) {
	if len(reqs) == 0 || len(reqs) > api.MaxBatch {
		return nil, invalid("checks", fmt.Sprintf("there are %d; give 1 to %d", len(reqs), api.MaxBatch))
	}
	jobs := make([]job, len(reqs))
	for i := range reqs {
		if err := n.prepare(algo.Check, &reqs[i], &jobs[i]); err != nil {
			return nil, fmt.Errorf("checks[%d]: %w", i, err)
		}
	}
	if jobs[0].counts.Due() {
		timer := jobs[0].counts.Start()
		defer timer.Stop()
	}
	run := n.run
	if atomic && len(jobs) > 1 {
		run = n.runAtomic
	}
	if err := run(ctx, jobs); err != nil {
		return nil, err
	}
	results := make([]api.Result, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		if describe(j.rule, &j.Op, &j.Answer, &results[i]); j.Op.Call.Op == algo.Check {
			j.counts.Decided(j.Op.Policy, j.Op.Key, j.Answer.At, &results[i])
		}
	}
	return results, nil
}

// run starts all jobs before it waits for any, so that they share frames.
func (n *Node) run(ctx context.Context, jobs []job) (err error) {
	for i := range jobs {
		n.start(&jobs[i])
	}
	for i := range jobs {
		if failed := n.finish(ctx, &jobs[i]); err == nil {
			err = failed
		}
	}
	return err
}

func (n *Node) finish(ctx context.Context, j *job) error {
	if j.waiting {
		if err := j.Wait(ctx); err != nil {
			return err
		}
	}
	if j.local = j.Answer.Status != peer.Done; j.local {
		return n.fail(j.rule, &j.Op, &j.Answer)
	}
	return nil
}

// runAtomic peeks before it charges, so that a caller who is already blocked
// never holds the other keys' quota. Only a race makes it undo anything.
func (n *Node) runAtomic(ctx context.Context, jobs []job) error {
	sums, places := sumDuplicates(jobs)
	kinds := make([]algo.Op, len(sums))
	for i := range sums {
		kinds[i], sums[i].Op.Call.Op = sums[i].Op.Call.Op, algo.Peek
	}
	err := n.run(ctx, sums)
	if err == nil && allowed(sums) {
		for i := range sums {
			sums[i].Op.Call.Op = kinds[i]
		}
		// From here a caller that gives up must not leave half a batch charged.
		// Each operation has a deadline of its own.
		err = n.charge(context.WithoutCancel(ctx), sums)
	}
	for i, place := range places {
		jobs[i].Answer = sums[place].Answer
	}
	return err
}

// scarce is how few more checks a key must have room for to be worth a round
// trip of its own.
const scarce = 1024

// charge checks jobs that have all been peeked at, and undoes them if one is
// denied. A scarce key goes first, alone: otherwise one caller's burst, racing
// with itself, could hold all of a shared quota and get nothing through.
func (n *Node) charge(ctx context.Context, jobs []job) (err error) {
	first, least := -1, int64(scarce)
	for i := range jobs {
		j := &jobs[i]
		if room := j.Answer.Remaining / j.Op.Call.Cost; room < least && j.Op.Call.Op == algo.Check && !j.rule.Shadow {
			first, least = i, room
		}
	}
	if first < 0 {
		err = n.run(ctx, jobs)
	} else {
		jobs[0], jobs[first] = jobs[first], jobs[0]
		if err = n.run(ctx, jobs[:1]); err == nil && allowed(jobs[:1]) {
			err = n.run(ctx, jobs[1:])
		}
		jobs[0], jobs[first] = jobs[first], jobs[0]
	}
	if err != nil || !allowed(jobs) {
		n.undo(ctx, jobs)
	}
	return err
}

// sumDuplicates makes one job of those that charge the same usage, and returns
// the place of each among the sums.
func sumDuplicates(jobs []job) (sums []job, places []int) {
	type usage struct {
		policy, key string
		limits      *algo.Limits
		kind        algo.Op
	}
	seen := make(map[usage]int, len(jobs))
	sums, places = make([]job, 0, len(jobs)), make([]int, len(jobs))
	for i := range jobs {
		op := &jobs[i].Op
		u := usage{op.Policy, op.Key, op.Call.Limits, op.Call.Op}
		place, ok := seen[u]
		// A sum past the largest cost stays apart, and is denied in its turn.
		if ok && sums[place].Op.Call.Cost+op.Call.Cost <= algo.MaxAmount {
			sums[place].Op.Call.Cost += op.Call.Cost
			sums[place].Op.Detail = sums[place].Op.Detail || op.Detail
		} else {
			place, seen[u] = len(sums), len(sums)
			sums = append(sums, jobs[i])
		}
		places[i] = place
	}
	return sums, places
}

func allowed(jobs []job) bool {
	for i := range jobs {
		if !jobs[i].Answer.Allowed && !jobs[i].rule.Shadow {
			return false
		}
	}
	return true
}

// undo refunds what was charged, and shows the figures as they are afterwards.
// A refund that fails leaves a charge, which admits too little, never too much.
func (n *Node) undo(ctx context.Context, jobs []job) {
	var refunds []job
	var charged []*job
	for i := range jobs {
		j := &jobs[i]
		if !j.Answer.Charged {
			continue
		}
		refund := job{Task: keeper.Task{Op: j.Op}, rule: j.rule, counts: j.counts}
		refund.Op.Call.Op, refund.Op.Call.At, refund.Op.FailClosed = algo.Refund, j.Answer.At, false
		if j.local {
			n.keeper.Local(&refund.Op, &j.Answer)
		} else {
			refunds, charged = append(refunds, refund), append(charged, j)
		}
	}
	if err := n.run(ctx, refunds); err != nil && !errors.Is(err, api.ErrClosed) {
		n.log.Debug("a denied batch stays partly charged", "error", err)
	}
	for i := range refunds {
		if answer := refunds[i].Answer; answer.Status == peer.Done && answer.Allowed {
			charged[i].Answer = answer
		}
	}
}
