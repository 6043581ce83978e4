package route_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

const policies = `
policies:
  p: {limits: [{limit: 5, per: 1s}], tiers: {pro: {default: {limit: 9}}}}
`

func table(t testing.TB, text string) *route.Table {
	t.Helper()
	set, err := policy.Parse([]byte(policies + text))
	if err != nil {
		t.Fatal(err)
	}
	return set.Routes()
}

// request makes a request of "METHOD HOST URI" and "Name: value" lines.
func request(peer, line string, headers ...string) *route.Request {
	words := strings.SplitN(line, " ", 3)
	req := &route.Request{Method: words[0], Host: words[1], URI: words[2], Header: http.Header{}, Peer: route.ParseAddr(peer)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	return req
}

func match(routes *route.Table, req *route.Request) route.Match {
	var m route.Match
	routes.Match(req, &m)
	return m
}

func keys(m route.Match) []string {
	var keys []string
	for _, check := range m.Checks {
		keys = append(keys, check.Key)
	}
	return keys
}

const site = `
routes:
  - {match: GET /search/, checks: [{policy: p, key: ip, cost: 5}]}
  - {match: GET /search/cheap, checks: [{policy: p, key: ip, cost: 2}]}
  - {match: POST /login, checks: [{policy: p, key: const:login}]}
  - {match: "/users/{id}/posts", checks: [{policy: p, key: path:id}]}
  - {match: "/files/{name...}", checks: [{policy: p, key: path:name}]}
  - {match: API.example.com/, checks: [{policy: p, key: const:host}]}
  - {match: /items, checks: []}
  - {match: /items/, checks: []}
  - {match: /free, checks: []}
  - {match: /café, checks: []}
`

func TestTheMostSpecificRouteWins(t *testing.T) {
	routes := table(t, site+"  - {match: /, checks: []}\n  - {match: /getUser, checks: []}")
	for line, want := range map[string]string{
		"GET h /search/x?q=/login":           "GET /search/",
		"HEAD h /search/":                    "GET /search/",
		"GET h /search":                      "GET /search/",
		"GET h //search///x":                 "GET /search/",
		"GET h /%73earch/":                   "GET /search/",
		"GET h /search/cheap":                "GET /search/cheap",
		"PUT h /search/":                     "/",
		"GET h /searching":                   "/",
		"OPTIONS h *":                        "/",
		"GET h /items":                       "/items",
		"GET h /items/":                      "/items/",
		"CONNECT h /files":                   "/files/{name...}",
		"GET h /caf%c3%A9":                   "/café",
		"GET h /getUser":                     "/getUser",
		"GET h /users/Bob/posts":             "/users/{id}/posts",
		"GET api.example.com:1:? /search/":   "api.example.com/",
		"GET api.EXAMPLE.com.:8443 /search/": "api.example.com/",
	} {
		if got := match(routes, request("192.0.2.1", line)).Routes; !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	if got := match(routes, request("192.0.2.1", "GET h /GETUSER")).Routes; !slices.Contains(got, "/getUser") {
		t.Errorf("/GETUSER: got %q", got)
	}
}

func TestNoSpellingEscapes(t *testing.T) {
	routes := table(t, site)
	for want, lines := range map[string][]string{
		"192.0.2.1 5": {
			"GET h /search/", "get h /search/", "GET h //search/", "GET h /%73earch/", "GET h /./search/", "GET h /x/../search/",
			"GET h /../search/", "GET h /x/%2e%2E/search/", "GET h /x%2F..%2Fsearch/", "GET h /search%2fx", "GET h /%2Fsearch/",
			"GET h /search/../free", "GET h /search/..%2Ffree", "GET h /search/%2e%2e/free", "GET h /x/../search/%2e%2e/free",
			"GET h /SEARCH/", "GET h /%53earch/", "GET h /search;a=b/", "GET h /free/..;/search/", `GET h /search\x`, "GET h /search%5Cx",
			"GET h /search/%zz", "GET h /search/%", "GET h /search/\xff", "GET h http://h/search/", "GET h search/", "GET h /search#x",
			"GET h /search/CHEAP", "GET h /search/cheap/", "GET h /search/x/../cheap",
			`GET h /a%5Cb\..\search/`, "GET h /free/..;%2Fsearch/", "GET h /;x%2Fsearch/",
		},
		"login 1": {"POST h /login", "POST h /login/", "POST h /Login//", "POST h /login;jsessionid=1", "POST h /login/.", "POST h /login?",
			"POST h /login.json", "POST h /LOGIN.Anything/", "POST h /login%2Ejson", "POST h /login."},
		"bob 1": {"GET h /users/bob/posts", "GET h /users/%62ob/posts", "GET h /USERS/bob/posts/", "GET h /users//bob/posts", "GET h /users/bob/posts.xml"},
		"a/b 1": {"GET h /users/a%2Fb/posts", "GET h /files/a/b", "GET h /files/a%2fb", "GET h /files//a//b/"},
	} {
		for _, line := range lines {
			m := match(routes, request("192.0.2.1", line))
			if len(m.Checks) != 1 || fmt.Sprint(m.Checks[0].Key, " ", m.Checks[0].Cost) != want {
				t.Errorf("%q: got %+v, want one check of %s", line, m, want)
			}
		}
	}
}

func TestAFormatSuffixIsOneMoreReading(t *testing.T) {
	routes := table(t, site+`  - {match: "/users/{id}", checks: [{policy: p, key: path:id}]}
  - {match: /robots.txt, checks: []}
  - {match: /, checks: [{policy: p, key: const:rest}]}`)
	for line, want := range map[string][]string{
		"POST h /login.json":    {"rest", "login"},
		"GET h /users/42.json":  {"42.json", "42"},
		"GET h /users/john.doe": {"john.doe"},
		"GET h /files/a.txt":    {"a.txt"},
		"GET h /robots.txt":     nil,
		"GET h /free.json":      {"rest"},
		"POST h /login.d/x":     {"rest"},
	} {
		if got := keys(match(routes, request("192.0.2.1", line))); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestConditionsAndPreflights(t *testing.T) {
	routes := table(t, `every_request:
  - {policy: p, key: const:customer, if: "header:K"}
  - {policy: p, key: const:anonymous, unless: "header:K"}
  - {policy: p, key: [const:session, "cookie:s"], if: "query:q"}
  - {policy: p, key: const:all}`)
	preflight := []string{"Origin: https://app.example", "Access-Control-Request-Method: GET"}
	for _, c := range []struct {
		line    string
		headers []string
		want    string
	}{
		{"GET h /", []string{"K: a"}, "customer all"},
		{"GET h /", []string{"K:  "}, "anonymous all"},
		{"GET h /", []string{"K: ", "K: a"}, "customer anonymous all"},
		{"GET h /?q=1", nil, "anonymous [session,192.0.2.1] all"},
		{"OPTIONS h /?q=1", preflight, "all 192.0.2.1"},
		{"OPTIONS h /", append([]string{"K: a", "Cookie: s=1"}, preflight...), "customer all"},
		{"OPTIONS h /", preflight[:1], "anonymous all"},
		{"GET h /", preflight, "anonymous all"},
	} {
		m := match(routes, request("192.0.2.1", c.line, c.headers...))
		last := m.Checks[len(m.Checks)-1]
		if got := strings.Join(keys(m), " "); got != c.want || (last.Key != "all") != (last.Policy == route.PreflightPolicy) {
			t.Errorf("%s %q: got %+v, want %s", c.line, c.headers, m.Checks, c.want)
		}
	}
}

func TestEveryRequestJoinsTheBatch(t *testing.T) {
	routes := table(t, site+"every_request: [{policy: p, key: const:all, tier: pro}]")
	var m route.Match
	routes.Match(request("192.0.2.1", "POST h /login"), &m)
	if !slices.Equal(keys(m), []string{"login", "all"}) || m.Checks[1].Tier != "pro" {
		t.Errorf("with a route: %+v", m)
	}
	routes.Match(request("192.0.2.1", "GET h /login"), &m)
	if !slices.Equal(keys(m), []string{"all"}) || len(m.Routes) != 0 {
		t.Errorf("without one: %+v", m)
	}
}

func TestTierHeader(t *testing.T) {
	routes := table(t, "every_request: [{policy: p, key: ip, tier: id-header:X-Tier}]")
	for _, c := range []struct {
		peer    string
		headers []string
		want    string
	}{
		{"127.0.0.1", []string{"X-Tier: pro"}, "pro"},
		{"127.0.0.1", nil, ""},
		{"127.0.0.1", []string{"X-Tier: gold"}, ""},
		{"127.0.0.1", []string{"X-Tier: pro", "X-Tier: free"}, ""},
		{"192.0.2.1", []string{"X-Tier: pro", "X-Forwarded-For: 127.0.0.1"}, ""},
	} {
		if got := match(routes, request(c.peer, "GET h /", c.headers...)).Checks[0].Tier; got != c.want {
			t.Errorf("%q from %s: got %q, want %q", c.headers, c.peer, got, c.want)
		}
	}
}

// Whatever a Go server routes to a handler, we must match to its route.
func FuzzMatch(f *testing.F) {
	routes := table(f, site+"every_request: [{policy: p, key: [header:K, id-header:K, query:q, ip]}]")
	mux := http.NewServeMux()
	for _, pattern := range []string{"GET /search/", "GET /search/cheap", "/users/{id}/posts", "/files/{name...}"} {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	f.Add("/search/..%2F;x\\y/?q=1&q=%", "secret", "192.0.2.6, [::1]:80")
	f.Add("/users/%2e%2e/posts", strings.Repeat("\x00", 2000), ",,")
	f.Fuzz(func(t *testing.T, uri, header, forwarded string) {
		m := match(routes, request("127.0.0.1", "GET h "+uri, "K: "+header, "X-Forwarded-For: "+forwarded))
		for _, key := range keys(m) {
			if key == "" || len(key) > api.MaxKeyBytes {
				t.Fatalf("key %q", key)
			}
		}
		r, err := http.NewRequest(http.MethodGet, "http://h"+uri, nil)
		if err != nil || !strings.HasPrefix(uri, "/") {
			return
		}
		// Its type tells a handler that serves from one that redirects.
		if h, pattern := mux.Handler(r); pattern != "" && fmt.Sprintf("%T", h) == "http.HandlerFunc" && !slices.Contains(m.Routes, pattern) {
			t.Fatalf("ServeMux serves %q under %q, but the routes are %q", uri, pattern, m.Routes)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, "  - {match: GET /api/v%d/, checks: [{policy: p, key: ip}]}\n", i)
	}
	routes := table(b, site+many.String())
	for name, uri := range map[string]string{
		"plain": "/api/v500/x?q=1", "miss": "/other/x", "capitals": "/api/v500/X", "escaped": "/api/v500/a%20b", "ambiguous": "/api/v500/a%2Fb",
		"worst": "/api/v500" + strings.Repeat(`/a\b%2Fc/d;e/f/../g/%2e%2e/H`, 580) + "#i",
	} {
		b.Run(name, func(b *testing.B) {
			req, m := request("192.0.2.1", "GET example.com "+uri), route.Match{}
			for b.Loop() {
				routes.Match(req, &m)
			}
		})
	}
}
