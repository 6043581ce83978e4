//go:build linux

package faults

import (
	"crypto/rand"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/client"
)

const workPolicies = `
  model:
    limits:
      - {name: tokens, unit: tokens, algorithm: fixed_window, limit: 1000000000000, per: 3650d}
      - {name: streams, algorithm: concurrency, limit: 2, lease: 5m}
  login:
    limits: [{algorithm: sliding_log, limit: 2, per: 3650d}]
    penalty: {block: [365d]}
  paced:
    strict: true
    limits: [{limit: 10, per: 1s}]
`

// The numbers of those policies.
const slots, attempts, pace = 2, 2, 10

// work is the soak's slots, tickets, penalties and queues.
type work struct {
	*soak
	streaming, streams, tokens atomic.Int64
	lockedOut                  atomic.Int64 // the keys below this number have a penalty
	turns                      atomic.Int64
}

// stream waits for a slot, reserves tokens, renews, and settles for more or fewer.
func (w *work) stream() {
	ctx := w.t.Context()
	req := client.Request{Policy: "model", Key: "shared", Costs: map[string]int64{"tokens": 100}, ID: rand.Text(), Wait: time.Minute}
	res := w.answered("waiting for a slot", func() (client.Result, error) { return w.client.Check(ctx, req) })
	if !res.Allowed || res.Ticket == "" {
		w.t.Errorf("waiting for a slot: %+v", res)
		return
	}
	if held := w.streaming.Add(1); held > slots {
		w.t.Errorf("%s: %d slots are held, of %d", time.Now().Format(time.StampMilli), held, slots)
	}
	time.Sleep(100 * time.Millisecond)
	w.answered("renewing", func() (client.Result, error) { return w.client.Renew(ctx, res.Ticket) })
	w.streaming.Add(-1)
	cost := w.streams.Add(1) * 37 % 200
	for range 2 {
		w.answered("settling", func() (client.Result, error) {
			return w.client.Settle(ctx, res.Ticket, map[string]int64{"tokens": cost})
		})
	}
	w.tokens.Add(cost)
}

// lockOut takes a new key past its limit, and looks at an older one.
func (w *work) lockOut() {
	n := w.lockedOut.Load()
	for i := range attempts + 1 {
		req := client.Request{Policy: "login", Key: strconv.FormatInt(n, 10), ID: strconv.Itoa(i)}
		res := w.answered("logging in", func() (client.Result, error) { return w.client.Check(w.t.Context(), req) })
		if res.Allowed != (i < attempts) {
			w.t.Errorf("login %d, attempt %d of %d: %+v", n, i+1, attempts, res)
		}
	}
	w.lockedOut.Add(1)
	w.expectPenalty(n / 2)
}

func (w *work) expectPenalty(n int64) {
	req := client.Request{Policy: "login", Key: strconv.FormatInt(n, 10)}
	if res := w.answered("a look at a penalty", func() (client.Result, error) { return w.client.Peek(w.t.Context(), req) }); res.Reason != client.Penalty {
		w.t.Errorf("login %d has lost its penalty: %+v", n, res)
	}
}

// takeTurn waits for a rate that several callers share.
func (w *work) takeTurn() {
	req := client.Request{Policy: "paced", Key: "shared", Wait: time.Minute}
	res := w.answered("waiting for a turn", func() (client.Result, error) { return w.client.Check(w.t.Context(), req) })
	turns := w.turns.Add(1)
	if elapsed := time.Since(w.began); !res.Allowed || float64(turns) > pace*(1+elapsed.Seconds()) {
		w.t.Errorf("turn %d, after %v at %d a second: %+v", turns, elapsed, pace, res)
	}
}

func (w *work) audit() {
	res := w.answered("a look at the model", func() (client.Result, error) {
		return w.client.Peek(w.t.Context(), client.Request{Policy: "model", Key: "shared", Detail: true})
	})
	if len(res.Limits) != 2 || res.Limits[0].Used != w.tokens.Load() || res.Limits[1].Used != 0 {
		w.t.Errorf("want %d tokens used and no slot held; got %+v", w.tokens.Load(), res.Limits)
	}
	for n := range w.lockedOut.Load() {
		w.expectPenalty(n)
	}
	w.t.Logf("%d tickets settled for %d tokens; %d penalties; %d turns waited for", w.streams.Load(), w.tokens.Load(), w.lockedOut.Load(), w.turns.Load())
	if w.streams.Load() == 0 || w.lockedOut.Load() == 0 || w.turns.Load() == 0 {
		w.t.Error("some of that work was never done")
	}
}
