package observe

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/weir/weir/api"
)

var overLimit = &api.Result{Reason: api.OverLimit, Name: "rate", Limit: 10}

func track() (*Observer, *Policy) {
	o := New(slog.New(slog.DiscardHandler))
	named, _ := o.Track([]string{"api"})
	return o, named[0]
}

func sum(list []Denial) map[string]uint64 {
	counts := map[string]uint64{}
	for _, d := range list {
		counts[d.Key] += d.Count
	}
	return counts
}

func TestAStripeFillsItsCacheLines(t *testing.T) {
	if size := unsafe.Sizeof(Stripe{}); size > 128 || size <= 112 {
		t.Errorf("a stripe has %d bytes, which the allocator does not round to 128", size)
	}
}

func TestCountsAreExactAcrossGoroutines(t *testing.T) {
	o, p := track()
	var all sync.WaitGroup
	for range 100 {
		all.Go(func() {
			for range 1000 {
				p.Stripe().Decided("api", "ann", 1, &api.Result{Allowed: true, Degraded: true})
			}
		})
	}
	all.Wait()
	if c := o.Counts()[1]; c.Allowed != 100_000 || c.Degraded != 100_000 {
		t.Errorf("%+v", c)
	}
}

// Keys that take turns would defeat a sample of every 512th check.
func TestTheSampleIsFairInAFloodAndExactAfterIt(t *testing.T) {
	o, p := track()
	s, keys := p.Stripe(), []string{"a", "b", "a", "c"}
	for i := range 400_000 {
		s.Decided("api", keys[i%4], 1, overLimit)
	}
	for range 7 {
		s.Decided("api", "quiet", int64(2*time.Second), overLimit)
	}
	got := sum(o.Denied())
	for key, want := range map[string]uint64{"a": 200_000, "b": 100_000, "c": 100_000, "quiet": 7} {
		if got[key] < want-want/10 || got[key] > want+want/10 {
			t.Errorf("%s was denied %d times; want about %d", key, got[key], want)
		}
	}
}

func TestAHeavyKeyOutlastsAFloodOfKeysUntilTheWindowEnds(t *testing.T) {
	var d denials
	now, logged := time.Unix(6000, 0), 0
	for i := range 20_000 {
		key := fmt.Sprint(i)
		if i%50 == 0 {
			key = "heavy"
		}
		if d.add(now, "api", key, overLimit, 1) {
			logged++
		}
	}
	got := sum(d.list(now.Add(Window - time.Second)))
	if got["heavy"] != 400 || got["19999"] != 1 || len(got) != sketchKeys || logged != linesPerMinute {
		t.Errorf("heavy %d, the last key %d, of %d keys; %d logged", got["heavy"], got["19999"], len(got), logged)
	}
	if left := d.list(now.Add(Window)); len(left) > 0 {
		t.Errorf("%d keys outlived the window", len(left))
	}
	if !d.add(now.Add(Window), "api", "heavy", overLimit, 1) || len(d.list(now.Add(Window))) != 1 {
		t.Error("a new minute did not start afresh")
	}
}
