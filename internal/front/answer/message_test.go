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

func TestMessagesAreFitForCustomers(t *testing.T) {
	at := time.Date(2027, 1, 2, 10, 34, 2, 0, time.UTC)
	untilFebruary := time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC).Sub(at)
	for _, test := range []struct {
		limit algo.Limit
		wait  time.Duration
		want  string
	}{
		{algo.Limit{Limit: 100_000, Unit: "tokens", Calendar: algo.Month}, untilFebruary, "Monthly limit of 100,000 tokens reached; it resets on 1 February."},
		{algo.Limit{Limit: 9, Calendar: algo.Month, Timezone: "Asia/Tokyo"}, untilFebruary - 9*time.Hour, "Monthly limit of 9 reached; it resets on 1 February."},
		{algo.Limit{Limit: 9, Calendar: algo.Day}, 13*time.Hour + time.Second, "Daily limit of 9 reached; it resets in 14 hours."},
		{algo.Limit{Limit: 5, Per: 15 * time.Minute}, 15*time.Minute - time.Millisecond, "Rate limit of 5 per 15 minutes reached; try again in 15 minutes."},
		{algo.Limit{Limit: 5, Per: time.Hour}, time.Hour - time.Second, "Rate limit of 5 per hour reached; try again in 1 hour."},
		{algo.Limit{Limit: 5, Per: 250 * time.Millisecond}, 61 * time.Minute, "Rate limit of 5 per 250ms reached; try again in 61 minutes."},
		{algo.Limit{Limit: 5, Algorithm: algo.Concurrency, Lease: time.Minute}, time.Second, "Limit of 5 at a time reached; try again when one has finished."},
	} {
		res := api.Result{Reason: api.OverLimit, Limit: test.limit.Limit, At: at, RetryAfter: test.wait, ResetAfter: test.wait, Limits: []api.LimitResult{{Definition: test.limit}}}
		if got := answer.Message(&res); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestNamedHeadersGiveTheTightestOfEachName(t *testing.T) {
	limit := func(name string, remaining int64) api.LimitResult {
		return api.LimitResult{Definition: algo.Limit{Name: name}, Limit: 2 * remaining, Remaining: remaining, ResetAfter: 1500*time.Millisecond - 1}
	}
	got := http.Header{}
	answer.NamedHeaders(got, []api.Result{{Limits: []api.LimitResult{limit("tokens", 9), limit("a: b", 1)}}, {Limits: []api.LimitResult{limit("tokens", 4)}}})
	want := http.Header{
		"X-Ratelimit-Limit-Tokens": {"8"}, "X-Ratelimit-Remaining-Tokens": {"4"}, "X-Ratelimit-Reset-Tokens": {"1.5s"},
		"X-Ratelimit-Limit-A--B": {"2"}, "X-Ratelimit-Remaining-A--B": {"1"}, "X-Ratelimit-Reset-A--B": {"1.5s"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
