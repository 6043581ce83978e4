package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/peer"
)

// Assign stores up to 1,000 assignments, in order. One that is invalid refuses
// them all, and a dry run only says whether any is. After any other error some may
// be stored, and it is safe to send them all again.
func (n *Node) Assign(ctx context.Context, list []api.Assignment, dryRun bool) (err error) {
	if err := n.checkAssignments(list); err != nil || dryRun {
		return err
	}
	// Operations may be applied in any order, so only a key's last is sent.
	last := make(map[[2]string]int, len(list))
	for i := range list {
		last[[2]string{list[i].Policy, list[i].Key}] = i
	}
	type pending struct {
		keeper.Task
		done bool
		err  error
	}
	tasks := make([]pending, 0, len(last))
	for _, i := range last {
		a := &list[i]
		op := peer.Op{Policy: a.Policy, Key: a.Key, Call: algo.Call{Op: algo.Assign}, Assignment: account.NewAssignment(a)}
		tasks = append(tasks, pending{Task: keeper.Task{Op: op}})
		t := &tasks[len(tasks)-1]
		t.done = n.keeper.Begin(&t.Task)
	}
	stream.WaitAll(len(tasks), func(i int) {
		if t := &tasks[i]; !t.done {
			t.err = t.Wait(ctx)
		}
	})
	for i := range tasks {
		err = cmp.Or(err, tasks[i].err, failure(tasks[i].Answer.Status))
	}
	n.logAction("assign", &peer.Op{Policy: list[0].Policy, Key: list[0].Key}, err, slog.String("tier", list[0].Tier), slog.Int("keys", len(tasks)))
	return err
}

func (n *Node) checkAssignments(list []api.Assignment) error {
	if len(list) == 0 || len(list) > api.MaxBatch {
		return request.Invalid("assignments", "there are %d; send at least 1 and at most %d at a time", len(list), api.MaxBatch)
	}
	set := n.Policies()
	for i := range list {
		a := &list[i]
		err := n.validate(algo.Assign, &api.Request{Policy: a.Policy, Key: a.Key})
		if err == nil {
			err = set.CheckAssignment(a)
		}
		if err != nil && len(list) > 1 {
			return fmt.Errorf("assignments[%d]: %w", i, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// prepareGrant completes a grant's operation. One with no id is given one, so that
// it counts once however often this node must try.
func prepareGrant(req *api.Request, op *peer.Op) error {
	var windows []string
	limits := op.Call.Limits
	for i := range limits.Len() {
		l := limits.At(i)
		if l.Algorithm != algo.FixedWindow {
			continue
		}
		if windows = append(windows, l.Name); l.Name == req.Name || req.Name == "" && limits.Len() == 1 {
			op.Call.Name, op.Call.Cost, op.ID = l.Name, req.Amount, cmp.Or(op.ID, rand.Text())
			return nil
		}
	}
	if len(windows) == 0 {
		return request.Invalid("policy", "it has no fixed-window or calendar limit, which alone can be raised for a window; assign the key other numbers instead")
	}
	if req.Name == "" {
		return request.Invalid("name", "is missing, and the policy has several limits; give one of %q", windows)
	}
	return request.Invalid("name", "%.64q is not a fixed-window or calendar limit of the policy; give one of %q", req.Name, windows)
}
