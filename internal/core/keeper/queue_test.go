package keeper_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/simnet"
	"github.com/weir/weir/ring"
)

// vendorKey returns a check that waits, on a key that one machine of three holds.
func (r *rack) vendorKey(holder int) api.Request {
	holders := r.machines[0].Cluster(r.t.Context()).Holders
	for i := 0; ; i++ {
		if key := fmt.Sprint(i); holders[ring.Hash("vendor", key)%partitions] == holder {
			return api.Request{Policy: "vendor", Key: key, Wait: time.Minute}
		}
	}
}

// share has twenty workers take turns for ten seconds, and returns who passed, in order.
func (r *rack) share(req api.Request, via []*machine, meanwhile func()) (order []int) {
	var (
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	ctx, stop := context.WithTimeout(r.t.Context(), 10*time.Second)
	defer stop()
	must(via[0].Check(ctx, req)) // so that the first worker waits like the rest
	for i := range 20 {
		n := via[i%len(via)].Node
		workers.Go(func() {
			for {
				res, err := n.Check(ctx, req)
				if ctx.Err() != nil {
					return
				} else if !res.Allowed {
					r.t.Errorf("a worker would have had to ask again: %+v, %v", res, err)
					return
				}
				mu.Lock()
				order = append(order, i)
				mu.Unlock()
			}
		})
		time.Sleep(time.Millisecond)
	}
	time.Sleep(4050 * time.Millisecond)
	meanwhile()
	workers.Wait()
	return order
}

func TestTwentyWaitersTakeTurns(t *testing.T) {
	for name, test := range map[string]struct {
		via       int
		inOrder   bool
		meanwhile func(r *rack)
	}{
		"over three nodes":      {3, true, func(*rack) {}},
		"through a hand-over":   {2, true, func(r *rack) { r.machines[2].leave() }},
		"through a relay":       {3, false, func(r *rack) { r.network.Cut(ip(0), ip(2)); r.network.Cut(ip(2), ip(0)) }},
		"as the holder crashes": {2, false, func(r *rack) { r.machines[2].crash() }},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *simnet.Network) {
				r := newRack(t, network)
				order := r.share(r.vendorKey(2), r.machines[:test.via], func() { test.meanwhile(r) })
				shares := make([]int, 20)
				for _, worker := range order {
					shares[worker]++
				}
				if len(order) < 90 || len(order) > 102 || slices.Max(shares)-slices.Min(shares) > 1 {
					t.Fatalf("%d passed, in the shares %v", len(order), shares)
				}
				if test.inOrder && (!slices.IsSorted(order[:20]) || !slices.Equal(order[20:], order[:len(order)-20])) {
					t.Errorf("they passed in the order %v", order)
				}
			})
		})
	}
}

func TestNoWaiterHangsThroughASingleFault(t *testing.T) {
	eachFault(t, func(r *rack, _ string, seed uint64, befall func()) {
		var waiters sync.WaitGroup
		began, req := time.Now(), r.vendorKey(int(seed%3))
		for i := range uint64(30) {
			waiters.Go(func() {
				r.through(rand.New(rand.NewPCG(seed, i)), func(n *node.Node) bool {
					res, err := n.Check(r.t.Context(), req)
					return err == nil && res.Allowed
				})
			})
		}
		time.Sleep(time.Second)
		befall()
		if waiters.Wait(); time.Since(began) > 10*time.Second {
			r.t.Errorf("3 s of checks took %v", time.Since(began))
		}
	})
}

func TestAWaiterThatGoesAwayIsNotCharged(t *testing.T) {
	for name, leave := range map[string]func(*machine, context.CancelFunc){
		"it gives up":          func(_ *machine, cancel context.CancelFunc) { cancel() },
		"its node stops":       func(m *machine, _ context.CancelFunc) { m.leave() },
		"its node loses power": func(m *machine, _ context.CancelFunc) { m.host.Vanish() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *simnet.Network) {
				r := newRack(t, network)
				req, holder := r.vendorKey(2), r.machines[2]
				charged := must(holder.Do(t.Context(), algo.Charge, &api.Request{Policy: req.Policy, Key: req.Key, Cost: 40}))
				ctx, cancel := context.WithCancel(t.Context())
				ended := make(chan error, 1)
				go func() { _, err := r.machines[0].Check(ctx, req); ended <- err }()
				time.Sleep(2950 * time.Millisecond) // longer than an ordinary operation may take
				if len(ended) > 0 {
					t.Fatalf("the wait ended early: %v", <-ended)
				}
				leave(r.machines[0], cancel)
				if res := must(holder.Check(t.Context(), req)); !res.Allowed || res.At.Sub(charged.At) != 4*time.Second {
					t.Errorf("the next in the queue got %+v, %v after the charge", res, res.At.Sub(charged.At))
				}
				cancel()
				if err := <-ended; name != "its node loses power" && !errors.Is(err, context.Canceled) && !errors.Is(err, api.ErrClosed) {
					t.Errorf("it ended with %v", err)
				}
			})
		})
	}
}
