package client

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// traffic checks, charges and refunds from many goroutines. The function that it
// returns stops it, and fails t unless every answer was exact.
func traffic(t *testing.T, c *Client) (progress, finish func()) {
	const keys = 64
	var spent [keys]atomic.Int64
	var rounds atomic.Int64
	var stopped atomic.Bool
	var callers sync.WaitGroup
	request := func(k int) Request { return Request{Policy: "count", Key: strconv.Itoa(k), Cost: 1} }
	for caller := range 8 {
		callers.Go(func() {
			for i := caller; !stopped.Load() && !t.Failed(); i += 7 {
				k := i % keys
				results, err := c.Batch(t.Context(), []Request{request(k), request((k + 1) % keys)}, i%2 == 0)
				for _, call := range []func(context.Context, Request) (Result, error){c.Check, c.Charge, c.Refund} {
					res, callErr := call(t.Context(), request(k))
					results, err = append(results, res), errors.Join(err, callErr)
				}
				for _, res := range results {
					if err != nil || !res.Allowed || res.Degraded {
						t.Errorf("got %+v, %v", results, err)
						return
					}
				}
				spent[k].Add(2)
				spent[(k+1)%keys].Add(1)
				rounds.Add(1)
			}
		})
	}
	stop := func() { stopped.Store(true); callers.Wait() }
	t.Cleanup(stop)
	progress = func() {
		goal := rounds.Load() + 50
		eventually(t, "traffic flows", func() bool { return rounds.Load() >= goal || t.Failed() })
	}
	return progress, func() {
		stop()
		for k := range keys {
			if res := must(c.Peek(t.Context(), request(k))); res.Limit-res.Remaining != spent[k].Load() {
				t.Errorf("key %d: %d counted, %d spent", k, res.Limit-res.Remaining, spent[k].Load())
			}
		}
	}
}

// Every node comes back on a new address, so the one that the client was given
// is gone after the first restart.
func TestARollingRestartIsInvisible(t *testing.T) {
	t.Parallel()
	cl := new(cluster).start(t, 3)
	seed := startRelay(t, cl.members[0].addr)
	c := connect(t, Config{Addrs: []string{seed.addr}, Timeout: patient})
	awaitDirect(t, c, cl)
	seed.setBackends()
	restartUnderTraffic(t, c, cl)
}

func restartUnderTraffic(t *testing.T, c *Client, cl *cluster) {
	progress, finish := traffic(t, c)
	for i, m := range cl.members {
		progress()
		m.stop()
		progress()
		cl.launch(t, i)
		awaitDirect(t, c, cl)
	}
	finish()
}

func TestThroughALoadBalancerWithOwnersOutOfReach(t *testing.T) {
	t.Parallel()
	cl := (&cluster{front: func(string) string {
		firewall := startRelay(t)
		return firewall.addr
	}}).start(t, 3)
	balancer := startRelay(t, cl.members[0].addr, cl.members[1].addr, cl.members[2].addr)
	c := connect(t, Config{Addrs: []string{balancer.addr}, Timeout: patient})
	progress, finish := traffic(t, c)
	for i, m := range cl.members {
		progress()
		balancer.setBackends(cl.members[(i+1)%3].addr, cl.members[(i+2)%3].addr)
		m.stop()
		cl.launch(t, i)
	}
	progress()
	finish()
	if links := c.nodes.table.Load().links; len(links) != 1 || balancer.accepted.Load() < 2 {
		t.Errorf("%d links and %d connections to the balancer, want one link that has moved", len(links), balancer.accepted.Load())
	}
}

func TestAnotherNodeAtALearnedAddressIsNotUsed(t *testing.T) {
	t.Parallel()
	stranger := startRelay(t, new(cluster).start(t, 1).members[0].addr) // its name is n0
	fronts := []string{startRelay(t).addr, stranger.addr}
	cl := (&cluster{front: func(string) (addr string) { addr, fronts = fronts[0], fronts[1:]; return addr }}).start(t, 2)
	c := connect(t, Config{Addrs: []string{cl.members[0].addr}, Timeout: patient})
	eventually(t, "the client has tried the stranger twice", func() bool { return stranger.accepted.Load() >= 2 })
	if links := c.nodes.table.Load().links; len(links) != 1 {
		t.Errorf("%d links, want only the seed's", len(links))
	}
}

// hangable returns a cluster of two behind relays, a client of it, and a request
// that the client sends through the first relay.
func hangable(t *testing.T) (*cluster, *relay, *Client, Request) {
	var relays []*relay
	cl := (&cluster{front: func(addr string) string {
		relays = append(relays, startRelay(t, addr))
		return relays[len(relays)-1].addr
	}}).start(t, 2)
	c := connect(t, Config{Addrs: []string{relays[0].addr}, Timeout: 4 * time.Second})
	awaitDirect(t, c, cl)
	for i := 0; ; i++ {
		if req := (Request{Policy: "five", Key: strconv.Itoa(i), Cost: 1}); c.nodes.table.Load().pick(hash(&req), 0).name == "n0" {
			return cl, relays[0], c, req
		}
	}
}

func TestACheckFailsOverFromAHungNode(t *testing.T) {
	t.Parallel()
	_, hung, c, req := hangable(t)
	hung.dropCalls.Store(true)
	for want := range []int64{0, 1} {
		if res, err := c.Check(t.Context(), req); err != nil || res.Degraded || res.Remaining != int64(4-want) {
			t.Errorf("got %+v, %v", res, err)
		}
	}
}

func TestARefundWithNoAnswerIsNotSentAgain(t *testing.T) {
	t.Parallel()
	cl, hung, c, req := hangable(t)
	for range 4 {
		must(c.Check(t.Context(), req))
	}
	hung.dropReplies.Store(true)
	l := c.nodes.table.Load().pick(hash(&req), 0)
	ctx, leave := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	callers.Go(func() {
		_, err := c.Reset(ctx, Request{Policy: req.Policy, Key: req.Key, Name: "default", Limits: []Limit{{}}}) // invalid, so it changes nothing
		if !errors.Is(err, ErrUnknownOutcome) || !errors.Is(err, context.Canceled) {
			t.Errorf("a reset whose caller left: %v", err)
		}
	})
	callers.Go(func() {
		if _, err := c.Refund(t.Context(), req); !errors.Is(err, ErrUnknownOutcome) {
			t.Errorf("refund: %v", err)
		}
	})
	eventually(t, "both are in flight", func() bool { return l.caller.InFlight() == 2 })
	leave()
	callers.Wait()
	req.Peek = true
	if res := must(cl.members[1].Check(t.Context(), req)); res.Remaining != 2 {
		t.Errorf("%d remain, want one refund applied", res.Remaining)
	}
}

func TestClosingUnderARefundLeavesItsOutcomeUnknown(t *testing.T) {
	t.Parallel()
	_, hung, c, req := hangable(t)
	hung.dropReplies.Store(true)
	l := c.nodes.table.Load().pick(hash(&req), 0)
	failed := make(chan error)
	go func() {
		_, err := c.Refund(t.Context(), req)
		failed <- err
	}()
	eventually(t, "its reply has been lost", func() bool { return l.caller.InFlight() == 1 && hung.dropped.Load() })
	c.Close()
	if err := <-failed; !errors.Is(err, ErrUnknownOutcome) || errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestFailureModesAndRecovery(t *testing.T) {
	t.Parallel()
	m := new(cluster).start(t, 1).members[0]
	for mode, want := range map[Failure]Reason{Allow: 0, Deny: Unavailable} {
		down := startRelay(t)
		// The token keeps the client from going round the relay.
		c := connect(t, Config{Addrs: []string{down.addr}, Token: "any", Timeout: 100 * time.Millisecond, OnFailure: mode})
		results := append(must(c.Batch(t.Context(), []Request{five(1), five(1)}, true)), must(c.Check(t.Context(), five(1))), must(c.Charge(t.Context(), five(1))))
		for _, res := range results {
			if !res.Degraded || res.Allowed != (mode == Allow) || res.Reason != want {
				t.Errorf("mode %d: %+v", mode, res)
			}
		}
		_, refunded := c.Refund(t.Context(), five(1))
		for _, err := range []error{refunded, c.Override(t.Context(), Override{Policy: "five", Key: "k"}), c.Ready(t.Context())} {
			if !errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnknownOutcome) {
				t.Errorf("mode %d: %v", mode, err)
			}
		}
		eventually(t, "Ready names the address", func() bool { return strings.Contains(c.Ready(t.Context()).Error(), down.addr) })
		// By now a call does not wait for a node, however long it could.
		if _, err := c.nodes.pick(t.Context(), 0, 0, time.Hour); !errors.Is(err, ErrUnavailable) {
			t.Errorf("mode %d: %v", mode, err)
		}

		down.setBackends(m.addr)
		eventually(t, "the client recovers", func() bool { return !must(c.Peek(t.Context(), five(1))).Degraded })
		down.dropCalls.Store(true)
		if res := must(c.Check(t.Context(), five(1))); !res.Degraded || res.Reason != want {
			t.Errorf("mode %d, with its only node hung: %+v", mode, res)
		}
	}
}

func TestANodeThatHasShutDownBehindItsAPIIsPassedOver(t *testing.T) {
	t.Parallel()
	cl := new(cluster).start(t, 2)
	c := connect(t, Config{Addrs: []string{cl.members[0].addr, cl.members[1].addr}, Timeout: patient})
	awaitDirect(t, c, cl)
	if err := cl.members[0].Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i := range 50 {
		if res, err := c.Check(t.Context(), Request{Policy: "five", Key: strconv.Itoa(i)}); err != nil || res.Degraded || res.Remaining != 4 {
			t.Fatalf("got %+v, %v", res, err)
		}
	}
}
