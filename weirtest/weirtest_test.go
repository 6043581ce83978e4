package weirtest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/weirtest"
)

const policies = `
policies:
  model:
    limits:
      - {name: requests, limit: 60, per: 1m}
      - {name: tokens, unit: tokens, limit: 100000, calendar: month}
      - {name: streams, algorithm: concurrency, limit: 2, lease: 30s}
  org:
    limits: [{unit: tokens, limit: 150000, calendar: month}]
  login:
    limits: [{algorithm: sliding_log, limit: 1, per: 1m}]
    penalty: {block: [15m, 1h], forget_after: 24h}
`

type costs = map[string]int64

type limiter struct {
	*weirtest.Limiter
	t *testing.T
}

func start(t *testing.T) limiter { return limiter{weirtest.New(t, weirtest.Policies(t, policies)), t} }

func (l limiter) must(res weir.Result, err error) weir.Result {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
	return res
}

func (l limiter) check(policy string, tokens int64) weir.Result {
	l.t.Helper()
	req := weir.Request{Policy: policy, Key: "k", Detail: true}
	if tokens > 0 {
		req.Costs = costs{"tokens": tokens}
	}
	return l.must(l.Check(l.t.Context(), req))
}

func (l limiter) expectUsed(policy, want string) {
	l.t.Helper()
	var used []int64
	for _, limit := range l.must(l.Peek(l.t.Context(), weir.Request{Policy: policy, Key: "k", Detail: true})).Limits {
		used = append(used, limit.Used)
	}
	if got := fmt.Sprint(used); got != want {
		l.t.Errorf("%s has used %s, want %s", policy, got, want)
	}
}

func (l limiter) expectMessage(res weir.Result, want string) {
	l.t.Helper()
	if got := answer.Message(&res); got != want {
		l.t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMonthPassesAtOnce(t *testing.T) {
	l := start(t)
	l.check("model", 100_000)
	l.expectMessage(l.check("model", 0), "Monthly limit of 100,000 tokens reached; it resets on 1 February.")
	l.expectUsed("model", "[1 100000 1]")
	l.Advance(31*24*time.Hour - 1)
	l.expectMessage(l.check("model", 1), "Monthly limit of 100,000 tokens reached; it resets in 1 second.")
	l.Advance(1)
	if res := l.check("model", 1); !res.Allowed || !res.At.Equal(l.Now()) {
		t.Errorf("at %v: %+v", l.Now(), res)
	}
}

func TestSettlingCorrectsOnceAndFreesTheSlot(t *testing.T) {
	l := start(t)
	down, up := l.check("model", 900).Ticket, l.check("model", 0).Ticket
	if res := l.check("model", 1); res.Allowed || res.Name != "streams" || res.RetryAfter != time.Second || res.Ticket != "" {
		t.Errorf("a third stream got %+v", res)
	}
	for _, repeated := range []bool{false, true} {
		if res := l.must(l.Settle(t.Context(), down, costs{"tokens": 200, "cost": 0})); res.Repeated != repeated {
			t.Errorf("got %+v", res)
		}
		l.expectUsed("model", "[1 200 1]")
	}
	if _, err := l.Settle(t.Context(), up, costs{"tokns": 1}); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), "tokens") {
		t.Errorf("an unknown unit got %v", err)
	}
	l.must(l.Settle(t.Context(), up, costs{"tokens": 200_000}))
	l.expectUsed("model", "[1 200200 0]")
}

func TestALeaseRunsOutUnlessItIsRenewed(t *testing.T) {
	l := start(t)
	kept, lapsed := l.check("model", 5).Ticket, l.check("model", 5).Ticket
	l.Advance(30*time.Second - 1)
	l.must(l.Renew(t.Context(), kept))
	l.Advance(1)
	l.expectUsed("model", "[0 10 1]")
	if _, err := l.Renew(t.Context(), lapsed); !errors.Is(err, api.ErrConflict) {
		t.Errorf("a late renewal got %v", err)
	}
	l.must(l.Settle(t.Context(), lapsed, costs{"tokens": 6}))
	l.expectUsed("model", "[0 11 1]")
	l.Advance(2 * time.Hour)
	if _, err := l.Settle(t.Context(), kept, costs{"tokens": 6}); !errors.Is(err, api.ErrConflict) {
		t.Errorf("a settle hours late got %v", err)
	}
}

func TestABatchHasOneTicketOrTakesNothing(t *testing.T) {
	l := start(t)
	batch := func(keys ...string) weir.Result {
		reqs := []weir.Request{{Policy: "org", Key: "k", Costs: costs{"tokens": 1000}}}
		for _, key := range keys {
			reqs = append(reqs, weir.Request{Policy: "model", Key: key, Costs: costs{"tokens": 1000}})
		}
		results, err := l.Batch(t.Context(), reqs, true)
		return l.must(results[0], err)
	}
	if res := batch("k", "k", "k"); res.Ticket != "" { // the third finds no slot
		t.Errorf("got %+v", res)
	}
	l.expectUsed("model", "[0 0 0]")
	l.expectUsed("org", "[0]")
	l.must(l.Settle(t.Context(), batch("k").Ticket, costs{"tokens": 7}))
	l.expectUsed("model", "[1 7 0]")
	l.expectUsed("org", "[7]")
}

func TestARepeatGetsTheFirstTicket(t *testing.T) {
	l := start(t)
	req := weir.Request{Policy: "model", Key: "k", ID: "r1", Costs: costs{"tokens": 9}}
	first, second := l.must(l.Check(t.Context(), req)), l.must(l.Check(t.Context(), req))
	if l.expectUsed("model", "[1 9 1]"); !second.Repeated || second.Ticket != first.Ticket {
		t.Errorf("got %+v, and then %+v", first, second)
	}
	req.Costs["tokens"]++
	if _, err := l.Check(t.Context(), req); !errors.Is(err, api.ErrConflict) {
		t.Errorf("other costs got %v", err)
	}
}

func TestBlocksGrowAndAreForgotten(t *testing.T) {
	l := start(t)
	offend := func(want string) {
		t.Helper()
		l.expectMessage(l.check("login", 0), "")
		l.must(l.Peek(t.Context(), weir.Request{Policy: "login", Key: "k"})) // which is no strike
		l.expectMessage(l.check("login", 0), "Rate limit of 1 per minute reached; try again in "+want+".")
	}
	offend("15 minutes")
	l.Advance(10 * time.Minute)
	l.expectMessage(l.check("login", 0), "Too many attempts; try again in 5 minutes.")
	l.Advance(5 * time.Minute)
	offend("1 hour")
	l.Advance(25*time.Hour - 1)
	offend("1 hour")
	l.Advance(25 * time.Hour)
	offend("15 minutes")
	l.must(l.Reset(t.Context(), weir.Request{Policy: "login", Key: "k"}))
	offend("15 minutes")
}

func TestAWaiterFollowsTheClock(t *testing.T) {
	l := start(t)
	l.check("model", 0)
	l.check("model", 0)
	done := make(chan weir.Result)
	go func() {
		res, _ := l.Check(t.Context(), weir.Request{Policy: "model", Key: "k", Wait: time.Minute})
		done <- res
	}()
	l.Advance(30 * time.Second)
	if res := <-done; !res.Allowed || res.Ticket == "" {
		t.Errorf("got %+v", res)
	}
}
