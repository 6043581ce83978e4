package gatewaytest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/cli"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/testkit"
	"github.com/weir/weir/middleware"
	"github.com/weir/weir/policy"
)

const edgePolicies = `
policies:
  customers: {limits: [{limit: 3, per: 1h}]}
  anonymous: {limits: [{limit: 2, per: 1h}]}
  site: {limits: [{limit: 1000, per: 1000h}]}
exempt:
  - {from: 10.0.0.0/8}
  - {match: /healthz}
client_ip: {header: CF-Connecting-IP, ipv6_prefix: 56}
routes:
  - match: /api/
    checks:
      - {policy: customers, key: "header:X-API-Key", if: "header:X-API-Key"}
      - {policy: anonymous, key: ip, unless: "header:X-API-Key"}
every_request: [{policy: site, key: "const:all"}]
`

func TestRulesAtTheEdge(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, s *site) {
		t.Run("does what explain says", s.agreesWithExplain)
		t.Run("lets a page on another origin read a denial", s.servesAnotherOrigin)
	}
	t.Run("middleware", func(t *testing.T) {
		s := &site{nodes: nodetest.Cluster(t, 1, edgePolicies, nil)}
		front := httptest.NewServer(middleware.ByRoutes(s.nodes[0], s.nodes[0].Policies).Handler(s))
		defer front.Close()
		s.front = front.Listener.Addr().String()
		run(t, s)
	})
	for _, p := range proxies {
		t.Run(p.name, func(t *testing.T) {
			testkit.Tool(t, p.name)
			s := startSite(t, p)
			for _, header := range []string{"X-Real-IP", "Forwarded"} {
				s.load(t, policies+"exempt: [{from: 10.0.0.0/8}]\nclient_ip: {header: "+header+"}")
				if r := s.send("GET /huge", "", "X-Real-IP: 10.0.0.1", "Forwarded: for=10.0.0.1"); r.status != http.StatusTooManyRequests {
					t.Errorf("a visitor's own %s counted: %+v", header, r)
				}
			}
			s.load(t, edgePolicies)
			run(t, s)
		})
	}
}

func (s *site) load(t *testing.T, file string) {
	set := nodetest.Policies(t, file)
	for _, n := range s.nodes {
		n.SetPolicies(set)
	}
}

type explanation struct {
	Exempt string
	Checks []struct {
		Policy, Key string
		Limits      []policy.Spec
	}
}

func explain(t *testing.T, line string, headers []string) (e explanation) {
	file := filepath.Join(t.TempDir(), "policies.yaml")
	must(t, os.WriteFile(file, []byte(edgePolicies), 0o600))
	args := append([]string{"explain", "--json", "--policies", file}, strings.Fields(line)...)
	for _, header := range headers {
		args = append(args, "-H", header)
	}
	var out strings.Builder
	cli.Run(args, &out, io.Discard)
	must(t, json.Unmarshal([]byte(out.String()), &e))
	return e
}

func (s *site) agreesWithExplain(t *testing.T) {
	const preflight = "|Origin: https://app.example|Access-Control-Request-Method: GET"
	for _, c := range []struct {
		line, headers string
		why           string // the exemption, or the policy and key that bind
		status        int
	}{
		{"GET /api/x", "2001:db8:0:1::1", "anonymous 2001:db8::/56", 200},
		{"GET /api.json", "[2001:DB8:0:ff::2]:80", "anonymous 2001:db8::/56", 200},
		{"GET /api/x", "2001:db8::3|X-Forwarded-For: 10.0.0.1", "anonymous 2001:db8::/56", 429},
		{"GET /healthz/../api/x", "2001:db8::3", "anonymous 2001:db8::/56", 429},
		{"GET /healthz", "2001:db8::3", "/healthz", 200},
		{"OPTIONS /api/x", "2001:db8::3" + preflight, route.PreflightPolicy + " 2001:db8::/56", 200},
		{"GET /api/x", "2001:db8::3|X-API-Key: ann", "customers " + route.Digest("ann"), 200},
		{"GET /api/x", "::ffff:10.1.2.3", "any request from 10.0.0.0/8", 200},
		{"GET /about", "192.0.2.1", "site all", 200},
	} {
		headers := strings.Split("CF-Connecting-IP: "+c.headers, "|")
		e, r := explain(t, c.line, headers), s.send(c.line, "", headers...)
		why, limit, remaining := e.Exempt, int64(-1), int64(-1)
		for _, check := range e.Checks {
			if why != "" && *check.Limits[0].Limit > limit {
				continue
			}
			why, limit, remaining = check.Policy+" "+check.Key, *check.Limits[0].Limit, 599
			if check.Policy != route.PreflightPolicy {
				res, err := s.nodes[0].Check(t.Context(), api.Request{Policy: check.Policy, Key: check.Key, Peek: true})
				must(t, err)
				remaining = res.Remaining
			}
		}
		if why != c.why || r.status != c.status || int64(r.number("X-RateLimit-Limit")) != limit || int64(r.number("X-RateLimit-Remaining")) != remaining {
			t.Errorf("%+v: explain says %q with %d of %d left, and the answer is %+v", c, why, remaining, limit, r)
		}
	}
}

// The page's requests each need a preflight, and there are more of them than an
// anonymous visitor may make.
const page = `<!doctype html><body><script type="module">
const seen = [];
for (let i = 0; i < 4; i++) {
  const r = await fetch("http://%s/api/" + i, {headers: {"X-API-Key": "page"}, credentials: "include"});
  seen.push(r.ok ? r.status : [r.status, r.headers.get("Retry-After") > 0, (await r.text()).includes("3 per hour")].join(" "));
}
document.body.textContent = "Seen: " + seen;
</script>`

func (s *site) servesAnotherOrigin(t *testing.T) {
	chromium := testkit.Tool(t, "chromium", "chromium-browser", "google-chrome")
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, page, s.front) }))
	defer origin.Close()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--user-data-dir=" + t.TempDir(), "--virtual-time-budget=30000", "--dump-dom", origin.URL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	dom, err := exec.CommandContext(t.Context(), chromium, args...).Output()
	if err != nil || !strings.Contains(string(dom), "Seen: 200,200,200,429 true true") {
		t.Errorf("%v: %s", err, dom)
	}
}

func TestNginxWithAnAuthRequestOfItsOwn(t *testing.T) {
	t.Parallel()
	p := proxies[0]
	testkit.Tool(t, p.name)
	p.edit = [2]string{`location @weir_down`, "include with-auth.conf; location @weir_down"}
	s := startSite(t, p)
	s.load(t, strings.Replace(policies, "POST /login", "/account/", 1))
	for _, c := range []struct {
		cookie, body      string
		status, remaining int
	}{
		{"ann", "app: POST /account/x?y annhello", 200, 1},
		{"", "401", 401, 0},
		{"ann", "2 per hour", 429, 0},
	} {
		r := s.send("POST /account/x?y", "hello", "Cookie: "+c.cookie)
		if r.status != c.status || r.number("X-RateLimit-Remaining") != c.remaining || !strings.Contains(r.body, c.body) {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}

// nginx asks here as ingress-nginx has it ask an auth-url.
func TestTheQuestionOfIngressNginx(t *testing.T) {
	t.Parallel()
	p := proxies[0]
	testkit.Tool(t, p.name)
	p.edit = [2]string{`(?s)/v1/auth/nginx;(.*)proxy_set_header X-Forwarded-Method.*\$request_uri;`, `/v1/auth/ingress-nginx?host=$$host;${1}
		proxy_set_header X-Original-Method $$request_method;
		proxy_set_header X-Original-URL $$scheme://$$http_host$$request_uri;`}
	s := startSite(t, p)
	s.describesTheRequest(t)
	s.ignoresForgeries(t)
	// nginx goes by the host in the request line, and not by the Host header.
	s.load(t, strings.Replace(policies, "/huge", "other.example/huge", 1))
	if r := s.send("GET http://other.example/huge", ""); r.status != http.StatusTooManyRequests {
		t.Errorf("got %+v", r)
	}
}
