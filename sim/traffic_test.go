package sim

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
)

// action is what a caller did.
type action string

const (
	check   action = "check"
	peek    action = "peek"
	charge  action = "charge"
	refund  action = "refund"
	reset   action = "reset"
	block   action = "block"
	unblock action = "unblock"
	// undone is a check in an atomic batch that was denied after the check had
	// been, or may have been, charged.
	undone action = "undone"
)

var operations = map[action]algo.Op{check: algo.Check, peek: algo.Peek, charge: algo.Charge, refund: algo.Refund, reset: algo.Reset}

// event is one operation as its caller saw it.
type event struct {
	span
	via     string
	action  action
	cost    int64
	partner string // its policy, in an atomic batch
	result  api.Result
	err     error
	// orphaned says that the caller died with its node, and never saw the answer.
	// stalled says that it was paused with it.
	orphaned, stalled bool
	// queued says that the caller had just filled the queue to the key's holder.
	queued bool
	// skewed says that some wall clock was wrong by its end.
	skewed bool
	// episode is the one that it overlaps, or nil. The checker fills it in.
	episode *episode
}

func (e *event) answered() bool { return e.err == nil && !e.orphaned }

func (e *event) String() string {
	r := e.result
	return fmt.Sprintf("%v to %v via %s: %v %d %s: allowed=%v %v remaining=%d degraded=%v err=%v orphaned=%v",
		e.from, e.to, e.via, e.action, e.cost, e.partner, r.Allowed, r.Reason, r.Remaining, r.Degraded, e.err, e.orphaned)
}

// history is what the callers did to a subject's key, each operation through a
// node picked at random.
type history struct {
	subject
	key    string
	mu     sync.Mutex
	events []*event // by their start, once the traffic has stopped
}

// hurryTime is how long traffic runs fast around each step of a script, where
// the races are.
const hurryTime = 90 * time.Millisecond

type traffic struct {
	cluster     *cluster
	keys        []*history
	running     sync.WaitGroup
	hurryUntil  atomic.Int64
	wake        atomic.Pointer[chan struct{}]
	overloading atomic.Bool
	stopped     atomic.Bool
}

func startTraffic(c *cluster, seed uint64) *traffic {
	tr := &traffic{cluster: c}
	tr.wake.Store(new(make(chan struct{})))
	seeds := rand.New(rand.NewPCG(seed, 2))
	for _, s := range subjects {
		h := &history{subject: s, key: fmt.Sprint("key", seed)}
		tr.keys = append(tr.keys, h)
		for range s.callers {
			caller := &caller{traffic: tr, history: h, Rand: rand.New(rand.NewPCG(seed, seeds.Uint64()))}
			tr.running.Go(caller.run)
		}
	}
	return tr
}

func (tr *traffic) hurry() {
	tr.hurryUntil.Store(int64(tr.cluster.now() + hurryTime))
	close(*tr.wake.Swap(new(make(chan struct{}))))
}

func (tr *traffic) stop() []*history {
	tr.stopped.Store(true)
	for _, p := range tr.cluster.processes() {
		p.host.Resume()
	}
	tr.running.Wait()
	for _, h := range tr.keys {
		slices.SortFunc(h.events, func(a, b *event) int { return cmp.Compare(a.from, b.from) })
	}
	return tr.keys
}

// caller makes one operation after another on one key.
type caller struct {
	*traffic
	*history
	*rand.Rand
	remaining int64 // as last seen
}

func (c *caller) run() {
	for !c.stopped.Load() {
		pause := 400 * time.Millisecond
		if int64(c.cluster.now()) < c.hurryUntil.Load() {
			pause = 25 * time.Millisecond
		}
		select {
		case <-time.After(1 + time.Duration(c.Int64N(int64(pause)))):
		case <-*c.wake.Load():
		}
		if p := c.pick(); p != nil {
			p.calls.Add(1)
			e := c.perform(p)
			p.calls.Add(-1)
			c.remaining = e.result.Remaining
			c.mu.Lock()
			c.events = append(c.events, e)
			c.mu.Unlock()
		}
	}
}

func (c *caller) pick() *process {
	running := c.cluster.processes()
	if len(running) == 0 {
		return nil
	}
	if p := running[c.IntN(len(running))]; p.serving() {
		return p
	}
	return nil
}

func (c *caller) perform(p *process) *event {
	e := &event{span: span{from: c.cluster.now()}, via: p.machine.name}
	e.action, e.cost = c.next()
	ctx, pauses := context.Background(), p.pauses.Load()
	req := api.Request{Policy: c.name, Key: c.key, Cost: e.cost, Detail: len(c.Limits) > 1}
	if e.queued = c.overloading.Load() && c.IntN(3) == 0; e.queued {
		c.fillQueue(p)
	}
	switch {
	case e.action == block:
		e.err = p.Override(ctx, api.Override{Policy: c.name, Key: c.key, Until: time.Now().Add(day)})
	case e.action == unblock:
		e.err = p.Override(ctx, api.Override{Policy: c.name, Key: c.key})
	case e.action == check && c.model == quotaModel && !e.queued && c.IntN(6) == 0:
		c.checkInBatch(p, req, e)
	default:
		e.result, e.err = p.Do(ctx, operations[e.action], &req)
	}
	e.to, e.orphaned, e.stalled = c.cluster.now(), p.killed.Load(), p.pauses.Load() != pauses
	e.skewed = c.cluster.skewed.Load()
	return e
}

// next picks an operation, so that a quota is often near its limit, and seldom
// stays there for long.
func (c *caller) next() (action, int64) {
	roll, cost := c.IntN(100), 1+c.Int64N(max(2, c.limit/25))
	if c.IntN(2) == 0 {
		cost = 1 + cost/5
	}
	switch {
	case c.model == gateModel && roll < 30:
		return []action{block, unblock}[roll%2], 0
	case c.model != quotaModel:
		return check, 1
	case roll < 3:
		return reset, 0
	case roll < 12:
		return refund, cost
	case roll < 20:
		return peek, cost
	case roll < 28 && c.remaining > c.limit/2:
		return charge, c.limit / 4
	}
	return check, cost
}

// checkInBatch gives a check a partner that allows, one that denies at once, or
// one that denies only when charged: two tiers of one key, which each have room
// for their cost but not for both.
func (c *caller) checkInBatch(p *process, req api.Request, e *event) {
	e.partner = []string{openPartner, closedPartner, tieredPartner}[c.IntN(3)]
	reqs := []api.Request{req, {Policy: e.partner, Key: c.name}}
	if e.partner == tieredPartner {
		key := fmt.Sprint(c.Uint32())
		reqs = []api.Request{req, {Policy: e.partner, Key: key, Cost: 6}, {Policy: e.partner, Key: key, Cost: 6, Tier: "more"}}
	}
	results, err := p.Batch(context.Background(), reqs, true)
	if e.err = err; err == nil {
		e.result = results[0]
	}
	denied := slices.ContainsFunc(results, func(r api.Result) bool { return !r.Allowed })
	switch {
	case e.partner == closedPartner:
		e.action = peek
	case err != nil || p.killed.Load() || denied && e.result.Allowed:
		e.action = undone
	}
}

// fillQueue begins enough peeks at the key to fill the queue to its holder.
func (c *caller) fillQueue(p *process) {
	var waiting []*node.Pending
	for range c.cluster.queue {
		if pending, _ := p.Begin(algo.Peek, &api.Request{Policy: c.name, Key: c.key}, node.Usual, new(api.Result)); pending != nil {
			waiting = append(waiting, pending)
		}
	}
	c.running.Go(func() {
		for _, pending := range waiting {
			_, _ = pending.Wait(context.Background()) // they only take up room
		}
	})
}
