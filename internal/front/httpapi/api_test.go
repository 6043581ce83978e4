package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/nodetest"
)

const testPolicies = `
policies:
  api:
    limits:
      - {name: rate, algorithm: sliding_log, limit: 3, per: 1h}
      - {name: quota, limit: 100, per: 3650d}
    tiers: {pro: {rate: {limit: 50}}}
  trial: {limits: [{limit: 1, per: 1d}], shadow: true}
  wide: {limits: [{limit: 1000000000, per: 1s}]}
`

const alice = `{"policy":"api","key":"alice"}`

// with returns alice's request with more fields.
func with(fields string) string { return strings.TrimSuffix(alice, "}") + "," + fields + "}" }

// fixture is a real node behind a real socket. Every answer that it gets is
// checked against openapi.yaml.
type fixture struct {
	*Server
	t      testing.TB
	addr   string
	client *http.Client
}

func newServer(t testing.TB, c Config) *Server {
	c.Node, c.Logger, c.Loopback = nodetest.Start(t, testPolicies), slog.New(slog.DiscardHandler), true
	c.Guard = cmp.Or(c.Guard, access.New(access.Config{Loopback: true}))
	<-c.Node.Ready()
	return New(c)
}

func serve(t testing.TB, s *Server) *fixture {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- s.Serve(l) }()
	t.Cleanup(func() {
		s.Shutdown(t.Context()) // which has ended by now
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return &fixture{s, t, l.Addr().String(), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
}

func start(t *testing.T) *fixture { return serve(t, newServer(t, Config{})) }

type result struct {
	Allowed               bool
	Limit, Remaining      int64
	ResetAfterMS          int64 `json:"reset_after_ms"`
	RetryAfterMS          int64 `json:"retry_after_ms"`
	WouldDeny             bool  `json:"would_deny"`
	Name, Reason, Message string
	Limits                []result
}

type reply struct {
	status int
	header http.Header
	text   string
	result
	Results []result
	Detail  string
}

// call sends a request such as "POST /v1/check", with headers as name and value.
func (f *fixture) call(route, body string, headers ...string) reply {
	f.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequest(method, "http://"+f.addr+path, strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := f.client.Do(req)
	if err != nil {
		f.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	r := reply{status: resp.StatusCode, header: resp.Header, text: string(data)}
	if err == nil && strings.HasSuffix(resp.Header.Get("Content-Type"), "json") {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	checkAgainstSpec(f.t, method, path, r)
	return r
}

// expect posts an operation, and checks its status and what remains.
func (f *fixture) expect(operation, body string, status int, remaining int64) reply {
	f.t.Helper()
	r := f.call("POST /v1/"+operation, body)
	if r.status != status || r.Remaining != remaining || r.header.Get("X-RateLimit-Remaining") != fmt.Sprint(remaining) {
		f.t.Fatalf("%s %s: %d %v %s; want %d with %d remaining", operation, body, r.status, r.header, r.text, status, remaining)
	}
	return r
}

func TestCheck(t *testing.T) {
	f := start(t)
	r := f.expect("check", alice, 200, 2)
	if !r.Allowed || r.Limit != 3 || r.ResetAfterMS != 3_600_000 || len(r.Limits) != 2 || r.Limits[1].Name != "quota" || r.Limits[1].Remaining != 99 {
		t.Errorf("allowed: %s", r.text)
	}
	f.expect("check", with(`"cost":2`), 200, 0)

	r = f.expect("check", alice, 429, 0)
	if r.Allowed || r.Reason != "over_limit" || !strings.Contains(r.Message, "3 per hour") || r.header.Get("Retry-After") != fmt.Sprint((r.RetryAfterMS+999)/1000) {
		t.Errorf("denied: %v %s", r.header, r.text)
	}
	r = f.expect("check", with(`"cost":4`), 429, 0)
	if r.Reason != "cost_exceeds_limit" || r.RetryAfterMS != 0 || r.header.Get("Retry-After") != "" {
		t.Errorf("impossible: %v %s", r.header, r.text)
	}
	f.expect("check", with(`"tier":"pro"`), 200, 46)
	if r = f.expect("check", `{"policy":"own","key":"bob","limits":[{"name":"\"é\\","limit":0,"per":"1s"}]}`, 429, 0); r.Limits[0].Name != `"é\` {
		t.Errorf("a name that needs escaping: %s", r.text)
	}
	f.expect("check", `{"policy":"own","key":"alice","starts_on":15,"limits":[{"calendar":"month","limit":9}]}`, 200, 8)
}

func TestShadowAndBlocked(t *testing.T) {
	f := start(t)
	f.expect("check", `{"policy":"trial","key":"alice"}`, 200, 0)
	if r := f.expect("check", `{"policy":"trial","key":"alice"}`, 200, 0); !r.Allowed || !r.WouldDeny {
		t.Errorf("shadow: %s", r.text)
	}
	if err := f.node.Override(t.Context(), api.Override{Policy: "api", Key: "alice", Until: time.Now().Add(time.Hour)}); err != nil {
		t.Fatal(err)
	}
	if r := f.expect("check", alice, 429, 0); r.Reason != "blocked" {
		t.Errorf("blocked: %s", r.text)
	}
}

func TestACostOfZeroIsAPeek(t *testing.T) {
	f := start(t)
	f.expect("peek", alice, 200, 3)
	f.expect("check", with(`"cost":0`), 200, 3)
	f.expect("charge", with(`"cost":0`), 200, 3)
	f.call("POST /v1/batch", `{"checks":[`+with(`"cost":0`)+`]}`)
	f.expect("check", with(`"cost":null`), 200, 2)

	f.expect("charge", with(`"cost":10`), 200, 0)
	f.expect("check", with(`"cost":0`), 429, 0)
	if r := f.expect("peek", alice, 200, 0); r.Allowed || r.RetryAfterMS == 0 || r.header.Get("Retry-After") != "" {
		t.Errorf("peek: %v %s", r.header, r.text)
	}
}

func TestRefundByTheTimeInTheAnswer(t *testing.T) {
	f := start(t)
	var first struct{ At string } // as JavaScript would keep it
	if err := json.Unmarshal([]byte(f.expect("check", alice, 200, 2).text), &first); err != nil {
		t.Fatal(err)
	}
	f.expect("check", alice, 200, 1)
	f.expect("refund", with(`"cost":1,"at":"2001-01-01T00:00:00Z"`), 200, 1)
	f.expect("refund", with(`"cost":1,"at":"`+first.At+`"`), 200, 2)
	f.expect("refund", with(`"cost":1`), 200, 3)
}

func TestResetOneLimitOrAll(t *testing.T) {
	f := start(t)
	f.expect("check", with(`"cost":3`), 200, 0)
	if r := f.expect("reset", with(`"name":"rate"`), 200, 3); r.Limits[1].Remaining != 97 {
		t.Errorf("one limit: %s", r.text)
	}
	if r := f.expect("reset", alice, 200, 3); r.Limits[1].Remaining != 100 {
		t.Errorf("all limits: %s", r.text)
	}
}

func TestBatch(t *testing.T) {
	f := start(t)
	checks := `"checks":[` + alice + `,{"policy":"api","key":"bob","cost":4}]`
	if r := f.call("POST /v1/batch", `{"atomic":true,`+checks+`}`); r.status != 200 || r.Allowed {
		t.Errorf("atomic: %d %s", r.status, r.text)
	}
	f.expect("peek", alice, 200, 3)
	if r := f.call("POST /v1/batch", `{`+checks+`}`); r.status != 200 || r.Allowed || !r.Results[0].Allowed || r.Results[1].Allowed {
		t.Errorf("plain: %d %s", r.status, r.text)
	}
	f.expect("peek", alice, 200, 2)
	if r := f.call("POST /v1/batch", batchOf(api.MaxBatch)); !r.Allowed || len(r.Results) != api.MaxBatch {
		t.Errorf("full: %d %.200s", r.status, r.text)
	}
}

func TestADeniedBatchSaysWhenToRetry(t *testing.T) {
	f := start(t)
	for _, want := range []string{"", "3600"} {
		if r := f.call("POST /v1/batch", `{"checks":[`+with(`"cost":3`)+`]}`); r.header.Get("Retry-After") != want {
			t.Errorf("got %v, want Retry-After %q", r.header, want)
		}
	}
}

func TestIETFWaitIsUntilThereIsMore(t *testing.T) {
	f := serve(t, newServer(t, Config{IETFHeaders: true}))
	r := f.expect("check", `{"policy":"inline","key":"k","cost":4,"limits":[{"limit":10,"per":"10h"}]}`, 200, 6)
	if got := r.header.Get("RateLimit"); got != `"default";r=6;t=3600` {
		t.Errorf("got %s", got)
	}
}

func batchOf(n int) string {
	const check = `{"policy":"wide","key":"k"}`
	return `{"checks":[` + strings.Repeat(check+",", n-1) + check + `]}`
}

func TestIETFHeadersAreASetting(t *testing.T) {
	if r := start(t).expect("check", alice, 200, 2); r.header.Get("RateLimit") != "" {
		t.Errorf("off: %v", r.header)
	}
	if r := serve(t, newServer(t, Config{IETFHeaders: true})).expect("check", alice, 200, 2); r.header.Get("RateLimit") != `"rate";r=2;t=3600` {
		t.Errorf("on: %v", r.header)
	}
}

func TestHealthThroughAShutdown(t *testing.T) {
	f := start(t)
	statuses := func() string {
		return fmt.Sprint(f.call("GET /healthz", "").status, f.call("GET /readyz", "").status, f.call("POST /v1/check", alice).status)
	}
	serving := statuses()
	f.Drain()
	draining := statuses()
	if err := f.node.Shutdown(context.Background()); err != nil {
		t.Fatal(err)
	}
	if got := serving + ", " + draining + ", " + statuses(); got != "200 200 200, 200 503 200, 200 503 503" {
		t.Errorf("health, readiness and a check gave %s", got)
	}
}

func TestWrongPathOrMethod(t *testing.T) {
	f := start(t)
	if r := f.call("GET /v1/check", ""); r.status != 405 || r.header.Get("Allow") != "POST" || !strings.Contains(r.Detail, "use POST") {
		t.Errorf("%d %v %s", r.status, r.header, r.text)
	}
	if r := f.call("POST /v1/chek", alice); r.status != 404 || !strings.Contains(r.Detail, "/openapi.yaml") {
		t.Errorf("%d %s", r.status, r.text)
	}
}
