package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/peer"
)

// spareJobs has empty slices whose room is zeroed. A job is several times the
// size of its result, and would be most of a batch's garbage.
var spareJobs = sync.Pool{New: func() any { return new([]job) }}

// Batch makes several checks, and answers in order. One invalid check refuses
// them all. If atomic is set and one is denied, none is charged.
func (n *Node) Batch(ctx context.Context, reqs []api.Request, atomic bool) ([]api.Result, error) {
	if err := request.ValidateBatchSize(len(reqs)); err != nil {
		return nil, err
	}
	spare := spareJobs.Get().(*[]job)
	jobs := slices.Grow(*spare, len(reqs))[:len(reqs)]
	for i := range reqs {
		if reqs[i].Wait != 0 {
			return nil, request.InBatch(i, request.Invalid("wait", "a batch cannot wait; remove it, or send the check alone"))
		}
		if err := n.prepare(algo.Check, &reqs[i], &jobs[i]); err != nil {
			return nil, request.InBatch(i, err)
		}
	}
	numberIDs(jobs)
	reserved := reserveAll(jobs, reqs)
	if jobs[0].counts.Due() {
		timer := jobs[0].counts.Start()
		defer timer.Stop()
	}
	run := n.runApart
	if atomic && len(jobs) > 1 {
		run = n.runAtomic
	}
	if err := run(ctx, jobs); err != nil {
		return nil, err
	}
	results := make([]api.Result, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		j.Op.Detail = reqs[i].Detail // runAtomic may have asked on behalf of another
		if describe(j.rule, &j.Op, &j.Answer, &results[i]); j.Op.Call.Op == algo.Check {
			j.counts.Decided(j.Op.Policy, j.Op.Key, j.Answer.At, &results[i])
		}
	}
	if reserved {
		results[0].Ticket = batchTicket(jobs, reqs, results, atomic)
	}
	clear(jobs)
	*spare = jobs[:0]
	spareJobs.Put(spare)
	return results, nil
}

// numberIDs tells apart the checks of a batch that share an id and a key, so that
// the second is not taken for a repeat of the first.
func numberIDs(jobs []job) {
	var seen map[[3]string]int
	for i := range jobs {
		op := &jobs[i].Op
		if op.ID == "" {
			continue
		}
		if seen == nil {
			seen = make(map[[3]string]int)
		}
		name := [3]string{op.Policy, op.Key, op.ID}
		if seen[name]++; seen[name] > 1 {
			op.ID += "\x00" + strconv.Itoa(seen[name])
		}
	}
}

// runApart is runAll for a batch that is not atomic, whose error is about one check.
func (n *Node) runApart(ctx context.Context, jobs []job) error {
	err := n.runAll(ctx, jobs)
	if err == nil || len(jobs) == 1 {
		return err
	}
	i := slices.IndexFunc(jobs, func(j job) bool { return j.Answer.Status != peer.Done && errors.Is(err, failure(j.Answer.Status)) })
	if i < 0 {
		return err
	}
	return request.InBatch(i, fmt.Errorf("%w (the batch's other checks were made)", err))
}

func (n *Node) runAll(ctx context.Context, jobs []job) error {
	return n.run(ctx, len(jobs), func(i int) *job { return &jobs[i] })
}

// run starts count jobs before it waits for any, so that they share frames.
func (n *Node) run(ctx context.Context, count int, at func(i int) *job) (err error) {
	if n.startAll(count, at) {
		waitAll(ctx, count, at)
	}
	for i := range count {
		err = cmp.Or(err, n.finish(at(i)))
	}
	return err
}

func (n *Node) startAll(count int, at func(i int) *job) (waiting bool) {
	for i := range count {
		n.start(at(i))
		waiting = waiting || at(i).waiting
	}
	return waiting
}

func waitAll(ctx context.Context, count int, at func(i int) *job) {
	stream.WaitAll(count, func(i int) {
		if j := at(i); j.waiting {
			j.err = j.Wait(ctx)
		}
	})
}

func (n *Node) finish(j *job) error {
	if j.err != nil {
		return j.err
	}
	if j.local = j.Answer.Status != peer.Done; j.local {
		return n.fail(j.rule, &j.Op, &j.Answer)
	}
	return nil
}

func (n *Node) runAtomic(ctx context.Context, jobs []job) error {
	b := &atomicBatch{node: n, jobs: jobs}
	b.Checks = make([]request.Check, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		alone := j.Op.ID != "" || j.Op.Ticket != "" || j.Op.Call.Costs != nil
		b.Checks[i] = request.Check{Policy: j.Op.Policy, Key: j.Op.Key, Alone: alone, Shadow: j.rule.Shadow, Call: &j.Op.Call, Outcome: &j.Answer.Standing}
		b.detail = b.detail || j.Op.Detail
	}
	err := b.Atomic(ctx, b)
	for i, c := range b.Checks {
		jobs[i].Answer = jobs[c.Sum].Answer
	}
	return err
}

// atomicBatch is a request.Limiter whose checks are jobs.
type atomicBatch struct {
	request.Batch
	node   *Node
	jobs   []job
	detail bool // some check asks for it, and any may be answered for that one
}

func (b *atomicBatch) Run(ctx context.Context, checks []int) error {
	for _, i := range checks {
		b.jobs[i].Op.Detail = b.detail
	}
	return b.node.run(ctx, len(checks), func(i int) *job { return &b.jobs[checks[i]] })
}

// Undo also shows the figures as they are afterwards. A refund that fails leaves
// a charge, which admits too little, never too much.
func (b *atomicBatch) Undo(ctx context.Context, checks []int) {
	n := b.node
	var refunds []job
	var charged []*job
	for _, i := range checks {
		j := &b.jobs[i]
		if !j.Answer.Charged && (!j.Answer.Repeated || j.Op.Call.Op != algo.Check) {
			continue
		}
		refund := job{Task: keeper.Task{Op: j.Op}, rule: j.rule, counts: j.counts}
		refund.Op.Call.Op, refund.Op.Call.At, refund.Op.FailClosed = algo.Refund, j.Answer.At, false
		refund.Op.Ticket = j.Answer.Ticket
		if refund.Op.Undo = j.Op.ID != ""; j.local {
			n.keeper.Local(&refund.Op, &j.Answer)
		} else {
			refunds, charged = append(refunds, refund), append(charged, j)
		}
	}
	if err := n.runAll(ctx, refunds); err != nil && !errors.Is(err, api.ErrClosed) {
		n.log.Debug("a denied batch stays partly charged", "error", err)
	}
	for i := range refunds {
		if answer := refunds[i].Answer; answer.Status == peer.Done && answer.Allowed {
			charged[i].Answer = answer
		}
	}
}
