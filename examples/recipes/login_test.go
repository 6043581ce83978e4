package recipes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/client"
	"github.com/weir/weir/policy"
	"github.com/weir/weir/weirtest"
)

// site is a login page behind the recipe.
type site struct {
	t        *testing.T
	handler  http.Handler
	verified atomic.Int64
}

func newSite(t *testing.T, weir api.Settler) *site {
	s := &site{t: t}
	s.handler = Login(weir, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.verified.Add(1); r.FormValue("password") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	return s
}

func (s *site) login(account, password, from string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/login?"+url.Values{"account": {account}, "password": {password}}.Encode(), nil)
	r.RemoteAddr = "[" + from + "]:1"
	s.handler.ServeHTTP(w, r)
	return w
}

func (s *site) expect(w *httptest.ResponseRecorder, status int, retryAfter string) {
	s.t.Helper()
	if w.Code != status || retryAfter != "any" && w.Header().Get("Retry-After") != retryAfter {
		s.t.Fatalf("got %d, Retry-After %q: %s, want %d and %q", w.Code, w.Header().Get("Retry-After"), w.Body, status, retryAfter)
	}
}

func (c *cluster) testLogin(t *testing.T) {
	s := newSite(t, c.Client)
	var guesses sync.WaitGroup
	for i := range 40 {
		guesses.Go(func() { s.login([]string{"ann", " ANN"}[i%2], "wrong", fmt.Sprintf("2001:db8:%d::1", 1+i)) })
	}
	if guesses.Wait(); s.verified.Load() != 5 {
		t.Errorf("%d guesses were verified", s.verified.Load())
	}
	s.expect(s.login("ann", "right", "::ffff:198.51.100.1"), 429, "any")
	c.expect(t, client.Request{Policy: "login-address", Key: "198.51.100.1"}, 20)

	// Good logins between the guesses neither count nor clear anything.
	for i := range 20 {
		s.expect(s.login("eve", "right", "2001:db8::1"), 200, "")
		s.expect(s.login(fmt.Sprint("user", i), "wrong", fmt.Sprint("2001:db8::", 1+i)), 401, "")
	}
	s.expect(s.login("bob", "right", "2001:db8::ffff"), 429, "any")
}

func (c *cluster) testLoginFailsClosed(t *testing.T) {
	hasty, err := client.New(client.Config{Addrs: []string{c.servers[0].GRPCAddr()}, Token: token, OnFailure: client.Deny, Timeout: 100 * time.Millisecond})
	must(t, err)
	defer hasty.Close()
	s := newSite(t, hasty)
	s.expect(s.login("bob", "right", "2001:db8::1"), 503, "")
}

func TestLocksEscalate(t *testing.T) {
	policies, err := policy.Load("policies.yaml")
	must(t, err)
	weir := weirtest.New(t, policies)
	s := newSite(t, weir)
	for _, lock := range []time.Duration{15 * time.Minute, time.Hour, 24 * time.Hour, 24 * time.Hour} {
		for range 5 { // the last comes just before the first is forgotten
			s.expect(s.login("ann", "wrong", "2001:db8::1"), 401, "")
			weir.Advance(179 * time.Second)
		}
		s.expect(s.login("ann", "right", "2001:db8::1"), 429, fmt.Sprint(lock.Seconds()))
		weir.Advance(lock - time.Second)
		s.expect(s.login("ann", "right", "2001:db8::1"), 429, "1")
		weir.Advance(time.Second)
	}
	s.expect(s.login("ann", "right", "2001:db8::1"), 200, "")
}
