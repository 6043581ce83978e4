package httpapi

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/front/access"
)

// statuses tries one path of each class: Unguarded, Open, API twice, and Admin.
func (f *fixture) statuses(headers ...string) string {
	f.t.Helper()
	return fmt.Sprint(
		f.call("GET /readyz", "", headers...).status,
		f.call("GET /openapi.yaml", "", headers...).status,
		f.call("GET /v1/status", "", headers...).status,
		f.call("POST /v1/peek", alice, headers...).status,
		f.call("POST /v1/reset", alice, headers...).status,
	)
}

func TestTokens(t *testing.T) {
	f := serve(t, newServer(t, Config{Guard: access.New(access.Config{APIToken: "user", AdminToken: "root", Loopback: true})}))
	for authorization, want := range map[string]string{
		"":             "200 200 401 401 401",
		"Bearer wrong": "200 200 401 401 401",
		"Bearer user":  "200 200 200 200 403",
		"Bearer root":  "200 200 200 200 200",
	} {
		if got := f.statuses("Authorization", authorization); got != want {
			t.Errorf("%q: got %s, want %s", authorization, got, want)
		}
	}
	if r := f.call("POST /v1/check", alice); r.header.Get("WWW-Authenticate") != "Bearer" {
		t.Errorf("no challenge: %v", r.header)
	}
	if got := f.statuses("Authorization", "Bearer root", "Host", "proxy.example"); got != "200 200 200 200 200" {
		t.Errorf("through a reverse proxy: %s", got)
	}
}

func TestAnotherSitesPageCannotCallALoopbackNode(t *testing.T) {
	f := start(t)
	// A browser hides the answer to a cross-origin GET, which changes nothing.
	const open, crossOrigin, rebound = "200 200 200 200 200", "200 200 200 403 403", "200 403 403 403 403"
	for _, test := range []struct {
		headers []string
		want    string
	}{
		{nil, open},
		{[]string{"Host", "localhost:7070"}, open},
		{[]string{"Host", "[::1]:7070"}, open},
		{[]string{"Origin", "http://" + f.addr, "Sec-Fetch-Site", "same-origin"}, open},
		{[]string{"Origin", "https://page.example", "Sec-Fetch-Site", "cross-site"}, crossOrigin},
		{[]string{"Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site"}, crossOrigin},
		{[]string{"Origin", "null"}, crossOrigin},
		{[]string{"Host", "page.example:7070", "Origin", "http://page.example:7070"}, rebound},
		{[]string{"Host", "localhost.page.example"}, rebound},
		{[]string{"Host", "127.0.0.1.page.example", "Authorization", "Bearer guess"}, rebound},
	} {
		if got := f.statuses(test.headers...); got != test.want {
			t.Errorf("%q: got %s, want %s", test.headers, got, test.want)
		}
	}
}
