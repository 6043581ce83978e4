package middleware_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/middleware"
	"github.com/weir/weir/policy"
)

const policies = `
policies:
  api: {limits: [{limit: 2, per: 1h}]}
  shadow: {limits: [{limit: 0, per: 1h}], shadow: true}
routes:
  - {match: /search/, checks: [{policy: api, key: "header:X-API-Key"}]}
  - {match: /try, checks: [{policy: shadow, key: ip}]}
  - {match: POST /grpc.health.v1.Health/, checks: [{policy: api, key: "header:X-API-Key"}]}
`

// get sends a request from 192.0.2.1, with headers by name and value.
func get(m *middleware.Middleware, target string, headers ...string) *httptest.ResponseRecorder {
	return send(m, http.MethodGet, target, headers...)
}

func send(m *middleware.Middleware, method, target string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	m.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") })).ServeHTTP(w, r)
	return w
}

func expect(t *testing.T, w *httptest.ResponseRecorder, status int, remaining string) {
	t.Helper()
	served := w.Body.String() == "served"
	if w.Code != status || w.Header().Get("X-RateLimit-Remaining") != remaining || served != (status == http.StatusOK) {
		t.Errorf("got %d %v %q, want %d with %q remaining", w.Code, w.Header(), w.Body, status, remaining)
	}
}

func TestByRoutes(t *testing.T) {
	n := nodetest.Start(t, policies)
	m := middleware.ByRoutes(n, n.Policies)
	expect(t, get(m, "/search/", "X-API-Key", "alice"), 200, "1")
	expect(t, get(m, "//%73earch/", "X-API-Key", "alice"), 200, "0")
	expect(t, get(m, "/search/", "X-API-Key", "bob"), 200, "1")
	expect(t, get(m, "/about"), 200, "")
	expect(t, get(m, "/try"), 200, "0")

	w := get(m, "/search/", "X-API-Key", "alice")
	expect(t, w, 429, "0")
	if w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), "2 per hour reached; try again in") {
		t.Errorf("the denial: %v %s", w.Header(), w.Body)
	}

	reloaded, err := policy.Parse([]byte(strings.Replace(policies, "/search/", "/about", 1)))
	if err != nil {
		t.Fatal(err)
	}
	n.SetPolicies(reloaded)
	expect(t, get(m, "/about", "X-API-Key", "alice"), 429, "0")
}

func TestByKey(t *testing.T) {
	m := middleware.ByKey(nodetest.Start(t, policies), "api", func(r *http.Request) string { return r.Header.Get("User") })
	expect(t, get(m, "/", "User", "192.0.2.1"), 200, "1")
	expect(t, get(m, "/", "User", strings.Repeat("x", 5000)), 200, "1")
	expect(t, get(m, "/", "X-Forwarded-For", "203.0.113.1"), 200, "1")
	expect(t, get(m, "/", "X-Forwarded-For", "203.0.113.2"), 200, "0")
	expect(t, get(m, "/"), 429, "0")
	if got := m.IgnoredForwardedFor(); got != 2 {
		t.Errorf("%d forged headers were counted", got)
	}
}

func TestCredentialIsTheRoutesKey(t *testing.T) {
	n := nodetest.Start(t, policies)
	m := middleware.ByKey(n, "api", func(r *http.Request) string { return middleware.Credential(r.Header.Get("X-API-Key")) })
	expect(t, get(m, "/", "X-API-Key", "alice"), 200, "1")
	expect(t, get(middleware.ByRoutes(n, n.Policies), "/search/", "X-API-Key", "alice"), 200, "0")
	expect(t, get(m, "/"), 200, "1")
	expect(t, get(middleware.ByKey(n, "api", nil), "/"), 200, "0")
}

func TestOwnDenial(t *testing.T) {
	m := middleware.ByChecks(nodetest.Start(t, policies), func(*http.Request) []api.Request { return []api.Request{{Policy: "api", Cost: 3}} })
	m.IETFHeaders = true
	m.Denied = func(w http.ResponseWriter, _ *http.Request, res api.Result) {
		http.Error(w, res.Reason.String(), http.StatusTeapot)
	}
	w := get(m, "/")
	expect(t, w, http.StatusTeapot, "2")
	if w.Body.String() != "cost_exceeds_limit\n" || w.Header().Get("RateLimit-Policy") == "" {
		t.Errorf("got %v %s", w.Header(), w.Body)
	}
}

func TestARequestThatCannotBeCheckedDoesNotPass(t *testing.T) {
	n := nodetest.Start(t, policies)
	var log strings.Builder
	m := middleware.ByKey(n, "apj", nil)
	m.Logger = slog.New(slog.NewTextHandler(&log, nil))
	expect(t, get(m, "/"), 500, "")
	if !strings.Contains(log.String(), "did you mean") {
		t.Errorf("the log: %s", &log)
	}
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(t, get(middleware.ByKey(n, "api", nil), "/"), 503, "")
}

func TestImportsNoNode(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, heavy := range []string{"memberlist", "internal/core/node", "fsnotify"} {
		if strings.Contains(string(deps), heavy) {
			t.Errorf("the middleware imports %s", heavy)
		}
	}
}

func TestByKeyHeedsExemptionsAndPreflights(t *testing.T) {
	n := nodetest.Start(t, policies+"exempt: [{match: /healthz}]")
	m := middleware.ByKey(n, "api", func(r *http.Request) string { return r.Header.Get("User") })
	m.Policies = n.Policies
	expect(t, get(m, "/healthz"), 200, "")
	expect(t, send(m, http.MethodOptions, "/", "Origin", "https://app.example", "Access-Control-Request-Method", "GET"), 200, "599")
	expect(t, get(m, "/"), 200, "1")
}

func TestADenialKeepsTheOriginThatWasAllowed(t *testing.T) {
	limited := middleware.ByChecks(nodetest.Start(t, policies), func(*http.Request) []api.Request { return []api.Request{{Policy: "api", Cost: 3}} }).Handler(nil)
	r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	r.Header.Set("Origin", "https://app.example")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	if limited.ServeHTTP(w, r); w.Header().Get("Access-Control-Allow-Origin") != "*" || !strings.Contains(w.Header().Get("Access-Control-Expose-Headers"), "Retry-After") {
		t.Errorf("got %v", w.Header())
	}
}
