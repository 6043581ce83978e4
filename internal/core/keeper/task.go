package keeper

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/peer"
)

const (
	// patienceTicks is how long an operation looks for a holder. A takeover needs
	// about 6. The rest is for a starved machine, where a late answer is better
	// than one from the failure mode.
	patienceTicks = 20
	// busyPause is the wait before asking again for a partition that is being given.
	// A hand-over takes about that long, and its report much longer.
	busyPause = 2 * time.Millisecond
)

func (k *Keeper) deadline() int64 { return k.ticks.Load() + patienceTicks }

// Task is an operation on its way to an answer. Its caller has the memory, so
// that one which is forwarded need not allocate.
type Task struct {
	Op     peer.Op
	Answer peer.Answer

	keeper    *Keeper
	partition *partition
	deadline  int64
	until     int64 // the Mono time up to which its check may wait
	unsure    bool  // an earlier try may have counted

	// The current try is one of these. With none, it is over.
	backed *arrival                  // decided here; the backup has yet to hear
	call   *stream.Call[peer.Answer] // sent to the holder
	news   <-chan struct{}           // no holder is in reach
	// busy says that there is one, which will soon decide or have moved on.
	busy bool
	// misrouted says that this node was asked to relay, and that another must.
	misrouted bool
}

// Supports reports whether every member's release can do an operation.
func (k *Keeper) Supports(op *peer.Op) bool {
	lacking := peer.Features(k.lacking.Load())
	return lacking == 0 || lacking&op.Needs() == 0
}

// Begin starts the task's operation, and never blocks. It reports whether the
// answer is final; if not, call Wait.
func (k *Keeper) Begin(t *Task) (done bool) {
	p := k.partitionOf(t.Op.Policy, t.Op.Key)
	t.Answer = peer.Answer{}
	if !k.Supports(&t.Op) {
		t.Answer.Status = peer.Unsupported
		return true
	}
	t.backed = k.decide(p, &t.Op, &t.Answer)
	if t.backed == nil && t.Answer.Status != peer.Moved && !t.mayQueue() {
		return true
	}
	if t.Op.Wait > 0 {
		t.until = k.clock.now().Mono + int64(t.Op.Wait)
	}
	t.keeper, t.partition, t.deadline, t.unsure = k, p, k.deadline(), false
	if t.Answer.Status == peer.Moved {
		t.forward()
	}
	return false
}

// Wait completes the answer, whose status is then Moved only for a relay. It
// fails only if the context ends or the keeper stops.
func (t *Task) Wait(ctx context.Context) error {
	for {
		err := t.await(ctx)
		if err == nil && t.mayQueue() {
			err = t.wait(ctx)
		}
		if err != nil || !t.again() {
			return err
		}
		if t.Answer = (peer.Answer{}); t.Op.Wait > 0 {
			t.Op.Wait = t.left()
		}
		t.backed = t.keeper.decide(t.partition, &t.Op, &t.Answer)
		if t.Answer.Status == peer.Moved {
			t.forward()
		}
	}
}

// forward sends the operation towards the holder that the answer names.
func (t *Task) forward() {
	k := t.keeper
	// Taken before the view is read, so that no change falls in between.
	news := *k.news.Load()
	world := k.world.Load()
	to, relay := world.Route(t.Answer.Seen.Holder, !t.Op.Relay)
	if t.misrouted = t.Op.Relay && world.OthersHear(t.Answer.Seen.Holder); t.misrouted {
		return
	}
	if to == 0 {
		t.busy = t.Answer.Seen.Holder == k.id()
		if t.news = news; world.Stranded(t.partition.index) {
			t.news, t.Answer.Status = nil, peer.Unreachable
		}
		return
	}
	link := world.members.Links[to]
	if t.Op.Needs()&^peer.Features(link.Member().Features) != 0 { // it joined after Begin looked
		t.Answer.Status = peer.Unsupported
		return
	}
	op := t.outgoing()
	op.Relay = relay
	var err error
	if t.call, err = link.Forward(&op, t.deadline); errors.Is(err, stream.ErrFull) {
		t.Answer.Status = peer.Unreachable
	} else if err != nil {
		t.news = news
	}
}

// outgoing returns a copy of the operation that may outlive its caller.
func (t *Task) outgoing() peer.Op {
	op := t.Op
	op.Call.Costs = maps.Clone(op.Call.Costs)
	return op
}

// await sees the current try to its end.
func (t *Task) await(ctx context.Context) (err error) {
	switch {
	case t.backed != nil:
		err = t.awaitBackup(ctx)
	case t.call != nil:
		err = t.awaitHolder(ctx)
	}
	if err == nil && t.news != nil {
		var soon <-chan time.Time
		if t.busy {
			soon = time.After(busyPause)
		}
		select {
		case <-t.news:
		case <-soon:
		case <-ctx.Done():
			err = ctx.Err()
		case <-t.keeper.life.Done():
			err = api.ErrClosed
		}
	}
	t.backed, t.call, t.news, t.busy = nil, nil, nil, false
	return err
}

func (t *Task) awaitBackup(ctx context.Context) error {
	k := t.keeper
	for !closed(t.backed.done) {
		if k.ticks.Load() >= t.deadline {
			t.Answer.Status = peer.Unknown
			return nil
		}
		select {
		case <-t.backed.done:
		case <-*k.news.Load():
		case <-ctx.Done():
			return ctx.Err()
		case <-k.life.Done():
			t.Answer.Status = peer.Unknown
			return nil
		}
	}
	if t.backed.fate != custody.Stand {
		t.Answer.Status = peer.Unknown
	}
	return nil
}

func (t *Task) awaitHolder(ctx context.Context) error {
	asked := t.Answer.Seen
	answer, err := t.call.Wait(ctx)
	switch {
	case err == nil && answer.Fits(&t.Op):
		t.Answer = answer
		t.Answer.Resolve(&t.Op, &t.keeper.variants)
	case errors.Is(err, stream.ErrUnsent):
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		t.Answer.Status = peer.Unknown
	}
	if t.Answer.Status != peer.Moved && t.Answer.Status != peer.Unknown {
		return nil
	}
	// Try again at once only if custody is known to have moved on.
	p, news := t.partition, *t.keeper.news.Load()
	p.table.Lock()
	defer p.table.Unlock()
	fx := p.custody.Learn(t.Answer.Seen)
	if t.keeper.carryOut(p, &fx, nil); p.custody.Seen() == asked {
		t.news, t.busy = news, answer.Seen == asked
	}
	return nil
}

// again decides whether to try once more. What may count twice is a check or a
// charge with no id, which errs on the safe side; never a refund or a reset.
func (t *Task) again() bool {
	k, status := t.keeper, t.Answer.Status
	t.unsure = t.unsure || status == peer.Unknown
	if status != peer.Moved && status != peer.Unreachable && status != peer.Unknown {
		return false
	}
	if t.misrouted && status == peer.Moved {
		if t.unsure {
			t.Answer.Status = peer.Unknown
		}
		return false
	}
	if !closed(k.ready) && !k.leaving.Load() {
		t.deadline = k.deadline()
	}
	once := !request.Resendable(t.Op.Call.Op, t.Op.ID)
	if status != peer.Unreachable && k.ticks.Load() < t.deadline && (!t.unsure || !once) {
		return true
	}
	if t.Answer = (peer.Answer{Status: peer.Unreachable}); t.unsure {
		t.Answer.Status = peer.Unknown
	}
	return false
}
