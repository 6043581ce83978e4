package keeper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
)

// A check that may wait is first decided like any other. If it is denied but could
// pass in its time, the answer gives it a place. It then comes back with that
// place, on a call of its own, and stands in its key's queue at the holder.
//
// Queues are not replicated. When the holder changes, each check goes through both
// steps again, and keeps its place.

const (
	// maxQueue bounds the checks that wait for one key, and maxStanding those at
	// one holder. The others are denied at once.
	maxQueue    = 4096
	maxStanding = 1 << 16
	// maxCostAhead keeps the sum of a queue's costs from overflowing.
	maxCostAhead = 1 << 47
)

var errWaitEnded = fmt.Errorf("%w: this node is stopping, so the check can wait here no longer; ask another", api.ErrClosed)

type queueID struct{ policy, key string }

// queue is the checks that wait for one key, by their places. It is never empty.
type queue struct {
	waiters []*waiter
	// total has the sum of their costs.
	total algo.Call
}

type waiter struct {
	op peer.Op
	// wake says that it is first, and that something has changed.
	wake signal
}

func addCosts(sum, c *algo.Call, sign int64) {
	sum.Cost += sign * min(c.Cost, maxCostAhead)
	for unit, cost := range c.Costs {
		if sum.Costs == nil {
			sum.Costs = make(map[string]int64)
		}
		sum.Costs[unit] += sign * min(cost, maxCostAhead)
	}
}

// before returns how many waiters have an earlier place.
func (q *queue) before(place int64) int {
	n, _ := slices.BinarySearchFunc(q.waiters, place, func(w *waiter, place int64) int { return cmp.Compare(w.op.Place, place) })
	return n
}

// ahead gives a place to a check that may wait and has none. It returns the costs
// of the checks that are to pass before it, or nil. It needs the partition's lock.
func (p *partition) ahead(op *peer.Op, now algo.Time) *algo.Call {
	if op.Wait > 0 && op.Place == 0 {
		// Places are times, so that the next holder's come after this one's.
		p.lastPlace = max(p.lastPlace+1, now.Wall)
		op.Place = p.lastPlace
	}
	q := p.queues[queueID{op.Policy, op.Key}]
	if q == nil {
		return nil
	}
	switch n := q.before(op.Place); {
	case op.Place == 0 || n == len(q.waiters):
		return &q.total
	case n > 0:
		sum := new(algo.Call)
		for _, w := range q.waiters[:n] {
			addCosts(sum, &w.op.Call, 1)
		}
		return sum
	}
	return nil
}

// wakeFirst has the first in a key's queue look again. It needs the partition's lock.
func (p *partition) wakeFirst(op *peer.Op) {
	if q := p.queues[queueID{op.Policy, op.Key}]; q != nil {
		q.waiters[0].wake.raise()
	}
}

// wakeQueues is wakeFirst for every key, if the partition has moved or been merged.
func (p *partition) wakeQueues(fx *custody.Effects) {
	if p.queues != nil && (fx.Apply != 0 || p.custody.Access(false) == custody.Moved) {
		for _, q := range p.queues {
			q.waiters[0].wake.raise()
		}
	}
}

// join reports whether there was room.
func (p *partition) join(w *waiter) bool {
	p.table.Lock()
	defer p.table.Unlock()
	id := queueID{w.op.Policy, w.op.Key}
	q := cmp.Or(p.queues[id], new(queue))
	if len(q.waiters) == maxQueue {
		return false
	}
	if p.queues == nil {
		p.queues = make(map[queueID]*queue)
	}
	p.queues[id], q.waiters = q, slices.Insert(q.waiters, q.before(w.op.Place+1), w)
	p.lastPlace = max(p.lastPlace, w.op.Place)
	addCosts(&q.total, &w.op.Call, 1)
	return true
}

func (p *partition) leave(w *waiter) {
	p.table.Lock()
	defer p.table.Unlock()
	id := queueID{w.op.Policy, w.op.Key}
	q := p.queues[id]
	i := slices.Index(q.waiters, w)
	addCosts(&q.total, &w.op.Call, -1)
	if q.waiters = slices.Delete(q.waiters, i, i+1); len(q.waiters) == 0 {
		if delete(p.queues, id); len(p.queues) == 0 {
			p.queues = nil // so that other checks pay nothing
		}
	} else if i == 0 {
		q.waiters[0].wake.raise()
	}
}

// stand keeps a check in its key's queue until it passes, cannot pass in its time,
// or the partition moves. If ctx ends first, the answer is Moved.
func (k *Keeper) stand(ctx context.Context, p *partition, op peer.Op) (answer peer.Answer, backed *arrival) {
	w := &waiter{op, newSignal()}
	defer k.standing.Add(-1)
	if k.standing.Add(1) <= maxStanding && p.join(w) {
		defer p.leave(w)
	} else {
		op.Wait = 0
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for until := k.clock.now().Mono + int64(op.Wait); ctx.Err() == nil; op.Wait = time.Duration(until - k.clock.now().Mono) {
		moved := k.cfg.Clock.Moved()
		answer = peer.Answer{}
		if backed = k.decide(p, &op, &answer); answer.Place == 0 {
			return answer, backed
		}
		if timer.Reset(op.Wait); p.isFirst(w) {
			timer.Reset(min(op.Wait, answer.RetryAfter))
		}
		select {
		case <-timer.C:
		case <-w.wake:
		case <-moved:
		case <-ctx.Done():
		case <-k.life.Done():
			return peer.Answer{Status: peer.Moved}, nil
		}
	}
	return peer.Answer{Status: peer.Moved}, nil
}

func (p *partition) isFirst(w *waiter) bool {
	p.table.Lock()
	defer p.table.Unlock()
	return p.queues[queueID{w.op.Policy, w.op.Key}].waiters[0] == w
}

// Queue takes a check that has a place to its key's queue, here or at the holder.
func (h *handler) Queue(ctx context.Context, op peer.Op) peer.Answer {
	return h.queue(ctx, op, op.Relay, false)
}

func (k *Keeper) queue(ctx context.Context, op peer.Op, mayForward, mayRelay bool) peer.Answer {
	p := k.partitionOf(op.Policy, op.Key)
	p.table.Lock()
	holder := p.custody.Seen().Holder
	p.table.Unlock()
	if holder == k.id() || !mayForward {
		t := Task{keeper: k}
		t.Answer, t.backed = k.stand(ctx, p, op)
		if t.deadline = k.deadline(); t.backed != nil && t.awaitBackup(k.life) != nil {
			t.Answer.Status = peer.Unknown
		}
		return t.Answer
	}
	world := k.world.Load()
	to, relay := world.Route(holder, mayRelay)
	if op.Relay = relay; to == 0 {
		return peer.Answer{Status: peer.Moved}
	}
	answer := world.members.Links[to].Queue(ctx, &op)
	answer.Resolve(&op, &k.variants)
	return answer
}

// mayQueue reports whether the answer offers a place. A relay passes that on.
func (t *Task) mayQueue() bool { return t.Answer.Place != 0 && !t.Op.Relay }

// wait is the second step of a check whose answer has offered it a place. It
// leaves a final answer, or one that makes the task look for the holder again.
func (t *Task) wait(ctx context.Context) error {
	k := t.keeper
	defer k.waiting.Add(-1)
	if t.Op.Place, t.Answer.Place = t.Answer.Place, 0; k.waiting.Add(1) > peer.MaxWaiting {
		return nil // the denial stands
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(k.waits, cancel)()
	t.Op.Wait = t.left()
	t.Answer = k.queue(waiting, t.outgoing(), true, true)
	t.deadline = k.deadline()
	switch {
	case t.Answer.Status != peer.Moved && t.Answer.Status != peer.Unknown:
	case ctx.Err() != nil:
		return ctx.Err()
	case waiting.Err() != nil || !k.await(time.After(busyPause)):
		return errWaitEnded
	}
	return nil
}

// left returns how much longer the task's check may wait.
func (t *Task) left() time.Duration { return max(time.Duration(t.until-t.keeper.clock.now().Mono), 0) }

// EndWaits fails the checks that wait through this node, now and from now on, so
// that they do not hold up its shutdown.
func (k *Keeper) EndWaits() { k.endWaits() }

// WaitsEnded is closed by EndWaits or Shutdown.
func (k *Keeper) WaitsEnded() <-chan struct{} { return k.waits.Done() }
