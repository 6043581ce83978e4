package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

func TestAFloodOfKeysFreesNoExhaustedKey(t *testing.T) {
	t.Parallel()
	const (
		budget    = 8 << 20
		keyBytes  = 400
		exhausted = 200
	)
	p := proctest.Start(t, fmt.Sprint("--memory=", budget), "--policies", policyFile(t, `policies: {p: {limits: [{limit: 10, per: 30d}]}}`))
	blocked := func(i, cost int) string { return fmt.Sprintf(`{"policy":"p","key":"blocked-%d","cost":%d}`, i, cost) }
	for i := range exhausted {
		post(t, p, "/v1/check", blocked(i, 10), http.StatusOK)
	}

	// The keys alone, without their usage, come to ten times the budget.
	flooder := func(i int) string { return fmt.Sprintf(`{"policy":"p","key":"%0*d"}`, keyBytes, i) }
	for sent := 0; sent*keyBytes < 10*budget; {
		checks := make([]string, 1000)
		for i := range checks {
			checks[i] = flooder(sent)
			sent++
		}
		post(t, p, "/v1/batch", `{"checks":[`+strings.Join(checks, ",")+`]}`, http.StatusOK)
	}

	if res := post(t, p, "/v1/peek", flooder(0), http.StatusOK); res.Remaining != 10 {
		t.Error("the flood evicted nothing")
	}
	for i := range exhausted {
		post(t, p, "/v1/check", blocked(i, 1), http.StatusTooManyRequests)
	}
	peak, bound := peakResident(t, p.PID()), budget*3/2+64<<20
	t.Logf("resident memory peaked at %d MiB, of %d allowed", peak>>20, bound>>20)
	if peak > bound {
		t.Fail()
	}
}

func peakResident(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Fatal(err)
	}
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(figure, &kib); err != nil {
		t.Fatal(err)
	}
	return kib << 10
}
