package httpapi

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/policy"
)

func TestForwardAuthAdmitsVisitorsButNoBrowser(t *testing.T) {
	f := serve(t, newServer(t, Config{Guard: access.New(access.Config{APIToken: "user"})}))
	set, err := policy.Parse([]byte(testPolicies + "every_request: [{policy: api, key: ip}]"))
	if err != nil {
		t.Fatal(err)
	}
	f.node.SetPolicies(set)
	rebound := strings.Replace(f.addr, "127.0.0.1", "evil.example", 1)
	forwarded := func(headers ...string) []string {
		return append(headers, "X-Forwarded-Method", "GET", "X-Forwarded-Uri", "/")
	}
	for _, c := range []struct {
		route     string
		headers   []string
		status    int
		remaining string
	}{
		{"GET /v1/auth", []string{"Origin", "https://evil.example"}, 400, ""},
		{"OPTIONS /v1/auth", []string{"Origin", "https://evil.example", "Access-Control-Request-Headers", "x-forwarded-method,x-forwarded-uri"}, 400, ""},
		{"GET /v1/auth/envoy/", []string{"Origin", "https://evil.example"}, 400, ""},
		{"GET /v1/auth/ingress-nginx", []string{"Origin", "https://evil.example"}, 400, ""},
		{"GET /v1/auth", forwarded("Host", rebound), 403, ""},
		{"GET /v1/auth", forwarded("Host", rebound, "X-Weir-Token", "user"), 200, "2"},
		{"POST /v1/auth", forwarded("Host", "shop.example", "Origin", "https://other.example", "Sec-Fetch-Site", "cross-site", "Authorization", "Bearer visitor"), 200, "1"},
		{"GET /v1/auth/nginx", forwarded(), 200, "0"},
		{"GET /v1/auth", forwarded(), 429, "0"},
		{"GET /v1/auth/nginx", forwarded(), 403, "0"},
	} {
		r := f.call(c.route, "", c.headers...)
		if r.status != c.status || r.header.Get("X-RateLimit-Remaining") != c.remaining || r.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s %q: %d %v %s", c.route, c.headers, r.status, r.header, r.text)
		}
	}
}

const authPolicies = `
policies:
  user: {limits: [{limit: 3, per: 1h}]}
  site: {limits: [{limit: 10, per: 1h}]}
routes:
  - match: GET /search/
    checks: [{policy: user, key: "header:Authorization"}, {policy: site, key: "const:all"}]
  - {match: POST shop.example/cart, checks: [{policy: user, key: "query:user"}]}
trusted_proxies: [10.0.0.0/8]
`

func startAuth(t *testing.T, token string) (*Server, *strings.Builder) {
	log := &strings.Builder{}
	return New(Config{Node: nodetest.Start(t, authPolicies), Guard: access.New(access.Config{APIToken: token}), Logger: slog.New(slog.NewTextHandler(log, nil))}), log
}

// ask puts a question about GET /search/, with headers set by name and value.
func ask(s *Server, target, peer string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, target, nil)
	r.RemoteAddr, r.Host = peer+":4711", "shop.example"
	r.Header.Set("X-Forwarded-Method", "GET")
	r.Header.Set("X-Forwarded-Uri", "/search/")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.dispatch(w, r)
	return w
}

func remaining(t *testing.T, s *Server, policy, key string) int64 {
	t.Helper()
	res, err := s.node.Check(t.Context(), api.Request{Policy: policy, Key: key, Peek: true})
	if err != nil {
		t.Fatal(err)
	}
	return res.Remaining
}

func TestABlockedUserLeavesTheSharedQuotaAlone(t *testing.T) {
	s, _ := startAuth(t, "")
	for i := range 20 {
		w := ask(s, "/v1/auth?policy=site&cost=0", "10.0.0.1", "Authorization", "Bearer secret")
		if (w.Code == http.StatusOK) != (i < 3) || w.Header().Get("X-RateLimit-Limit") != "3" {
			t.Fatalf("request %d: %+v", i, w)
		}
		if i >= 3 && (w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), "3 per hour")) {
			t.Fatalf("denial %d: %+v", i, w)
		}
	}
	if site, digest, raw := remaining(t, s, "site", "all"), remaining(t, s, "user", route.Digest("Bearer secret")), remaining(t, s, "user", "Bearer secret"); site != 7 || digest != 0 || raw != 3 {
		t.Errorf("left: %d for the site, %d under the digest, %d under the credential", site, digest, raw)
	}
	w := ask(s, "/v1/auth/nginx", "10.0.0.1", "Authorization", "Bearer secret")
	if h := w.Header(); w.Code != http.StatusForbidden || h.Get("X-Weir-Status") != "429" || h.Get("Retry-After") == "" || !strings.Contains(h.Get("X-Weir-Message"), "3 per hour") {
		t.Errorf("for nginx: %+v", w)
	}
}

func TestNoRouteMeans200(t *testing.T) {
	s, _ := startAuth(t, "")
	if w := ask(s, "/v1/auth?policy=site&cost=0", "10.0.0.1", "X-Forwarded-Uri", "/about"); w.Code != http.StatusOK || len(w.Header()) != 0 {
		t.Errorf("got %+v", w)
	}
}

func TestWhoMayAsk(t *testing.T) {
	for _, c := range []struct {
		token, peer, name, value string
		want                     int
	}{
		{"t", "10.0.0.1", tokenHeader, "a visitor's", 200},
		{"t", "192.0.2.1", tokenHeader, "t", 200},
		{"t", "192.0.2.1", tokenHeader, "wrong", 401},
		{"t", "192.0.2.1", "Authorization", "Bearer t", 401},
		{"", "192.0.2.1", tokenHeader, "", 401},
		{"", "192.0.2.1", "X-Forwarded-For", "10.0.0.1", 401},
		{"", "10.0.0.1", "X-Forwarded-Method", "", 400},
		{"", "10.0.0.1", "X-Forwarded-Uri", "", 400},
	} {
		s, _ := startAuth(t, c.token)
		w := ask(s, "/v1/auth", c.peer, c.name, c.value)
		if charged := remaining(t, s, "site", "all") < 10; w.Code != c.want || charged != (c.want == 200) {
			t.Errorf("%+v: got %v, charged %t", c, w.Code, charged)
		}
	}
}

func TestForwardedForCountsOnlyFromATrustedProxy(t *testing.T) {
	s, log := startAuth(t, "t")
	for _, peer := range []string{"198.51.100.1", "198.51.100.1", "10.0.0.1"} {
		if w := ask(s, "/v1/auth", peer, tokenHeader, "t", "X-Forwarded-For", "192.0.2.6, 203.0.113.9"); w.Code != http.StatusOK {
			t.Fatal(w)
		}
	}
	for key, want := range map[string]int64{"198.51.100.1": 1, "203.0.113.9": 2, "192.0.2.6": 3} {
		if got := remaining(t, s, "user", key); got != want {
			t.Errorf("%s has %d left, want %d", key, got, want)
		}
	}
	if s.warnings.Untrusted.Count() != 2 || strings.Count(log.String(), "peer=198.51.100.1") != 1 {
		t.Errorf("counted %d, and logged:\n%s", s.warnings.Untrusted.Count(), log)
	}
}

func TestAProxyThatSendsTheWrongHeaderIsWarnedOf(t *testing.T) {
	s, log := startAuth(t, "")
	ask(s, "/v1/auth", "10.0.0.1", "X-Real-IP", "192.0.2.1")
	ask(s, "/v1/auth", "10.0.0.1", "X-Real-IP", "192.0.2.1", "X-Forwarded-For", "192.0.2.1")
	if s.warnings.WrongHeader.Count() != 1 || !strings.Contains(log.String(), "sent=X-Real-Ip configured=X-Forwarded-For") {
		t.Errorf("counted %d, and logged:\n%s", s.warnings.WrongHeader.Count(), log)
	}
}

// Each question is about POST shop.example/cart?user=ann, and carries a visitor's
// headers that describe another request in the ways of the other proxies.
func TestEachProxyIsReadInItsOwnWayOnly(t *testing.T) {
	ingress := func(url string) []string { return []string{"X-Original-Method", "POST", "X-Original-URL", url} }
	forged := []string{"X-Original-Method", "GET", "X-Original-URL", "http://other/", "X-Forwarded-For", "192.0.2.1"}
	for _, c := range []struct {
		target  string
		headers []string
		denial  int
	}{
		{"/v1/auth", append(forged, "X-Forwarded-Method", "POST", "X-Forwarded-Uri", "/cart?user=ann", "X-Forwarded-Host", "shop.example"), 429},
		{"/v1/auth/ingress-nginx", ingress("https://shop.example/cart?user=ann"), 403},
		{"/v1/auth/ingress-nginx", ingress("https://shop.example:?/cart?user=ann"), 403},
		{"/v1/auth/ingress-nginx?host=shop.example", ingress("https://other/cart?user=ann"), 403},
		{"/v1/auth/envoy/cart?user=ann", forged, 429},
		{"/v1/auth/envoy//x/../../../../cart?user=ann", forged, 429},
	} {
		s, _ := startAuth(t, "")
		for _, want := range []int{200, 200, 200, c.denial} {
			if w := ask(s, c.target, "10.0.0.1", c.headers...); w.Code != want {
				t.Errorf("%s %q: got %d %s, want %d", c.target, c.headers, w.Code, w.Body, want)
			}
		}
		if got := remaining(t, s, "user", "ann"); got != 0 {
			t.Errorf("%s: ann has %d left", c.target, got)
		}
	}
}

func TestEnvoyGetsNo503ToFailOpenOn(t *testing.T) {
	s, _ := startAuth(t, "")
	if err := s.node.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if w := ask(s, "/v1/auth/envoy/cart", "10.0.0.1", "X-Forwarded-For", "192.0.2.1"); w.Code != http.StatusTooManyRequests {
		t.Errorf("got %+v", w)
	}
}
