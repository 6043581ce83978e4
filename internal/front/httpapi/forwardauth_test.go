package httpapi

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/front/access"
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
