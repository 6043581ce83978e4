package weir_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/policy"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

const policies = `
policies:
  bucket: {limits: [{algorithm: token_bucket, limit: 100, per: 3000d}]}
  fixed:  {limits: [{algorithm: fixed_window, limit: 100, per: 3000d}]}
  log:    {limits: [{algorithm: sliding_log, limit: 100, per: 3000d}]}
  window: {limits: [{algorithm: sliding_window, limit: 100, per: 3000d}]}
  user:   {limits: [{algorithm: sliding_log, limit: 3, per: 1h}]}
  site:   {limits: [{algorithm: sliding_log, limit: 10, per: 1h}]}
  trial:  {limits: [{limit: 1, per: 1h}], shadow: true}
  second: {limits: [{limit: 1, per: 1s}]}
  wide:   {limits: [{limit: 1000000000, per: 1s}]}
  two:
    limits:
      - {name: rate, limit: 2, per: 1h}
      - {name: quota, algorithm: sliding_log, limit: 5, per: 30d}
    tiers: {pro: {rate: {limit: 4}}}
`

var algorithms = []string{"bucket", "fixed", "log", "window"}

func start(t testing.TB, cfg weir.Config) *weir.Node {
	t.Helper()
	cfg.Policies = nodetest.Policies(t, policies)
	n, err := weir.Start(context.Background(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return n
}

func startCluster(t testing.TB, size int, key string) []*weir.Node {
	t.Helper()
	nodes := []*weir.Node{start(t, weir.Config{Name: "n0", Gossip: "127.0.0.1:0", Secret: key})}
	for i := 1; i < size; i++ {
		nodes = append(nodes, start(t, weir.Config{Name: fmt.Sprint("n", i), Gossip: "127.0.0.1:0", Secret: key, Join: []string{nodes[0].GossipAddr()}}))
	}
	return nodes
}

// must fails the test on an error, and passes the result on.
func must(t testing.TB) func(weir.Result, error) weir.Result {
	return func(res weir.Result, err error) weir.Result {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return res
	}
}

// The callers start while partitions are still moving to the new nodes, and one
// node leaves under them.
func TestClusterAdmitsExactlyTheLimit(t *testing.T) {
	nodes := startCluster(t, 4, secret.Generate())
	const keys = 20
	var admitted [4][keys]atomic.Int64
	var callers sync.WaitGroup
	for caller := range 12 {
		callers.Go(func() {
			for i := range 15 * keys * len(algorithms) {
				a, key := i%len(algorithms), i/len(algorithms)%keys
				res, err := nodes[caller%3].Check(t.Context(), weir.Request{Policy: algorithms[a], Key: fmt.Sprint(key)})
				if err != nil || res.Degraded {
					t.Errorf("check: %+v, %v", res, err)
					return
				}
				if res.Allowed {
					admitted[a][key].Add(1)
				}
			}
		})
	}
	if err := nodes[3].Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	callers.Wait()
	for a := range admitted {
		for key := range admitted[a] {
			if got := admitted[a][key].Load(); got != 100 {
				t.Errorf("%s admitted %d for key %d, want 100", algorithms[a], got, key)
			}
		}
	}
}

func TestOperationsThroughEveryNode(t *testing.T) {
	nodes, ctx, ok := startCluster(t, 3, secret.Generate()), t.Context(), must(t)
	for i, n := range nodes {
		for _, name := range algorithms {
			req := weir.Request{Policy: name, Key: fmt.Sprint("key\xff", i), Cost: 30}
			first := ok(n.Check(ctx, req))
			steps := []int64{first.Remaining, ok(n.Peek(ctx, req)).Remaining, ok(n.Charge(ctx, req)).Remaining}
			req.Cost = 10
			steps = append(steps, ok(n.Refund(ctx, req)).Remaining, ok(n.Reset(ctx, req)).Remaining)
			if got := fmt.Sprint(steps); got != "[70 70 40 50 100]" {
				t.Errorf("%s through n%d: remaining after check, peek, charge, refund, reset is %s", name, i, got)
			}
		}
	}
}

func TestOverrideHoldsOnEveryNode(t *testing.T) {
	nodes, ctx, ok := startCluster(t, 3, secret.Generate()), t.Context(), must(t)
	req := weir.Request{Policy: "user", Key: "mallory"}
	set := func(o weir.Override) {
		t.Helper()
		o.Policy, o.Key = req.Policy, req.Key
		if err := nodes[1].Override(ctx, o); err != nil {
			t.Fatal(err)
		}
	}
	set(weir.Override{Until: time.Now().Add(time.Hour)})
	for _, n := range nodes {
		if res := ok(n.Check(ctx, req)); res.Allowed || res.Reason != api.Blocked || res.RetryAfter < 50*time.Minute {
			t.Errorf("blocked key: %+v", res)
		}
	}
	set(weir.Override{Allow: true, Until: time.Now().Add(time.Hour)})
	for i := range 9 {
		if res := ok(nodes[i%3].Check(ctx, req)); !res.Allowed {
			t.Errorf("allowed key: %+v", res)
		}
	}
	set(weir.Override{})
	if res := ok(nodes[2].Check(ctx, req)); !res.Allowed || res.Remaining != 2 {
		t.Errorf("after the lift, with nothing charged meanwhile: %+v", res)
	}
}

func TestBlockedUserLeavesTheSharedQuotaAlone(t *testing.T) {
	nodes, ctx := startCluster(t, 3, secret.Generate()), t.Context()
	batch := func(n *weir.Node, user string) bool {
		results, err := n.Batch(ctx, []weir.Request{{Policy: "site", Key: "all"}, {Policy: "user", Key: user}}, true)
		if err != nil {
			t.Error(err)
			return false
		}
		return results[0].Allowed && results[1].Allowed
	}
	var allowed atomic.Int64
	var race sync.WaitGroup
	for i := range 20 {
		race.Go(func() {
			if batch(nodes[i%3], "mallory") {
				allowed.Add(1)
			}
		})
	}
	race.Wait()
	if site := must(t)(nodes[0].Peek(ctx, weir.Request{Policy: "site", Key: "all"})); allowed.Load() != 3 || site.Remaining != 7 {
		t.Fatalf("%d allowed, and the site has %d left; want 3 and 7", allowed.Load(), site.Remaining)
	}

	var done atomic.Bool
	for i := range 16 {
		race.Go(func() {
			for !done.Load() {
				if batch(nodes[i%3], "mallory") {
					t.Error("the blocked user got through")
				}
				runtime.Gosched() // a local check never blocks, and would starve the heartbeats
			}
		})
	}
	for i := range 7 {
		if !batch(nodes[i%3], fmt.Sprint("user", i)) {
			t.Errorf("user %d was denied during the flood", i)
		}
	}
	done.Store(true)
	race.Wait()
}

func TestAtomicBatchSumsDuplicates(t *testing.T) {
	n, req := start(t, weir.Config{}), weir.Request{Policy: "user", Key: "k", Cost: 2}
	results, err := n.Batch(t.Context(), []weir.Request{req, req}, true)
	if err != nil || results[0].Allowed || results[1].Allowed {
		t.Fatalf("a cost of 4 against 3: %+v, %v", results, err)
	}
	results, err = n.Batch(t.Context(), []weir.Request{req, req}, false)
	if err != nil || !results[0].Allowed || results[1].Allowed {
		t.Fatalf("one at a time: %+v, %v", results, err)
	}
}

func TestTiersShadowAndInlineLimits(t *testing.T) {
	n, ctx, ok := start(t, weir.Config{}), t.Context(), must(t)
	req := weir.Request{Policy: "two", Key: "k", Cost: 2, Detail: true}
	ok(n.Check(ctx, req))
	if res := ok(n.Check(ctx, req)); res.Allowed || res.Name != "rate" || res.Limits[1].Remaining != 3 {
		t.Errorf("past the rate, the quota must not be charged: %+v", res)
	}
	req.Tier = "pro"
	if res := ok(n.Check(ctx, req)); !res.Allowed || res.Remaining != 0 {
		t.Errorf("a higher tier keeps the usage: %+v", res)
	}
	req.Name = "rate"
	if res := ok(n.Reset(ctx, req)); res.Limits[0].Remaining != 4 || res.Limits[1].Remaining != 1 {
		t.Errorf("a reset of one limit: %+v", res)
	}

	trial := weir.Request{Policy: "trial", Key: "k"}
	ok(n.Check(ctx, trial))
	if res := ok(n.Check(ctx, trial)); !res.Allowed || !res.WouldDeny || res.Reason != api.OverLimit {
		t.Errorf("shadow: %+v", res)
	}

	limits := []policy.Limit{{Limit: 1, Per: time.Hour}}
	for _, r := range []weir.Request{{Policy: "a_b", Key: "c", Limits: limits}, {Policy: "a", Key: "b_c", Limits: limits}} {
		if first, second := ok(n.Check(ctx, r)), ok(n.Check(ctx, r)); !first.Allowed || second.Allowed {
			t.Errorf("%s, %s: %+v, then %+v", r.Policy, r.Key, first, second)
		}
	}
}

func TestBadRequestsChargeNothing(t *testing.T) {
	n, ctx := start(t, weir.Config{}), t.Context()
	good := weir.Request{Policy: "user", Key: "k"}
	inline := []policy.Limit{{Limit: 1, Per: time.Hour}}
	for field, req := range map[string]weir.Request{
		"key":       {Policy: "user", Key: strings.Repeat("k", 1025)},
		"policy":    {Key: "k"},
		"cost":      {Policy: "user", Key: "k", Cost: -1},
		"starts_on": {Policy: "user", Key: "k", StartsOn: 32},
		"tier":      {Policy: "user", Key: "k", Tier: "gold"},
		"limits":    {Policy: "user", Key: "k", Limits: inline},
		"per":       {Policy: "mine", Key: "k", Limits: []policy.Limit{{Limit: 1}}},
	} {
		_, err := n.Batch(ctx, []weir.Request{good, req}, false)
		if !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), field) || !strings.Contains(err.Error(), "checks[1]") {
			t.Errorf("bad %s: %v", field, err)
		}
	}
	if _, err := n.Check(ctx, weir.Request{Policy: "nope", Key: "k"}); !errors.Is(err, api.ErrUnknownPolicy) {
		t.Errorf("unknown policy: %v", err)
	}
	if res := must(t)(n.Peek(ctx, good)); res.Remaining != 3 {
		t.Errorf("%d remain, want 3", res.Remaining)
	}
	if err := n.Shutdown(ctx); err != nil {
		t.Fatal(err)
	}
	if _, err := n.Check(ctx, good); !errors.Is(err, api.ErrClosed) {
		t.Errorf("after the shutdown: %v", err)
	}
}

func TestWaitPacesCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, began := start(t, weir.Config{}), time.Now()
		for range 4 {
			if err := n.Wait(t.Context(), weir.Request{Policy: "second", Key: "k"}); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took != 3*time.Second {
			t.Errorf("four at one a second took %v", took)
		}
	})
}

func TestUnsafeConfigurationsAreRefused(t *testing.T) {
	for want, cfg := range map[string]weir.Config{
		"needs a secret": {Gossip: "0.0.0.0:0"},
		"runs alone":     {Join: []string{"127.0.0.1:1"}},
		"1MiB":           {Memory: 512},
		"--data-dir":     {DataDir: "weir_test.go"},
		"the name":       {Name: ".."},
	} {
		if _, err := weir.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestSecondNodeOfOneNameIsRefused(t *testing.T) {
	key := secret.Generate()
	first := startCluster(t, 1, key)[0]
	_, err := weir.Start(t.Context(), weir.Config{Name: "n0", Gossip: "127.0.0.1:0", Secret: key, Join: []string{first.GossipAddr()}})
	if err == nil || !strings.Contains(err.Error(), "is taken") {
		t.Errorf("got %v", err)
	}
	if s := first.Status(); !s.Ready {
		t.Errorf("the first gave way: %+v", s)
	}
}

func TestCheckOfAResidentKeyAllocatesNothing(t *testing.T) {
	n, ctx := start(t, weir.Config{}), t.Context()
	for _, name := range append(algorithms, "two", "wide") {
		req := weir.Request{Policy: name, Key: "k"}
		for range 200 {
			must(t)(n.Check(ctx, req))
		}
		if allocs := testing.AllocsPerRun(1000, func() { _, _ = n.Check(ctx, req) }); allocs != 0 {
			t.Errorf("%s: %v allocations", name, allocs)
		}
	}
	n.SetPolicies(nodetest.Policies(t, "policies: {p: {limits: [{name: a, limit: 1000000, per: 1h}, {name: b, unit: tokens, limit: 1000000, per: 1h}]}}"))
	req := weir.Request{Policy: "p", Key: "k", Costs: map[string]int64{"tokens": 3}}
	must(t)(n.Check(ctx, req))
	if allocs := testing.AllocsPerRun(1000, func() { _, _ = n.Check(ctx, req) }); allocs != 0 {
		t.Errorf("with units: %v allocations", allocs)
	}
}
