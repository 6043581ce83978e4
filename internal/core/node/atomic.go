package node

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/peer"
)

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
	// earlier are the checks that another request has made under their id. Its
	// caller may have done the work, so they are never undone.
	earlier []int
}

func (b *atomicBatch) Run(ctx context.Context, checks []int) error {
	for _, i := range checks {
		b.jobs[i].Op.Detail = b.detail
	}
	err := b.node.run(ctx, len(checks), func(i int) *job { return &b.jobs[checks[i]] })
	for _, i := range checks {
		if j := &b.jobs[i]; j.Op.Call.Op == algo.Peek && j.Answer.Repeated {
			b.earlier = append(b.earlier, i)
		}
	}
	return err
}

// Undo also shows the figures as they are afterwards. A refund that fails leaves
// a charge, which admits too little, never too much.
func (b *atomicBatch) Undo(ctx context.Context, checks []int) {
	n := b.node
	var refunds []job
	var charged []*job
	for _, i := range checks {
		j := &b.jobs[i]
		if !j.Answer.Charged && (!j.Answer.Repeated || j.Op.Call.Op != algo.Check || slices.Contains(b.earlier, i)) {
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
	if err := n.run(ctx, len(refunds), func(i int) *job { return &refunds[i] }); err != nil && !errors.Is(err, api.ErrClosed) {
		n.log.Debug("a denied batch stays partly charged", "error", err)
	}
	for i := range refunds {
		if answer := refunds[i].Answer; answer.Status == peer.Done && answer.Allowed {
			charged[i].Answer = answer
		}
	}
}
