package answer_test

import (
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
)

var limits = []api.LimitResult{
	{Limit: 50, Definition: algo.Limit{Name: "rate", Limit: 5, Burst: 50, Per: time.Second}},
	{Limit: 100, Definition: algo.Limit{Name: "hourly", Algorithm: algo.SlidingLog, Limit: 100, Per: time.Hour}},
}

func TestHeaders(t *testing.T) {
	at := time.Unix(1000, 0)
	for _, test := range []struct {
		name string
		res  api.Result
		ietf bool
		want map[string]string
	}{
		{"a whole second stays", api.Result{Allowed: true, Name: "rate", Limit: 50, Remaining: 49, At: at, ResetAfter: time.Second}, false,
			map[string]string{"X-RateLimit-Limit": "50", "X-RateLimit-Remaining": "49", "X-RateLimit-Reset": "1001"}},
		{"waits round up", api.Result{Name: "rate", Limit: 1, At: at, ResetAfter: time.Second + 1, RetryAfter: 1500 * time.Millisecond}, false,
			map[string]string{"X-RateLimit-Limit": "1", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1002", "Retry-After": "2"}},
		{"a shadow policy asks for no retry", api.Result{Allowed: true, WouldDeny: true, Name: "rate", Limit: 1, At: at, RetryAfter: time.Second}, false,
			map[string]string{"X-RateLimit-Limit": "1", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1000"}},
		{"no limit is known", api.Result{Allowed: true, Degraded: true}, true, nil},
		{"IETF", api.Result{Name: "rate", Limit: 50, At: at, ResetAfter: 10 * time.Second, RetryAfter: time.Millisecond, Limits: limits}, true,
			map[string]string{"X-RateLimit-Limit": "50", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1010", "Retry-After": "1",
				"RateLimit": `"rate";r=0;t=1`, "RateLimit-Policy": `"rate";q=50, "hourly";q=100;w=3600`}},
		{"IETF fields stay well formed", api.Result{Allowed: true, Name: "é\"\r\n", Limit: 1<<53 - 1, Remaining: 7, At: at}, true,
			map[string]string{"X-RateLimit-Limit": "9007199254740991", "X-RateLimit-Remaining": "7", "X-RateLimit-Reset": "1000",
				"RateLimit": `"%c3%a9%22%0d%0a";r=7;t=0`, "RateLimit-Policy": `"%c3%a9%22%0d%0a";q=999999999999999`}},
	} {
		got, want := http.Header{}, http.Header{}
		for name, value := range test.want {
			want.Set(name, value)
		}
		if answer.Headers(got, &test.res, test.ietf); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", test.name, got, want)
		}
	}
}

func TestStatusAndMessage(t *testing.T) {
	for _, test := range []struct {
		res     api.Result
		status  int
		message string
	}{
		{api.Result{Allowed: true}, 200, ""},
		{api.Result{Reason: api.OverLimit, Name: "rate", Limit: 50, RetryAfter: time.Millisecond, Limits: limits}, 429,
			"Rate limit of 5 per second reached; try again in 1 second."},
		{api.Result{Reason: api.CostExceedsLimit, Name: "default", Limit: 3}, 429,
			"This request needs more than the limit of 3 allows; trying again will not help."},
		{api.Result{Reason: api.Blocked, RetryAfter: 90 * time.Second}, 429, "Access is blocked; try again in 90 seconds."},
		{api.Result{Reason: api.Unavailable}, 503, "The rate limiter is unavailable; try again shortly."},
	} {
		if status, message := answer.Status(&test.res), answer.Message(&test.res); status != test.status || message != test.message {
			t.Errorf("got %d %q, want %d %q", status, message, test.status, test.message)
		}
	}
}

func TestBinding(t *testing.T) {
	loosestFirst := []api.Result{
		{Allowed: true, WouldDeny: true, Reason: api.OverLimit},
		{Allowed: true, Remaining: 9},
		{Allowed: true, Remaining: 1},
		{Reason: api.Unavailable},
		{Reason: api.OverLimit, RetryAfter: time.Second},
		{Reason: api.Blocked, RetryAfter: time.Hour},
		{Reason: api.CostExceedsLimit},
	}
	for i, loose := range loosestFirst {
		for _, tight := range loosestFirst[i+1:] {
			for _, batch := range [][]api.Result{{loose, tight}, {tight, loose}} {
				if got := answer.Binding(batch); !reflect.DeepEqual(*got, tight) {
					t.Errorf("Binding(%+v) = %+v", batch, *got)
				}
			}
		}
	}
	if answer.Binding(nil) != nil {
		t.Error("an empty batch has a binding result")
	}
}
