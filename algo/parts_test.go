package algo

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

func TestLimitsAreDividedByUnitAndSurviveEncoding(t *testing.T) {
	limits, err := NewLimits([]Limit{
		{Name: "requests", Limit: 60, Per: time.Minute},
		{Name: "tokens", Unit: "tokens", Limit: 10_000, Per: time.Minute},
		{Name: "streams", Algorithm: Concurrency, Limit: 5, Lease: time.Second},
		{Name: "monthly", Unit: "tokens", Limit: 1e6, Calendar: Month, Timezone: "Asia/Tokyo"},
	}, false)
	if err != nil {
		t.Fatal(err)
	}
	if limits, err = limits.WithPenalty(Penalty{Block: []time.Duration{time.Minute, time.Hour}}); err != nil {
		t.Fatal(err)
	}
	decoded, err := DecodeLimits(limits.Encoded())
	if err != nil || !reflect.DeepEqual(decoded.Penalty(), limits.Penalty()) || decoded.Plain() {
		t.Fatalf("got %+v, %v", decoded, err)
	}
	var got string
	for _, p := range decoded.Parts() {
		got += fmt.Sprint(p.Places, " ", p.Limits.At(0), " slack ", p.Limits.Slack(), "; ")
	}
	if want := "[0] 60 per 1m slack 1; [1 3] 10000 tokens per 1m slack 166; [2] 5 at once, lease 1s slack 0; "; got != want {
		t.Errorf("got %q", got)
	}
}

func TestStrikesEscalateAndAreForgotten(t *testing.T) {
	p, s := Penalty{Block: []time.Duration{10, 100}, ForgetAfter: 1000}, Strikes{}
	for _, step := range []struct{ at, until int64 }{{5000, 5010}, {5010, 5110}, {6109, 6209}, {7209, 7219}} {
		if s = p.Strike(s, step.at); s.Until != step.until {
			t.Errorf("a strike at %d blocks until %d, want %d", step.at, s.Until, step.until)
		}
	}
}

// The twin lets checks of 1 through, one at a time, each as early as it can pass.
func TestBacklogIsNeverLongerThanTheQueueTakes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		l := Limit{Algorithm: algorithms[random.IntN(len(algorithms))], Limit: 1 + random.Int64N(6), Per: time.Second}
		limits, _ := NewLimits([]Limit{l}, false)
		var u Usage
		now, call := int64(1e18), Call{Limits: limits, Cost: 1}
		for range random.IntN(8) {
			u.Apply(&call, Time{now, now}, nil)
			now += random.Int64N(3e8)
		}
		amount, start := 1+random.Int64N(20), now
		backlog := u.Backlog(limits, amount, Time{now, now})
		for left := amount; left > 0; {
			d := u.Apply(&call, Time{now, now}, nil)
			if now += int64(d.RetryAfter); d.Allowed {
				left--
			}
		}
		// A wait is rounded up to a nanosecond, and a sliding window has only a bound.
		took := time.Duration(now - start)
		if backlog > took || l.Algorithm != SlidingWindow && took-backlog > time.Duration(amount) {
			t.Fatalf("%s, %s: %d took %v, and the backlog was %v", l.Algorithm, l, amount, took, backlog)
		}
	}
}
