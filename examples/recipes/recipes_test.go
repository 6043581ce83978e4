package recipes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
)

const token = "a-token-for-the-recipes"

// cluster is three servers, and a client of theirs.
type cluster struct {
	*client.Client
	servers []*server.Server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T) *cluster {
	c, key := new(cluster), secret.Generate()
	var nodes []*node.Node
	var seeds, addrs []string
	for i := range 3 {
		s, err := server.Start(server.Config{
			Node: node.Config{Name: fmt.Sprint("n", i), Gossip: "127.0.0.1:0", Join: seeds, Secret: key},
			HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", PolicyFile: "policies.yaml", APIToken: server.Credential{Value: token},
		})
		must(t, err)
		t.Cleanup(func() { must(t, s.Shutdown()) })
		c.servers, nodes = append(c.servers, s), append(nodes, s.Node())
		seeds, addrs = append(seeds, s.Node().Self().Gossip), append(addrs, s.GRPCAddr())
	}
	nodetest.Settle(t, nodes...)
	var err error
	// The counts are exact only if no node is taken for hung on a slow machine.
	c.Client, err = client.New(client.Config{Addrs: addrs, Token: token, OnFailure: client.Deny, Timeout: time.Minute})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	must(t, c.Ready(t.Context()))
	return c
}

func TestRecipes(t *testing.T) {
	c := startCluster(t)
	t.Run("plans", c.testPlans)
	t.Run("login", c.testLogin)
	t.Run("tokens", c.testGenerate)
	t.Run("sync", c.testSync)

	var stopping sync.WaitGroup
	for _, s := range c.servers {
		stopping.Go(func() { _ = s.Shutdown() }) // the cleanup reports it
	}
	stopping.Wait()
	t.Run("login with no cluster", c.testLoginFailsClosed)
}

func (c *cluster) expect(t *testing.T, req client.Request, remaining int64) client.Result {
	t.Helper()
	res, err := c.Peek(t.Context(), req)
	if err != nil || res.Remaining != remaining {
		t.Fatalf("%s of %s: got %+v, %v, want %d remaining", req.Policy, req.Key, res, err, remaining)
	}
	return res
}

func reason(err error) string {
	if d, ok := errors.AsType[*DeniedError](err); ok {
		return d.Reason.String()
	}
	return fmt.Sprint(err)
}

func (c *cluster) testPlans(t *testing.T) {
	day := time.Now().UTC().AddDate(0, 0, 10).Day()%28 + 1 // not one that could start during the test
	api := Plans(c.Client, func(r *http.Request) Customer {
		return Customer{ID: r.FormValue("id"), Plan: r.FormValue("plan"), BillingDay: day}
	}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	expect := func(method, target string, statuses ...int) {
		t.Helper()
		for i, want := range statuses {
			w := httptest.NewRecorder()
			if api.ServeHTTP(w, httptest.NewRequest(method, target, nil)); w.Code != want {
				t.Fatalf("%s, request %d: got %d %s", target, i, w.Code, w.Body)
			}
		}
	}
	expect("POST", "/export?id=ann", 200, 200, 429)
	expect("GET", "/items?id=ann", 200)
	expect("POST", "/export?id=bob&plan=paid", 200, 200, 200)

	quota := client.Request{Policy: "quota", Key: "ann", Cost: 979}
	res := c.expect(t, quota, 979)
	if renews := res.At.Add(res.ResetAfter).UTC().Round(time.Minute); renews.Day() != day || renews.Hour() != 0 {
		t.Errorf("the quota renews at %v, not on day %d", renews, day)
	}
	_, err := c.Charge(t.Context(), quota)
	must(t, err)
	expect("GET", "/items?id=ann", 429)
	expect("GET", "/items?id=ann&plan=paid", 200)
	c.expect(t, client.Request{Policy: "quota", Key: "ann", Tier: "paid"}, 1_000_000-1001)
}

func (c *cluster) testLogin(t *testing.T) {
	var verified atomic.Int64
	login := func(account, from string, right bool) string {
		return reason(Login(t.Context(), c.Client, account, netip.MustParseAddr(from), func() bool { verified.Add(1); return right }))
	}
	expect := func(got, want string) {
		t.Helper()
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}

	var guesses sync.WaitGroup
	for i := range 40 {
		guesses.Go(func() { login([]string{"ann", " ANN"}[i%2], fmt.Sprint("192.0.2.", i), false) })
	}
	if guesses.Wait(); verified.Load() != 5 {
		t.Errorf("%d guesses were verified", verified.Load())
	}
	expect(login("ann", "198.51.100.1", true), "over_limit")
	c.expect(t, client.Request{Policy: "login-address", Key: "198.51.100.1"}, 20)

	// Good logins between the guesses neither count nor clear anything.
	for i := range 20 {
		expect(login("eve", "2001:db8::1", true), "<nil>")
		expect(login(fmt.Sprint("user", i), fmt.Sprint("2001:db8::", i), false), ErrWrongPassword.Error())
	}
	expect(login("bob", "2001:db8::ffff", true), "over_limit")
}

func (c *cluster) testLoginFailsClosed(t *testing.T) {
	hasty, err := client.New(client.Config{Addrs: []string{c.servers[0].GRPCAddr()}, Token: token, OnFailure: client.Deny, Timeout: 100 * time.Millisecond})
	must(t, err)
	defer hasty.Close()
	if err := Login(t.Context(), hasty, "bob", netip.MustParseAddr("198.51.100.1"), nil); reason(err) != "unavailable" {
		t.Errorf("got %v", err)
	}
}

func (c *cluster) testGenerate(t *testing.T) {
	failure := errors.New("the model failed")
	for _, step := range []struct {
		estimate, used int64
		err            error
		want           string
		remaining      int64
	}{
		{4000, 1000, nil, "<nil>", 9000},
		{4000, 0, failure, failure.Error(), 9000},
		{500, 500, nil, "<nil>", 8500},
		{9000, 1, nil, "over_limit", 8500},
		{10001, 1, nil, "cost_exceeds_limit", 8500},
		{1000, 12000, nil, "<nil>", 0},
		{1, 1, nil, "over_limit", 0},
	} {
		ctx, hangUp := context.WithCancel(t.Context())
		err := Generate(ctx, c.Client, "ann", step.estimate, func() (int64, error) { hangUp(); return step.used, step.err })
		if hangUp(); reason(err) != step.want {
			t.Errorf("%+v: got %v", step, err)
		}
		c.expect(t, client.Request{Policy: "model-tokens", Key: "ann"}, step.remaining)
	}
}

func (c *cluster) testSync(t *testing.T) {
	start, taken := time.Now(), 0
	saved, err := Sync(t.Context(), c.Client, "phone", make([]string, 530), func(page []string) error {
		if taken += len(page); float64(taken) > 500+50*time.Since(start).Seconds() {
			return fmt.Errorf("%d changes are ahead of the bucket", taken)
		}
		return nil
	})
	if saved != 530 || taken != 530 || err != nil {
		t.Errorf("saved %d of %d: %v", saved, taken, err)
	}

	_, err = c.Charge(t.Context(), client.Request{Policy: "sync", Key: "phone", Cost: 1e6})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	if saved, err := Sync(ctx, c.Client, "phone", make([]string, 1), nil); saved != 0 || err == nil {
		t.Errorf("hours in debt: saved %d, %v", saved, err)
	}
}
