package gatewaytest

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/httpapi"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/testkit"
)

const policies = `
policies:
  api:
    limits: [{algorithm: sliding_log, limit: 20, per: 1h}]
    tiers: {pro: {default: {limit: 1000}}}
  login:
    limits: [{algorithm: sliding_log, limit: 2, per: 1h}]
routes:
  - {match: /api/, checks: [{policy: api, key: "header:X-API-Key", tier: "id-header:X-Tier"}]}
  - {match: POST /login, checks: [{policy: login, key: ip}]}
  - {match: /huge, checks: [{policy: login, key: ip, cost: 3}]}
  - {match: shop.example/cart, checks: [{policy: api, key: "query:user"}]}
`

// site is an application behind a proxy that asks three nodes.
type site struct {
	front   string
	nodes   []*node.Node
	servers []*httpapi.Server
	crashes atomic.Int32
}

func TestGateways(t *testing.T) {
	t.Parallel()
	for _, p := range proxies {
		t.Run(p.name, func(t *testing.T) {
			testkit.Tool(t, p.name)
			t.Parallel()
			s := startSite(t, p)
			t.Run("admits exactly the limit", s.admitsTheLimit)
			t.Run("passes what no route limits", s.passesTheRest)
			t.Run("describes the request", s.describesTheRequest)
			t.Run("lets nothing forged escape", s.ignoresForgeries)
			t.Run("lets no odd request pass for an outage", s.survivesOddRequests)
			t.Run("tells the application's failure from Weir's", s.appFails)
			t.Run("survives a node", s.survivesANode)
			t.Run("passes on a 503", s.passesOnUnavailable)
			t.Run("fails open", s.failsOpen)
		})
	}
}

func TestFailingClosed(t *testing.T) {
	t.Parallel()
	for _, p := range proxies {
		t.Run(p.name, func(t *testing.T) {
			testkit.Tool(t, p.name)
			p.edit = p.closed
			s := startSite(t, p)
			s.stopServers(t)
			if r := s.send("GET /about", ""); r.status < http.StatusInternalServerError {
				t.Errorf("with no node: %+v", r)
			}
		})
	}
}

func (s *site) stopServers(t *testing.T) {
	for _, server := range s.servers {
		server.Shutdown(t.Context())
	}
}

// ServeHTTP is the application.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if origin := r.Header.Get("Origin"); origin != "" {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		w.Header().Set("Access-Control-Allow-Headers", "X-API-Key")
	}
	switch r.URL.Path {
	case "/forbidden":
		w.WriteHeader(http.StatusForbidden)
	case "/whoami":
		if w.Header().Set("X-User", r.Header.Get("Cookie")); r.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	case "/api/crash":
		s.crashes.Add(1)
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintf(w, "app: %s %s %s%s%s", r.Method, r.RequestURI, r.Header.Get("X-Tier"), r.Header.Get("X-User"), body)
}

func startSite(t *testing.T, p proxy) *site {
	s := &site{nodes: nodetest.Cluster(t, 3, policies, nil)}
	app := httptest.NewServer(s)
	t.Cleanup(app.Close)
	var addresses []string
	for _, n := range s.nodes {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		server := httpapi.New(httpapi.Config{
			Node: n, Guard: access.New(access.Config{APIToken: "token"}), Loopback: true, IETFHeaders: true, Logger: slog.New(slog.DiscardHandler),
		})
		go server.Serve(l) //nolint:errcheck // The requests would fail.
		t.Cleanup(func() { server.Shutdown(t.Context()) })
		s.servers, addresses = append(s.servers, server), append(addresses, l.Addr().String())
	}
	s.front = p.start(t, app.Listener.Addr().String(), addresses)
	await(t, "the proxy asks Weir", func() bool { return s.send("GET /huge", "").status == http.StatusTooManyRequests })
	return s
}

type reply struct {
	status int // 0 if there was none
	header http.Header
	body   string
}

const chunked = "Transfer-Encoding: chunked"

// send writes a request by hand, so that no client tidies it. It comes from
// 127.0.0.1, as the proxy does, and so is trusted if the proxy lets it be.
func (s *site) send(line, body string, headers ...string) reply {
	conn, err := net.Dial("tcp", s.front)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	if headers = append(headers, "Host: shop.example"); !slices.Contains(headers, chunked) {
		headers = append(headers, "Content-Length: "+strconv.Itoa(len(body)))
	}
	fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n%s", line, strings.Join(headers, "\r\n"), body)
	answers := bufio.NewReader(conn)
	res, err := http.ReadResponse(answers, nil)
	if err == nil && res.StatusCode == http.StatusContinue {
		res, err = http.ReadResponse(answers, nil)
	}
	if err != nil {
		return reply{body: err.Error()}
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body)
	return reply{res.StatusCode, res.Header, string(text)}
}

// number returns a header that is there once, or else -1.
func (r reply) number(name string) int {
	n, err := strconv.Atoi(strings.Join(r.header.Values(name), ","))
	if err != nil {
		return -1
	}
	return n
}

func (s *site) admitsTheLimit(t *testing.T) {
	replies := make([]reply, 60)
	var callers sync.WaitGroup
	for caller := range slices.Chunk(replies, 10) {
		callers.Go(func() {
			for i := range caller {
				caller[i] = s.send("POST /api/x?q=1", "hello", "X-API-Key: alice", "X-Tier: pro", "Authorization: Bearer visitor", "Origin: https://other.example")
			}
		})
	}
	callers.Wait()
	var remaining []int
	for _, r := range replies {
		if r.number("X-RateLimit-Limit") != 20 || int64(r.number("X-RateLimit-Reset")) < time.Now().Unix() ||
			r.header.Get("RateLimit") == "" || r.header.Get("RateLimit-Policy") != `"default";q=20;w=3600` {
			t.Fatalf("wrong limit headers: %+v", r)
		}
		switch wait := r.number("Retry-After"); {
		case r.status == http.StatusOK && r.body == "app: POST /api/x?q=1 hello" && r.header["Retry-After"] == nil:
			remaining = append(remaining, r.number("X-RateLimit-Remaining"))
		case r.status != http.StatusTooManyRequests || wait < 3000 || wait > 3600 || r.number("X-RateLimit-Remaining") != 0 || !strings.Contains(r.body, "20 per hour"):
			t.Fatalf("neither a pass nor a denial: %+v", r)
		}
	}
	if slices.Sort(remaining); len(remaining) != 20 || len(slices.Compact(slices.Clone(remaining))) != 20 {
		t.Errorf("want 20 admitted, with 0 to 19 remaining; got %v", remaining)
	}
}

func (s *site) passesTheRest(t *testing.T) {
	if r := s.send("GET /about", "", "X-RateLimit-Limit: 7"); r.status != http.StatusOK || r.header["X-Ratelimit-Limit"] != nil || r.header["Ratelimit"] != nil {
		t.Errorf("without a route: %+v", r)
	}
	if r := s.send("GET /forbidden", ""); r.status != http.StatusForbidden || !strings.HasPrefix(r.body, "app:") {
		t.Errorf("the application's own 403: %+v", r)
	}
	if r := s.send("GET /huge", ""); r.status != http.StatusTooManyRequests || r.header["Retry-After"] != nil {
		t.Errorf("a cost that can never pass: %+v", r)
	}
}

func (s *site) describesTheRequest(t *testing.T) {
	s.send("GET /cart?user=bob", "")
	res, err := s.nodes[0].Check(t.Context(), api.Request{Policy: "api", Key: "bob", Peek: true})
	if err != nil || res.Remaining != 19 {
		t.Errorf("host and query did not arrive: %+v, %v", res, err)
	}
}

func (s *site) ignoresForgeries(t *testing.T) {
	for i := range 2 {
		if r := s.send("POST /login", "", fmt.Sprintf("X-Forwarded-For: 192.0.2.%d", i)); r.status != http.StatusOK {
			t.Fatalf("within the limit: %+v", r)
		}
	}
	for _, path := range []string{"/login", "//login", "/%6Cogin", "/a/../login", "/login/", "/LOGIN", "/login;a", "http://shop.example/login"} {
		if r := s.send("POST "+path, ""); r.status != http.StatusTooManyRequests {
			t.Errorf("%s: %+v", path, r)
		}
	}
	for _, header := range []string{
		"X-Forwarded-For: 192.0.2.9", "X-Forwarded-Uri: /about", "X-Forwarded-Method: GET", "X-Original-URL: http://a/about", "X-Original-Method: GET",
		"Connection: X-Forwarded-Uri, X-Forwarded-For, X-Forwarded-Method", "Connection: Upgrade\r\nUpgrade: websocket",
	} {
		if r := s.send("POST /login", "", header); r.status != http.StatusTooManyRequests {
			t.Errorf("%s: %+v", header, r)
		}
	}
	// Nor may a request that Weir cannot read pass for an outage.
	for _, size := range []int{7 << 10, 200 << 10} {
		for _, r := range []reply{s.send("POST /login?"+strings.Repeat("\xff", size), ""), s.send("POST /login", "", "Cookie: "+strings.Repeat("c", size))} {
			if r.status == http.StatusOK {
				t.Errorf("a request of %d bytes passed", size)
			}
		}
	}
}

// Each of these is refused or limited. It must not take the path of failing open,
// nor get a node marked as down, which would open that path to the next visitor.
func (s *site) survivesOddRequests(t *testing.T) {
	const body = "1\r\na\r\n0\r\n\r\n"
	type request struct{ line, body, headers string }
	requests := []request{
		{"POST /login", body, chunked + "|Trailer: a b"},
		{"POST /login", body, chunked + "|Trailer: dial tcp a"},
		{"POST /login", body, chunked + "|Trailer: X-Sum, \x80"},
		{"POST /login", "1\r\na\r\n0\r\nX-Sum: 1\r\n\r\n", chunked + "|Trailer: X-Sum|TE: trailers"},
		{"POST /login", "no chunk\r\n", chunked},
		{"POST /login", "a", "Expect: 100-continue"},
		{"POST /login", "", "Expect: more"},
		{"POST /login", "", "Connection: Upgrade|Upgrade: \x80"},
		{"POST /login", "", "Connection: Upgrade, HTTP2-Settings|Upgrade: h2c|HTTP2-Settings: AA"},
		{"POST /login", "", "Connection: close|TE: gzip"},
		{"POST /login", "", "X-Odd: a\x01b\x7f"},
		{"POST /login", "", "X Odd: a"},
		{"POST /login", "", "X-Odd : a"},
		{"POST /login", "", "X-Odd: a| b"},
		{"POST /login", "", "Origin: " + strings.Repeat("o", 7000)},
		{"POST /login", "", strings.Repeat("A: b|", 900) + "A: b"},
		{"POST /login?" + strings.Repeat("q", 8000), "", "X-Odd: a"},
		{"POST /login;" + strings.Repeat("\xff", 19_000), "", "X-Odd: a"},
		{"POST /login?%zz;\x80{uri}", "", "Accept-Encoding: gzip|Range: bytes=0-0"},
		{"POST /login?\x7f", "", "X-Odd: a"},
		{"POST http://shop.example:1:2/login", "", "X-Odd: a"},
	}
	// The question is a little larger than the request, which may only just fit.
	for i := range 20 {
		requests = append(requests, request{"POST /login", "", strings.Repeat("A: b|", 85+i) + "A: b"},
			request{"POST /login?" + strings.Repeat("q", 7000), "", "Cookie: " + strings.Repeat("c", 500+100*i)})
	}
	for _, odd := range requests {
		for range len(s.nodes) {
			if r := s.send(odd.line, odd.body, strings.Split(odd.headers, "|")...); r.status == http.StatusOK {
				t.Errorf("%.80q passed: %+v", odd, r)
			}
		}
		if r := s.send("POST /login", ""); r.status != http.StatusTooManyRequests {
			t.Fatalf("after %.80q: %+v", odd, r)
		}
	}
}

func (s *site) appFails(t *testing.T) {
	for range 3 {
		if r := s.send("POST /api/crash", "hello", "X-API-Key: carol"); r.status != http.StatusBadGateway {
			t.Errorf("got %+v", r)
		}
	}
	if r := s.send("GET /api/", "", "X-API-Key: carol"); s.crashes.Load() != 3 || r.number("X-RateLimit-Remaining") != 16 {
		t.Errorf("3 requests arrived %d times, and then: %+v", s.crashes.Load(), r)
	}
}

// throughAnOutage has several callers make a request again and again, until the
// proxy has had time to mark nodes as down. Before, at and after that moment a
// request takes different paths, and so do requests that race.
func throughAnOutage(t *testing.T, request func() (r reply, right bool)) {
	end := time.Now().Add(1500 * time.Millisecond)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for more := true; more && !t.Failed(); more = time.Now().Before(end) {
				if r, right := request(); !right {
					t.Errorf("got %+v", r)
				}
				time.Sleep(5 * time.Millisecond) // or closed connections use up the ports
			}
		})
	}
	callers.Wait()
}

func (s *site) survivesANode(t *testing.T) {
	s.servers[0].Shutdown(t.Context())
	throughAnOutage(t, func() (reply, bool) {
		r := s.send("POST /login", "")
		return r, r.status == http.StatusTooManyRequests
	})
}

// A node that is stopped behind a live server answers 503, as for on_failure: deny.
func (s *site) passesOnUnavailable(t *testing.T) {
	for _, n := range s.nodes {
		must(t, n.Shutdown(t.Context()))
	}
	if r := s.send("POST /login", ""); r.status != http.StatusServiceUnavailable {
		t.Errorf("got %+v", r)
	}
}

func (s *site) failsOpen(t *testing.T) {
	s.stopServers(t)
	throughAnOutage(t, func() (reply, bool) {
		r := s.send("POST /login?a=b", "hello", "X-Tier: pro")
		return r, r.status == http.StatusOK && r.body == "app: POST /login?a=b hello" && r.header["X-Ratelimit-Limit"] == nil
	})
}
