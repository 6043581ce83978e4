package test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/middleware"
	"github.com/weir/weir/policy"
)

// Every application has the same paths, each behind its own middleware:
//
//	/routes  the routes of the policy file
//	/key     the policy "two", by X-API-Key, with all the optional headers
//	/checks  the checks that the header X-Checks lists in JSON
//	/once    the same, through a client that gives every check an id
//	/down    a client that reaches no node, and denies
//
// The handler answers "ok", or does what the query says: do=fail raises an error,
// do=stream never ends, and do=settle settles the request's ticket at 200 tokens.
const appPolicies = `
policies:
  two:
    limits:
      - {name: yearly, limit: 2, calendar: year}
      - {name: wide, limit: 100, calendar: year}
  many:
    strict: true
    limits: [{algorithm: sliding_window, limit: 1000000, per: 1000h}]
  slot:
    limits: [{algorithm: concurrency, limit: 1, lease: 5m}]
  brief:
    limits: [{algorithm: concurrency, limit: 1, lease: 3s}]
  model:
    limits: [{unit: tokens, algorithm: sliding_log, limit: 1000, per: 1h}]
exempt:
  - {from: 198.51.100.0/24}
routes:
  - match: /routes
    checks: [{policy: two, key: "header:X-API-Key"}]
`

type app struct{ name, url string }

func environment(t *testing.T, nodes cluster) []string {
	return []string{"NODES=" + strings.Join(nodes.addrs(respPort), ","), "TOKEN=" + apiToken, "DEAD=" + proctest.New(t).RESP}
}

func startApps(t *testing.T, nodes cluster) (apps []app) {
	gunicorn := func(addr, factory string) *exec.Cmd {
		return python.command(t, "-m", "gunicorn", "--bind", addr, "--preload", "--workers=2", "--threads=4", "--keep-alive=300", "--no-control-socket", factory)
	}
	for name, command := range map[string]func(addr string) *exec.Cmd{
		"Express": func(addr string) *exec.Cmd { return node.command(t, "app.js", "express", addr) },
		"Fastify": func(addr string) *exec.Cmd { return node.command(t, "app.js", "fastify", addr) },
		"Flask":   func(addr string) *exec.Cmd { return gunicorn(addr, "apps:flask_app()") },
		"Django":  func(addr string) *exec.Cmd { return gunicorn(addr, "apps:django_app()") },
		"FastAPI": func(addr string) *exec.Cmd {
			host, port, _ := net.SplitHostPort(addr)
			return python.command(t, "-m", "uvicorn", "--host", host, "--port", port, "--no-access-log", "--factory", "apps:fastapi_app")
		},
	} {
		addr := proctest.New(t).HTTP
		cmd := command(addr)
		cmd.Env = append(cmd.Env, environment(t, nodes)...)
		launch(t, cmd)
		apps = append(apps, app{name, "http://" + addr})
	}
	for _, a := range apps {
		nodes[0].Until(a.name, func() bool { return a.get("/checks").status == http.StatusOK })
	}
	return apps
}

var web = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Second}}

// open sends a request. Its path may start with a method, and its headers are "Name: value".
func (a app) open(path string, headers ...string) (*http.Response, error) {
	method := http.MethodGet
	if before, after, ok := strings.Cut(path, " "); ok {
		method, path = before, after
	}
	req := must(http.NewRequest(method, a.url+path, nil))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	return web.Do(req)
}

type response struct {
	status int
	header http.Header
	body   string // or the error
}

func (a app) get(path string, headers ...string) response {
	resp, err := a.open(path, headers...)
	if err != nil {
		return response{body: err.Error()}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // a short body fails its comparison
	return response{resp.StatusCode, resp.Header, string(body)}
}

func (a app) expect(t *testing.T, status int, path string, headers ...string) {
	t.Helper()
	if r := a.get(path, headers...); r.status != status {
		t.Errorf("%s %s %s: got %d %.300s, want %d", a.name, path, headers, r.status, r.body, status)
	}
}

// check returns the X-Checks header for a check of the application's own key.
func (a app) check(policy, key, more string) string {
	return fmt.Sprintf(`X-Checks: [{"policy": %q, "key": %q%s}]`, policy, a.name+key, more)
}

func TestApps(t *testing.T) {
	nodes := newCluster(t, 3, appPolicies, withTokens...).start()
	b := &site{nodes, startApps(t, nodes), connect(t, settings{Addrs: nodes.addrs(grpcPort), Token: adminToken, TimeoutMs: 30_000})}
	t.Run("answer as the Go middleware does", b.testAnswers)
	t.Run("hold and free slots", b.testSlots)
	t.Run("store for express-rate-limit", b.testStore)
	t.Run("stay exact while nodes restart and crash", b.testFaults)
}

type site struct {
	nodes cluster
	apps  []app
	admin *client.Client
}

func (b *site) used(policy, key string) int64 {
	return must(b.admin.Peek(context.Background(), client.Request{Policy: policy, Key: key})).Used
}

func (b *site) goApp(t *testing.T) app {
	set := must(policy.Parse([]byte(appPolicies)))
	policies := func() *policy.Set { return set }
	byKey := middleware.ByKey(b.admin, "two", func(r *http.Request) string { return middleware.Credential(r.Header.Get("X-API-Key")) })
	byKey.Policies, byKey.IETFHeaders, byKey.NamedHeaders = policies, true, true
	down := connect(t, settings{Addrs: []string{proctest.New(t).GRPC}, TimeoutMs: 100, OnFailure: "deny"})
	mux, ok := http.NewServeMux(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	mux.Handle("/routes", middleware.ByRoutes(b.admin, policies).Handler(ok))
	mux.Handle("/key", byKey.Handler(ok))
	mux.Handle("/down", middleware.ByKey(down, "two", nil).Handler(ok))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return app{"Go", server.URL}
}

var (
	limitHeader = regexp.MustCompile(`(?i)ratelimit|retry-after|access-control`)
	// waits matches the figures that change from one request to the next.
	waits = regexp.MustCompile(`(?i)(;t=|retry-after: |reset-\w+: |again in )[\w.]+`)
)

// transcript makes the same requests of any application, with keys of its own.
func (a app) transcript(number int) (lines []string) {
	const origin, preflight = "Origin: https://app.test", "Access-Control-Request-Method: GET"
	key, from := "X-API-Key: clé-"+a.name, fmt.Sprintf("X-Forwarded-For: 2001:db8:%d::", number)
	for _, request := range [][]string{
		{"/routes", key + "r"}, {"/routes?x=1", key + "r"}, {"/routes", key + "r"},
		{"/key", key}, {"/key", key}, {"/key", key}, {"/key", key, origin},
		// One IPv6 network is one client. The address on the left is the visitor's own word.
		{"/key", from + "1"}, {"/key", from + "2"}, {"/key", "X-Forwarded-For: 198.51.100.1", from + "3"},
		{"/key", key, "X-Forwarded-For: 198.51.100.1"},
		{"OPTIONS /key", origin, preflight, from + "1"},
		{"/down"},
	} {
		r := a.get(request[0], request[1:]...)
		var shown []string
		for name, values := range r.header {
			if limitHeader.MatchString(name) || r.status != http.StatusOK && (name == "Content-Type" || name == "Cache-Control") {
				shown = append(shown, name+": "+strings.Join(values, ", "))
			}
		}
		if r.status != http.StatusOK {
			shown = append(shown, r.body)
		} else if strings.HasPrefix(request[0], "OPTIONS") { // whose allowance refills in a moment
			shown = []string{r.header.Get("X-RateLimit-Limit")}
		}
		slices.Sort(shown)
		lines = append(lines, waits.ReplaceAllString(fmt.Sprint(request[0], " ", r.status, " ", shown), "$1…"))
	}
	return lines
}

func (b *site) testAnswers(t *testing.T) {
	want := b.goApp(t).transcript(0)
	if denials := strings.Count(fmt.Sprint(want), " 429 ["); denials != 4 {
		t.Fatalf("the Go middleware denied %d: %q", denials, want)
	}
	for i, a := range b.apps {
		for j, got := range a.transcript(i + 1) {
			if got != want[j] {
				t.Errorf("%s, request %d:\ngot  %s\nwant %s", a.name, j+1, got, want[j])
			}
		}
		// A mistake is an error, and never lets a request pass.
		a.expect(t, http.StatusInternalServerError, "/checks", a.check("nope", "", ""))
	}
}

func (b *site) testSlots(t *testing.T) {
	var streams []*http.Response
	for _, a := range b.apps {
		slot := a.check("slot", "", "")
		awaitFree := func(after string) {
			b.nodes[0].Until(a.name+"'s slot after "+after, func() bool { return b.used("slot", a.name) == 0 })
		}
		a.expect(t, http.StatusOK, "/checks", slot)
		awaitFree("a response")
		a.expect(t, http.StatusInternalServerError, "/checks?do=fail", slot)
		awaitFree("an error")
		stream := must(a.open("/checks?do=stream", slot)) //nolint:bodyclose // Below.
		must(bufio.NewReader(stream.Body).ReadString('\n'))
		a.expect(t, http.StatusTooManyRequests, "/checks", slot)
		stream.Body.Close()
		awaitFree("the visitor has gone")

		a.expect(t, http.StatusOK, "/checks?do=settle", a.check("model", "", `, "costs": {"tokens": 900}, "reserve": true`))
		if used := b.used("model", a.name); used != 200 {
			t.Errorf("%s settled at %d tokens", a.name, used)
		}
		streams = append(streams, must(a.open("/checks?do=stream", a.check("brief", "", "")))) //nolint:bodyclose // Below.
	}
	time.Sleep(4 * time.Second) // longer than the lease
	for i, a := range b.apps {
		a.expect(t, http.StatusTooManyRequests, "/checks", a.check("brief", "", ""))
		streams[i].Body.Close()
	}
}

func (b *site) testStore(t *testing.T) {
	a := b.apps[slices.IndexFunc(b.apps, func(a app) bool { return a.name == "Express" })]
	// The application has a limit of 3, and skips failed requests.
	a.expect(t, http.StatusOK, "/store")
	a.expect(t, http.StatusInternalServerError, "/store?do=fail")
	time.Sleep(time.Second) // the hit is taken back after its response
	a.expect(t, http.StatusOK, "/store")
	a.expect(t, http.StatusOK, "/store")
	a.expect(t, http.StatusTooManyRequests, "/store")
}

// visitors is how many call each path of each application at once.
const visitors = 2

// A lane is a path of an application, with a key of its own.
type lane struct {
	app
	path     string
	admitted atomic.Int64
}

// under sends requests down every lane while faults happen. All must pass.
func (b *site) under(t *testing.T, lanes []*lane, fault func(*proctest.Process)) {
	var calling sync.WaitGroup
	var done atomic.Bool
	defer calling.Wait()
	defer done.Store(true)
	for _, l := range lanes {
		for range visitors {
			calling.Go(func() {
				for !done.Load() && !t.Failed() {
					l.expect(t, http.StatusOK, l.path, l.check("many", l.path, ""))
					l.admitted.Add(1)
				}
			})
		}
	}
	for _, p := range b.nodes {
		fault(p)
		p.Start()
		proctest.WaitSettled(len(b.nodes), b.nodes...)
	}
}

func (b *site) testFaults(t *testing.T) {
	var lanes []*lane
	for _, a := range b.apps {
		lanes = append(lanes, &lane{app: a, path: "/checks"}, &lane{app: a, path: "/once"})
	}
	excess := func(l *lane) int64 { return b.used("many", l.name+l.path) - l.admitted.Load() }

	b.under(t, lanes, (*proctest.Process).Terminate)
	for _, l := range lanes {
		if n := excess(l); n != 0 || l.admitted.Load() == 0 {
			t.Errorf("%s%s: after a rolling restart, the count of %d requests is off by %d", l.name, l.path, l.admitted.Load(), n)
		}
	}
	b.under(t, lanes, (*proctest.Process).Kill)
	for _, l := range lanes {
		// Without an id, a check in flight at a crash may count twice.
		most := int64(visitors * len(b.nodes))
		if l.path == "/once" {
			most = 0
		}
		n := excess(l)
		if t.Logf("%s%s: %d requests, %d counted twice", l.name, l.path, l.admitted.Load(), n); n < 0 || n > most {
			t.Errorf("%s%s: after the crashes, the count is off by %d", l.name, l.path, n)
		}
		b.expectExactlyTheRest(t, l)
	}
}

// expectExactlyTheRest leaves a lane's key a little, and asks for more at once.
func (b *site) expectExactlyTheRest(t *testing.T, l *lane) {
	const rest = 10
	key := client.Request{Policy: "many", Key: l.name + l.path}
	key.Cost = must(b.admin.Peek(t.Context(), key)).Remaining - rest
	must(b.admin.Charge(t.Context(), key))
	statuses := make([]int, 2*rest)
	var calling sync.WaitGroup
	for i := range statuses {
		calling.Go(func() { statuses[i] = l.get(l.path, l.check("many", l.path, "")).status })
	}
	calling.Wait()
	if slices.Sort(statuses); statuses[0] != http.StatusOK || slices.Index(statuses, http.StatusTooManyRequests) != rest || statuses[2*rest-1] != http.StatusTooManyRequests {
		t.Errorf("%s%s: with %d left, got %v", l.name, l.path, rest, statuses)
	}
}

func TestEachPackagesOwnTests(t *testing.T) {
	nodes := newCluster(t, 3, appPolicies, withTokens...).start()
	for name, command := range map[string]func(*testing.T) *exec.Cmd{
		"node":   func(t *testing.T) *exec.Cmd { return node.command(t, "--test", "client.test.js") },
		"python": func(t *testing.T) *exec.Cmd { return python.command(t, "-m", "pytest", "-q", "-W", "error") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := command(t)
			cmd.Env = append(cmd.Env, environment(t, nodes)...)
			output(t, cmd)
		})
	}
}
