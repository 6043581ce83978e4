package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/front/access"
)

func TestOperatorPaths(t *testing.T) {
	f := start(t)
	for range 4 {
		f.call("POST /v1/check", alice)
	}
	for _, c := range []struct {
		route, body string
		status      int
		want        string
	}{
		{"GET /v1/cluster", "", 200, `"policy":"api","allowed":3,"denied":1`},
		{"GET /v1/top", "", 200, `"key":"alice","count":1`},
		{"GET /v1/top?count=501", "", 400, "give 1 to 500"},
		{"POST /v1/override", with(`"action":"deny","for":"1d"`), 200, `"until"`},
		{"GET /v1/overrides", "", 200, `"action":"deny"`},
		{"POST /v1/inspect", with(`"admissions":1`), 200, `"state":"blocked"`},
		{"POST /v1/inspect", with(`"admissions":101`), 400, "give 0 to 100"},
		{"POST /v1/inspect", `{"key":""}`, 400, "key: "},
		{"POST /v1/override", with(`"action":"deny"`), 400, "for: is missing"},
		{"POST /v1/override", with(`"action":"deny","for":"0s"`), 400, "for: "},
		{"POST /v1/override", with(`"action":"block","for":"1h"`), 400, "deny, allow or lift"},
		{"POST /v1/override", with(`"action":"lift","for":"1h"`), 400, "remove it"},
		{"POST /v1/override", with(`"action":"lift"`), 200, `"action":"lift"`},
		{"GET /v1/overrides", "", 200, `"overrides":[]`},
		{"GET /v1/top?span=24h", "", 200, `"key":"alice","count":1`},
		{"GET /v1/history?span=1h", "", 200, `"step_seconds":30`},
		{"GET /v1/history?span=2h", "", 400, "give 5m, 1h or 24h"},
		{"GET /v1/events", "", 200, `"kind":"join"`},
		{"GET /v1/actions", "", 200, `"text":"override lifted","policy":"api","key":"alice"`},
		{"GET /v1/policies", "", 200, `"name":"api"`},
		{"GET /v1/access", "", 200, `"admin":true`},
		{"POST /v1/inspect", `{"key":"Alice ","loose":true,"server":"h:1"}`, 200, `"unblock":"weir reset --server=h:1 `},
		{"GET /v1/heap", "", 200, "\x1f\x8b"}, // a profile is gzipped
		{"GET /metrics", "", 200, "weir_untrusted_forwarded_for_total 0"},
		{"GET /", "", 200, "<title>Weir</title>"},
	} {
		if r := f.call(c.route, c.body); r.status != c.status || !strings.Contains(r.text, c.want) {
			t.Errorf("%s %s: %d %.300s", c.route, c.body, r.status, r.text)
		}
	}
}

func TestOnlyTheAdminTokenShowsKeys(t *testing.T) {
	f := serve(t, newServer(t, Config{Guard: access.New(access.Config{APIToken: "user", AdminToken: "root"})}))
	for range 4 {
		f.call("POST /v1/check", alice, "Authorization", "Bearer user")
	}
	for _, route := range []string{"GET /v1/top", "GET /v1/actions", "GET /v1/heap", "POST /v1/inspect", "GET /v1/overrides", "POST /v1/override"} {
		if r := f.call(route, alice, "Authorization", "Bearer user"); r.status != http.StatusForbidden {
			t.Errorf("%s: status %d", route, r.status)
		}
	}
	for _, route := range []string{"GET /v1/cluster", "GET /v1/history", "GET /v1/events", "GET /v1/policies", "GET /metrics"} {
		if r := f.call(route, "", "Authorization", "Bearer user"); r.status != http.StatusOK || strings.Contains(r.text, "alice") {
			t.Errorf("%s: %d %s", route, r.status, r.text)
		}
	}
}
