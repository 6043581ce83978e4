package client

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/policy"
)

func oneSlot() Request {
	return Request{Policy: "own", Key: "k", Limits: []Limit{{Algorithm: policy.Concurrency, Limit: 1, Lease: time.Hour}}}
}

// queued reports whether a check waits for a slot. It asks under a limit with room to spare.
func queued(t *testing.T, c *Client) bool {
	req := oneSlot()
	req.Limits[0].Limit = 100
	return !must(c.Peek(t.Context(), req)).Allowed
}

func TestAWaiterHoldsUpNothingAndIsNotChargedIfItLeaves(t *testing.T) {
	c, m := alone(t)
	held, req := must(c.Check(t.Context(), oneSlot())), oneSlot()
	req.Wait = time.Minute
	other := connect(t, Config{Addrs: []string{m.addr}, Timeout: patient})
	ctx, cancel := context.WithCancel(t.Context())
	for want, leave := range map[error]func(){context.Canceled: cancel, ErrClosed: func() { other.Close() }} {
		ended := make(chan error)
		go func() {
			var err error
			if errors.Is(want, ErrClosed) {
				_, err = other.Check(t.Context(), req)
			} else {
				_, err = c.Check(ctx, req)
			}
			ended <- err
		}()
		eventually(t, "it waits", func() bool { return queued(t, c) })
		if leave(); !errors.Is(<-ended, want) {
			t.Errorf("it did not end with %v", want)
		}
		eventually(t, "it has left the queue", func() bool { return !queued(t, c) })
	}

	passed := make(chan Result)
	go func() { passed <- must(c.Check(t.Context(), req)) }()
	eventually(t, "it waits", func() bool { return queued(t, c) })
	must(c.Settle(t.Context(), held.Ticket, nil))
	must(c.Renew(t.Context(), (<-passed).Ticket))
	if _, err := c.Renew(t.Context(), held.Ticket); !errors.Is(err, ErrConflict) {
		t.Errorf("renewing a settled ticket got %v", err)
	}
}

func TestAWaiterOutlastsItsNode(t *testing.T) {
	cl := new(cluster).start(t, 2)
	c := connect(t, Config{Addrs: []string{cl.members[0].addr, cl.members[1].addr}, Timeout: patient})
	awaitDirect(t, c, cl)
	held, req := must(c.Check(t.Context(), oneSlot())), oneSlot()
	req.Wait = time.Minute
	passed := make(chan Result)
	go func() { passed <- must(c.Check(t.Context(), req)) }()
	eventually(t, "it waits", func() bool { return queued(t, c) })
	holder := cl.members[0]
	if c.nodes.table.Load().pick(hash(&req), 0).name != holder.Self().Name {
		holder = cl.members[1]
	}
	holder.EndWaits()
	holder.stop()
	must(c.Settle(t.Context(), held.Ticket, nil))
	if res := <-passed; res.Ticket == "" || res.Degraded {
		t.Errorf("got %+v", res)
	}
}

func TestABatchThatGoesInSharesHasOneTicket(t *testing.T) {
	cl := new(cluster).start(t, 2)
	for _, m := range cl.members {
		m.SetPolicies(nodetest.Policies(t, "policies: {p: {limits: [{algorithm: concurrency, limit: 1, lease: 1h}]}}"))
	}
	c := connect(t, Config{Addrs: []string{cl.members[0].addr}, Timeout: patient})
	awaitDirect(t, c, cl)
	var reqs []Request
	for i := range 40 {
		reqs = append(reqs, Request{Policy: "p", Key: fmt.Sprint(i)})
	}
	for range 2 {
		results := must(c.Batch(t.Context(), reqs, false))
		for i, res := range results {
			if !res.Allowed || (res.Ticket != "") != (i == 0) {
				t.Fatalf("check %d got %+v", i, res)
			}
		}
		must(c.Settle(t.Context(), results[0].Ticket, nil))
	}
}
