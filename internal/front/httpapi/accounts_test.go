package httpapi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/nodetest"
)

func TestAccountsOverHTTP(t *testing.T) {
	f := serve(t, newServer(t, Config{}))
	f.node.SetPolicies(nodetest.Policies(t, "policies: {quota: {limits: [{calendar: year, limit: 10}], tiers: {pro: {default: {limit: 99}}}}}"))
	const acme = `{"policy":"quota","key":"acme"`
	for _, c := range []struct {
		route, body, header string
		status              int
		want                string
	}{
		{"POST /v1/check", acme + `,"id":"a"}`, "", 200, `"used":1`},
		{"POST /v1/check", acme + `}`, `"a"`, 200, `"repeated":true`},
		{"POST /v1/check", acme + `,"cost":2}`, "a", 409, "other arguments"},
		{"POST /v1/check", acme + `,"id":""}`, "", 400, "id: is empty"},
		{"POST /v1/check", acme + `}`, strings.Repeat("a", 129), 400, "129 bytes"},
		{"POST /v1/batch", `{"id":"b","checks":[` + acme + `}]}`, "", 200, `"used":2`},
		{"POST /v1/batch", `{"checks":[` + acme + `}]}`, "b", 200, `"repeated":true`},
		{"POST /v1/assign", acme + `,"tier":"por"}`, "", 400, "pro"},
		{"POST /v1/assign", acme + `,"limits":{"monthly":{"limit":5}}}`, "", 400, "limits.monthly"},
		{"POST /v1/assign", acme + `,"tier":"pro"}`, "", 200, `"tier":"pro"`},
		{"POST /v1/assignments", `{"assignments":[` + acme + `},` + acme + `,"tier":"x"}]}`, "", 400, "assignments[1]"},
		{"POST /v1/grant", acme + `}`, "", 400, "amount: is missing"},
		{"POST /v1/grant", acme + `,"amount":1}`, "inv", 200, `"limit":100`},
		{"GET /v1/assignments", "", "", 200, acme + `,"tier":"pro"}` + "\n" + `],"complete":true}`},
		{"GET /v1/usage?policy=quota", "", "", 200, `"tier":"pro","used":2,"limit":100,"window_start":"20`},
		{"GET /v1/usage?policy=quota&window=previous&format=csv", "", "", 200, "window_start,window_end\n"},
		{"GET /v1/usage?policy=quota&previous=1", "", "", 400, "not a known parameter"},
		{"GET /v1/usage?policy=qouta", "", "", 404, "unknown policy"},
	} {
		var headers []string
		if c.header != "" {
			headers = []string{"Idempotency-Key", c.header}
		}
		if r := f.call(c.route, c.body, headers...); r.status != c.status || !strings.Contains(r.text, c.want) {
			t.Errorf("%s %s: got %d %s", c.route, c.body, r.status, r.text)
		}
	}
}

func TestARouteHeedsAnAssignmentAndNoVisitorsID(t *testing.T) {
	f := serve(t, newServer(t, Config{}))
	f.node.SetPolicies(nodetest.Policies(t, `
policies: {quota: {limits: [{calendar: year, limit: 10}], tiers: {pro: {default: {limit: 99}}}}}
every_request: [{policy: quota, key: "const:acme"}]`))
	f.call("POST /v1/assign", `{"policy":"quota","key":"acme","tier":"pro"}`)
	for _, want := range []string{"98", "97"} {
		r := f.call("GET /v1/auth", "", "X-Forwarded-Method", "GET", "X-Forwarded-Uri", "/", "Idempotency-Key", "the same")
		if got := r.header.Get("X-RateLimit-Remaining"); got != want {
			t.Errorf("%s remain, want %s", got, want)
		}
	}
}

func TestAnIncompleteExportSaysSoAndFailsItsReader(t *testing.T) {
	rows := func(yield func(api.Usage, error) bool) {
		_ = yield(api.Usage{Key: "acme"}, nil) && yield(api.Usage{}, fmt.Errorf("%w: why", api.ErrIncomplete))
	}
	for _, format := range []func(http.Header, *bufio.Writer) (func(*api.Usage), func(error)){csvRows, jsonRows[api.Usage]("usage")} {
		server := httptest.NewServer(handler(func(w http.ResponseWriter, _ *http.Request) error { return stream(w, rows, format) }))
		res, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(res.Body)
		if !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(string(text), "acme") || !strings.Contains(string(text), "the export is incomplete: why") {
			t.Errorf("got %s, %v", text, err)
		}
		res.Body.Close()
		server.Close()
	}
}
