package observe

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// pass lets time go by, and records as a node does.
func pass(o *Observer, d time.Duration) {
	for range d / Tick {
		time.Sleep(Tick)
		o.Record(time.Now())
	}
}

func TestDenialsAreRememberedForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, p := track()
		for range 1529 {
			time.Sleep(20 * time.Millisecond) // slow enough for an exact sample
			p.Stripe().Decided("api", "ann", time.Now().UnixNano(), overLimit)
		}
		for _, c := range []struct {
			wait time.Duration
			want [len(Spans)]uint64
		}{
			{Tick, [...]uint64{1529, 1529, 1529}},
			{2 * time.Minute, [...]uint64{1529, 1529, 1529}},
			{8 * time.Minute, [...]uint64{0, 1529, 1529}},
			{23 * time.Hour, [...]uint64{0, 0, 1529}},
			{time.Hour, [...]uint64{0, 0, 0}},
		} {
			pass(o, c.wait)
			for i, span := range Spans {
				var charted uint64
				for _, s := range o.Series(span, span.Start(time.Now())) {
					charted += total(s.Denied)
				}
				if listed := sum(o.DeniedIn(span, time.Now()))["ann"]; charted != c.want[i] || listed != c.want[i] {
					t.Errorf("after %v more, %s has %d in its series and %d for the key; want %d", c.wait, span.Name, charted, listed, c.want[i])
				}
			}
		}
	})
}

func TestTheHistoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, p := track()
		for i := range 2 * Day / (2 * Tick) {
			p.Stripe().Decided("api", fmt.Sprint(int(i)), time.Now().UnixNano(), overLimit)
			pass(o, 2*Tick)
		}
		for i, span := range Spans {
			if got := len(p.history.steps[i]); got != span.steps() {
				t.Errorf("%s has %d steps; want %d", span.Name, got, span.steps())
			}
		}
		if got, want := len(o.DeniedIn(Spans[2], time.Now())), int(Day/archiveStep)*archiveKeys; got > want || got < want-archiveKeys {
			t.Errorf("%d keys are kept; want about %d", got, want)
		}
	})
}

func TestThePolicyThatDeniesComesBeforeBusierOnes(t *testing.T) {
	sums := SumSeries([]Series{
		{Policy: "busy", Allowed: []uint64{900, 900}}, {Policy: "login", Denied: []uint64{1, 0}}, {Policy: "login", Denied: []uint64{1, 2}},
	})
	if got := fmt.Sprint(len(sums), sums[0].Policy, sums[0].Denied); got != "2login[2 2]" {
		t.Error(got)
	}
}
