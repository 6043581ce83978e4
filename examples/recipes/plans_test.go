package recipes

import (
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/grpcapi"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/policy"
)

// startCalendar returns a user's and an admin's client of a node that posts to webhook.
// It starts in the middle of a month, and skip moves its clock on.
func startCalendar(t *testing.T, webhook string) (user, admin *client.Client, skip func(time.Duration)) {
	policies, err := policy.Load("policies.yaml")
	must(t, err)
	var offset atomic.Int64
	offset.Store(int64(time.Until(time.Date(2030, time.January, 15, 0, 0, 0, 0, time.UTC))))
	n := nodetest.StartIn(t, node.Environment{Partitions: 4, Wall: func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }},
		node.Config{Policies: policies, Webhook: webhook, WebhookSecret: secret.Generate()})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	api := grpcapi.New(n, access.New(access.Config{APIToken: "user", AdminToken: "root"}), nil, 0, slog.New(slog.DiscardHandler))
	go api.Serve(listener)                              //nolint:errcheck // It ends at the shutdown.
	t.Cleanup(func() { _ = api.Shutdown(t.Context()) }) // an ended context cuts it short
	dial := func(token string) *client.Client {
		c, err := client.New(client.Config{Addrs: []string{listener.Addr().String()}, Token: token, OnFailure: client.Deny, Timeout: time.Minute})
		must(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	return dial("user"), dial("root"), func(d time.Duration) {
		offset.Add(int64(d))
		for s, _ := MyUsage(t.Context(), user, "ann"); s.Used > 0; s, _ = MyUsage(t.Context(), user, "ann") {
			time.Sleep(10 * time.Millisecond) // until the node's next tick
		}
	}
}

func TestPlans(t *testing.T) {
	warned := make(chan int, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event struct{ Data struct{ Percent int } }
		if json.NewDecoder(r.Body).Decode(&event) == nil {
			warned <- event.Data.Percent
		}
	}))
	defer receiver.Close()
	user, admin, skip := startCalendar(t, receiver.URL)
	ctx := t.Context()
	api := Plans(user, func(r *http.Request) string { return r.FormValue("id") }, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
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
	must(t, ChangePlan(ctx, admin, "bob", "paid"))
	expect("POST", "/export?id=bob", 200, 200, 200)

	_, err := user.Charge(ctx, client.Request{Policy: "quota", Key: "ann", Cost: 980})
	must(t, err)
	expect("GET", "/items?id=ann", 429)
	if sum := <-warned + <-warned; sum != 80+100 {
		t.Errorf("the warnings add up to %d", sum)
	}
	must(t, errors.Join(TopUp(ctx, admin, "ann", "inv_9", 1), TopUp(ctx, admin, "ann", "inv_9", 1)))
	expect("GET", "/items?id=ann", 200, 429)
	s, err := MyUsage(ctx, user, "ann")
	if must(t, err); s.Used != 1001 || s.Limit != 1001 || !s.Exact || !s.Renews.Equal(time.Date(2030, time.February, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("ann sees %+v", s)
	}

	skip(20 * 24 * time.Hour)
	expect("GET", "/items?id=ann", 200)
	if _, err := MonthEnd(ctx, user); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("without the admin token, the export gave %v", err)
	}
	if used, err := MonthEnd(ctx, admin); err != nil || !maps.Equal(used, map[string]int64{"ann": 1001, "bob": 30}) {
		t.Errorf("January was %v, %v", used, err)
	}
}
