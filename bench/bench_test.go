package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	guber "github.com/gubernator-io/gubernator/v2"

	"github.com/weir/weir/internal/test/testkit"
)

func TestMain(m *testing.M) {
	playRole()
	m.Run()
}

func runBriefly(t *testing.T, r row) (outcome, string) {
	t.Helper()
	o := options{rounds: 2, span: 20 * time.Millisecond}
	outcomes, err := runRows(t.Context(), []row{r}, o)
	if err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	writeReport(&report, outcomes, o)
	return outcomes[0], report.String()
}

func TestRowIsMeasuredAndReported(t *testing.T) {
	rows, err := pick("^alone-10k$", false)
	if err != nil {
		t.Fatal(err)
	}
	o, report := runBriefly(t, rows[0])
	if o.err != nil {
		t.Fatal(o.err)
	}
	for _, c := range o.contestants {
		if f := o.rounds[1][c.name]; f[rate] <= 0 || f[p50] <= 0 || f[p99] < f[p50] {
			t.Errorf("%s has the figures %v", c.name, f)
		}
	}
	const compared = "Weir / go-limiter"
	if !strings.Contains(report, "| alone-10k | "+compared+" | checks a second |") || !strings.Contains(string(chart([]outcome{o})), compared) {
		t.Errorf("the report or the chart lacks the ratio:\n%s", report)
	}
}

func TestRedisIsMeasuredAndItsDenialsSeen(t *testing.T) {
	testkit.Tool(t, "redis-server")
	few := plain.withKeys(100)
	for name, start := range map[string]func(redis) system{
		"checks":     func(r redis) system { return r.checks },
		"pipelines":  func(r redis) system { return r.pipelines(10) },
		"replicated": func(r redis) system { return r.replicated },
	} {
		o, _ := runBriefly(t, row{name: name, contestants: []contestant{{redisName, few.on(start(wideRedis))}}})
		if o.err != nil || o.rounds[0][redisName][serverCPU] <= 0 {
			t.Errorf("%s: the figures are %v, and the error %v", name, o.rounds, o.err)
		}
		o, _ = runBriefly(t, row{name: name, contestants: []contestant{{redisName, few.on(start(redis{1, widePeriod}))}}})
		if !errors.Is(o.err, errDenied) {
			t.Errorf("%s, over the limit: got %v", name, o.err)
		}
	}
}

func TestAccountsAndWorkAreMeasured(t *testing.T) {
	rows := append(accountRows(2000), workRows("3", "", 3)...)
	outcomes, err := runRows(t.Context(), rows, options{rounds: 1, span: 20 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range outcomes {
		if o.err != nil {
			t.Errorf("%s: %v", o.name, o.err)
			continue
		}
		for _, target := range o.targets {
			if value := o.median(target); !(value > 0) && target.metric != askedGrowth && target.metric != otherGrowth {
				t.Errorf("%s: the %s of %s is %v", o.name, target.metric, target.subject(), value)
			}
			t.Log(o.targetCells(target))
		}
	}
}

func TestWrongReplyFailsRow(t *testing.T) {
	degraded := func(s *stage) (endpoint, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"allowed":true,"degraded":true}`))
		}))
		s.onClear(server.Close)
		return endpoint{http: server.Listener.Addr().String()}, nil
	}
	for name, wrong := range map[string]system{
		// The fill is allowed, so the denial comes while the load runs.
		"denied":   embedded{nodes: 1, policies: policyFile(limit("token_bucket", 1, widePeriod))}.checks,
		"degraded": overHTTP(degraded, httpCheck),
	} {
		o, report := runBriefly(t, pair(name, "", contestant{"wrong", plain.on(wrong)}, contestant{"right", plain.on(goLimiter)}))
		if o.err == nil || !strings.Contains(o.err.Error(), "wrong reply") || !strings.Contains(report, "**failed**") {
			t.Errorf("%s: the error is %v, and the report:\n%s", name, o.err, report)
		}
	}
	if judgeGubernator([]*guber.RateLimitResp{{Limit: wideLimit, Error: "no peer"}}, 1) == nil {
		t.Error("an error inside Gubernator's reply passed")
	}
}

func TestTargetsNameContestants(t *testing.T) {
	for _, r := range append(targetRows(), wideRows()...) {
		known := map[string]bool{"": true}
		for _, c := range r.contestants {
			known[c.name] = true
		}
		for _, target := range r.targets {
			if !known[target.of] || !known[target.rival] {
				t.Errorf("row %s has no contestant for %s", r.name, target.subject())
			}
		}
	}
}
