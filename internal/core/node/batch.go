package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/observe"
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
	results, pending, err := n.BeginBatch(reqs, atomic)
	if pending != nil {
		return pending.Wait(ctx)
	}
	return results, err
}

// PendingBatch is a batch that may have to wait for other nodes. It uses its
// requests until Wait returns.
type PendingBatch struct {
	node             *Node
	reqs             []api.Request
	jobs             *[]job // from spareJobs
	atomic, reserved bool
	timer            observe.Timer
}

// BeginBatch starts a Batch, and never blocks. If it returns a PendingBatch, the
// results come from that.
func (n *Node) BeginBatch(reqs []api.Request, atomic bool) ([]api.Result, *PendingBatch, error) {
	if err := request.ValidateBatchSize(len(reqs)); err != nil {
		return nil, nil, err
	}
	b := PendingBatch{node: n, reqs: reqs, jobs: spareJobs.Get().(*[]job), atomic: atomic && len(reqs) > 1}
	jobs := slices.Grow(*b.jobs, len(reqs))[:len(reqs)]
	*b.jobs = jobs
	for i := range reqs {
		if reqs[i].Wait != 0 {
			return nil, nil, request.InBatch(i, request.Invalid("wait", "a batch cannot wait; remove it, or send the check alone"))
		}
		if err := n.prepare(algo.Check, &reqs[i], &jobs[i]); err != nil {
			return nil, nil, request.InBatch(i, err)
		}
	}
	numberIDs(jobs)
	b.reserved = reserveAll(jobs, reqs)
	for i := range jobs {
		// A client sends a batch again if it is unavailable, so none of it may be made.
		if !n.keeper.Supports(&jobs[i].Op) {
			return nil, nil, request.InBatch(i, errUnsupported)
		}
	}
	if jobs[0].counts.Due() {
		b.timer = jobs[0].counts.Start()
	}
	if b.atomic || n.startAll(len(jobs), b.job) {
		return nil, new(b), nil
	}
	results, err := b.conclude()
	return results, nil, err
}

func (b *PendingBatch) job(i int) *job { return &(*b.jobs)[i] }

// Wait returns the results. Call it once.
func (b *PendingBatch) Wait(ctx context.Context) ([]api.Result, error) {
	if !b.atomic {
		waitAll(ctx, len(b.reqs), b.job)
	} else if err := b.node.runAtomic(ctx, *b.jobs); err != nil {
		return nil, err
	}
	return b.conclude()
}

func (b *PendingBatch) conclude() ([]api.Result, error) {
	defer b.timer.Stop()
	jobs := *b.jobs
	if !b.atomic {
		if err := b.finishApart(); err != nil {
			return nil, err
		}
	}
	results := make([]api.Result, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		j.Op.Detail = b.reqs[i].Detail // runAtomic may have asked on behalf of another
		if describe(j.rule, &j.Op, &j.Answer, &results[i]); j.Op.Call.Op == algo.Check {
			j.counts.Decided(j.Op.Policy, j.Op.Key, j.Answer.At, &results[i])
		}
	}
	if b.reserved {
		results[0].Ticket = batchTicket(jobs, b.reqs, results, b.atomic)
	}
	clear(jobs)
	*b.jobs = jobs[:0]
	spareJobs.Put(b.jobs)
	return results, nil
}

// finishApart ends a batch that is not atomic, where one check may fail by itself.
func (b *PendingBatch) finishApart() (first error) {
	for i := range b.reqs {
		j := b.job(i)
		err := b.node.finish(j)
		if err != nil && j.err == nil && len(b.reqs) > 1 {
			err = request.InBatch(i, fmt.Errorf("%w (the batch's other checks were made)", err))
		}
		first = cmp.Or(first, err)
	}
	return first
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
