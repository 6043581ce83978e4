package client

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/policy"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

func alone(t testing.TB) (*Client, *member) {
	m := new(cluster).start(t, 1).members[0]
	return connect(t, Config{Addrs: []string{m.addr}, Timeout: patient}), m
}

func five(cost int64) Request { return Request{Policy: "five", Key: "al\xffice", Cost: cost} }

func TestOperations(t *testing.T) {
	c, _ := alone(t)
	for i, step := range []struct {
		call            func(context.Context, Request) (Result, error)
		cost, remaining int64
		reason          Reason
	}{
		{c.Check, 0, 4, 0},
		{c.Peek, 0, 4, 0},
		{c.Check, 6, 4, CostExceedsLimit},
		{c.Charge, 0, 4, 0},
		{c.Charge, 1, 3, 0},
		{c.Charge, 5, 0, 0},
		{c.Check, 1, 0, OverLimit},
		{c.Refund, 0, 0, 0},
		{c.Refund, 3, 1, 0},
		{c.Reset, 0, 5, 0},
	} {
		res, err := step.call(t.Context(), five(step.cost))
		if err != nil || res.Remaining != step.remaining || res.Reason != step.reason || res.Allowed != (step.reason == 0) || res.Degraded {
			t.Fatalf("step %d: %+v, %v", i, res, err)
		}
	}

	block := Override{Policy: "five", Key: five(0).Key, Until: time.Now().Add(time.Hour)}
	for _, want := range []Reason{Blocked, 0} {
		if err := c.Override(t.Context(), block); err != nil {
			t.Fatal(err)
		}
		if res := must(c.Check(t.Context(), five(1))); res.Reason != want {
			t.Errorf("after %+v: %+v", block, res)
		}
		block.Until = time.Time{}
	}
}

func TestAResultIsTheNodesOwn(t *testing.T) {
	c, m := alone(t)
	req := Request{Policy: "own", Key: "k", Cost: 2, Detail: true, Peek: true, StartsOn: 15, Limits: []Limit{
		{Name: "rate", Limit: 1, Burst: 3, Per: time.Hour},
		{Name: "plan", Limit: 1, Calendar: policy.Month, Timezone: "Europe/Paris"},
	}}
	remote, local := must(c.Check(t.Context(), req)), must(m.Check(t.Context(), req))
	if remote.At.IsZero() || len(remote.Limits) != 2 {
		t.Fatalf("got %+v", remote)
	}
	if remote.At = local.At; !reflect.DeepEqual(remote, local) {
		t.Errorf("remote %+v\n local %+v", remote, local)
	}
}

func TestBatch(t *testing.T) {
	c, _ := alone(t)
	never := Request{Policy: "five", Key: "bob", Cost: 6}
	if results := must(c.Batch(t.Context(), []Request{five(1), never}, true)); results[1].Allowed {
		t.Errorf("atomic: %+v", results)
	}
	if results := must(c.Batch(t.Context(), []Request{five(1), never}, false)); results[0].Remaining != 4 || results[1].Allowed {
		t.Errorf("not atomic: %+v", results)
	}
	if results := must(c.Batch(t.Context(), []Request{five(1)}, true)); len(results) != 1 || results[0].Remaining != 3 {
		t.Errorf("one check: %+v", results)
	}
	largest := slices.Repeat([]Request{{Policy: "count", Key: strings.Repeat("k", 1024), Detail: true}}, 1000)
	if results := must(c.Batch(t.Context(), largest, false)); len(results) != 1000 || !results[999].Allowed || results[999].Degraded {
		t.Errorf("the largest batch: %d results", len(results))
	}
	if _, err := c.Batch(t.Context(), append(largest, five(1)), false); !errors.Is(err, ErrInvalid) {
		t.Errorf("1,001 checks: %v", err)
	}
}

func TestABadRequestIsAnErrorAndKeepsTheStream(t *testing.T) {
	c, _ := alone(t)
	must(c.Check(t.Context(), five(1)))
	before := c.nodes.table.Load().links[0]
	for _, bad := range []struct {
		req  Request
		want error
	}{
		{Request{Policy: "six", Key: "k"}, ErrUnknownPolicy},
		{Request{Policy: "five"}, ErrInvalid},
		{Request{Policy: "five", Key: "k", Cost: -1}, ErrInvalid},
		{Request{Policy: "five", Key: "k", Tier: "\xff"}, ErrInvalid},
		{Request{Policy: "five", Key: strings.Repeat("k", wire.MaxMessageBytes-100)}, ErrInvalid},
		{Request{Policy: "five", Key: strings.Repeat("k", 5<<20)}, ErrInvalid},
		{Request{Policy: "own", Key: "k", Limits: []Limit{{Algorithm: 9, Limit: 1, Per: time.Second}}}, ErrInvalid},
		{Request{Policy: "own", Key: "k", Limits: []Limit{{Calendar: 9, Limit: 1, Per: time.Second}}}, ErrInvalid},
		{Request{Policy: "own", Key: "k", Limits: []Limit{{Limit: 1, Per: -time.Second}}}, ErrInvalid},
	} {
		if _, err := c.Check(t.Context(), bad.req); !errors.Is(err, bad.want) {
			t.Errorf("%.60v: got %v, want %v", bad.req, err, bad.want)
		}
	}
	if res := must(c.Check(t.Context(), five(1))); res.Remaining != 3 || c.nodes.table.Load().links[0] != before {
		t.Errorf("afterwards: %+v, or a new stream", res)
	}
}

func TestWait(t *testing.T) {
	c, _ := alone(t)
	start := time.Now()
	for range 4 {
		if err := c.Wait(t.Context(), Request{Policy: "paced", Key: "k"}); err != nil {
			t.Fatal(err)
		}
	}
	if took := time.Since(start); took < 60*time.Millisecond {
		t.Errorf("four passed in %v, at one in 20ms", took)
	}
	must(c.Check(t.Context(), five(5)))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	if err := c.Wait(ctx, five(1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait of an hour, with half an hour to spare: %v", err)
	}
}

func TestClose(t *testing.T) {
	c, _ := alone(t)
	must(c.Check(t.Context(), five(5)))
	waited := make(chan error)
	go func() { waited <- c.Wait(t.Context(), five(1)) }()
	c.Close()
	c.Close()
	_, checked := c.Check(t.Context(), five(1))
	_, refunded := c.Refund(t.Context(), five(1))
	for _, err := range []error{<-waited, checked, refunded, c.Ready(t.Context())} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}

func TestAnEndedContextSendsNothing(t *testing.T) {
	c, _ := alone(t)
	must(c.Check(t.Context(), five(2)))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Refund(ctx, five(1)); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnknownOutcome) {
		t.Errorf("got %v", err)
	}
	if res := must(c.Peek(t.Context(), five(1))); res.Remaining != 3 {
		t.Errorf("got %+v", res)
	}
}

func TestBadConfigs(t *testing.T) {
	addrs := []string{"127.0.0.1:1"} // never dialled
	for field, configs := range map[string][]Config{
		"Addrs":     {{}, {Addrs: []string{"127.0.0.1"}}, {Addrs: []string{"http://127.0.0.1:1"}}, {Addrs: []string{":1"}}, {Addrs: []string{"127.0.0.1:70000"}}},
		"Timeout":   {{Addrs: addrs, Timeout: 5}, {Addrs: addrs, Timeout: -time.Second}},
		"OnFailure": {{Addrs: addrs, OnFailure: 2}},
		"token":     {{Addrs: addrs, Token: "s3cret\nx"}, {Addrs: addrs, Token: "Bearer s3cret"}},
	} {
		for _, config := range configs {
			if _, err := config.settle(); err == nil || !strings.Contains(err.Error(), field) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%+v: got %v", config, err)
			}
		}
	}
}
