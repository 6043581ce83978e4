package algo

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestInvalidLimits(t *testing.T) {
	const s = time.Second
	for field, limits := range map[string][]Limit{
		"name":      {{Name: "", Per: s}, {Name: "first", Per: s}, {Name: "a\n", Per: s}, {Name: "\xff", Per: s}, {Name: strings.Repeat("n", 129), Per: s}},
		"algorithm": {{Algorithm: 5, Per: s}},
		"limit":     {{Limit: -1, Per: s}, {Limit: MaxAmount + 1, Per: s}, {Algorithm: SlidingLog, Limit: maxLog + 1, Per: s}},
		"burst":     {{Burst: -1, Per: s}, {Burst: MaxAmount + 1, Per: s}, {Algorithm: FixedWindow, Burst: 1, Per: s}, {Burst: 1, Calendar: Day}},
		"per":       {{}, {Per: -s}, {Per: minPer - 1}, {Per: MaxPer + 1}, {Per: s, Calendar: Day}},
		"calendar":  {{Calendar: 5}, {Algorithm: SlidingLog, Calendar: Day}},
		"timezone":  {{Per: s, Timezone: "UTC"}, {Calendar: Day, Timezone: "Mars/Olympus"}, {Calendar: Day, Timezone: "Local"}},
		"starts_on": {{Per: s, StartsOn: 2}, {Calendar: Week, StartsOn: 2}, {Calendar: Month, StartsOn: 32}, {Calendar: Month, StartsOn: -1}},
	} {
		for _, l := range limits {
			if field != "name" {
				l.Name = "second"
			}
			_, err := NewLimits([]Limit{{Name: "first", Per: s}, l}, false)
			if e, ok := errors.AsType[*LimitError](err); !ok || e.Index != 1 || e.Field != field || !strings.Contains(e.Error(), "; ") {
				t.Errorf("%#v: got %v, want a fault in %s with a remedy", l, err, field)
			}
		}
	}
	for _, n := range []int{0, MaxLimits + 1} {
		if _, err := NewLimits(manyLimits(n), false); err == nil || !strings.HasPrefix(err.Error(), "limits: ") {
			t.Errorf("%d limits: got %v", n, err)
		}
	}
}

func TestDefaultsAreFilledIn(t *testing.T) {
	equal(t, "bucket", *compile(t, Limit{Limit: 5, Per: day}).At(0), Limit{Name: "default", Limit: 5, Burst: 5, Per: day})
	equal(t, "encoded",
		compile(t, Limit{Limit: 5, Calendar: Month}).Encoded(),
		compile(t, Limit{Name: "default", Algorithm: FixedWindow, Limit: 5, Calendar: Month, Timezone: "UTC", StartsOn: 1}).Encoded())
}

func TestLimitString(t *testing.T) {
	for want, l := range map[string]Limit{
		"5 per 1s, burst 50": {Limit: 5, Per: time.Second, Burst: 50},
		"5 per 250ms":        {Limit: 5, Per: 250 * ms, Burst: 5},
		"60 per 10m":         {Limit: 60, Per: 10 * time.Minute},
		"1 per 1h30m":        {Limit: 1, Per: 90 * time.Minute},
		"1 per 2h":           {Limit: 1, Per: 2 * time.Hour},
		"0 per 30d":          {Per: 30 * day, Burst: 3},
		"100000 per month":   {Limit: 100000, Calendar: Month},
	} {
		equal(t, "text", l.String(), want)
	}
}

func TestSlack(t *testing.T) {
	for want, limits := range map[int64][]Limit{
		0:                {{Limit: 5, Per: 15 * time.Minute}},
		1:                {{Limit: 60, Per: time.Minute}},
		10:               {{Limit: 1099, Per: time.Hour}},
		1000:             {{Limit: 100000, Calendar: Month}},
		5:                {{Name: "a", Limit: 100000, Calendar: Month}, {Name: "b", Limit: 5, Per: time.Second, Burst: 50}},
		MaxAmount * 1000: {{Limit: MaxAmount, Per: minPer}},
	} {
		equal(t, "slack", compile(t, limits...).Slack(), want)
		strict, _ := NewLimits(limits, true)
		equal(t, "strict without slack", strict.Strict() && strict.Slack() == 0, true)
	}
}

func TestLimitsBytesCoversTheHeap(t *testing.T) {
	for _, limits := range [][]Limit{manyLimits(1), manyLimits(MaxLimits), {{Calendar: Day, Timezone: "Europe/London"}}} {
		sets := make([]*Limits, 500)
		heap := heapOfEach(len(sets), func(i int) { sets[i] = compile(t, limits...) })
		if bytes := float64(sets[0].Bytes()); bytes < 0.85*heap || bytes > 3*heap {
			t.Errorf("%v: Bytes is %.0f, and the heap grew by %.0f", limits, bytes, heap)
		}
	}
}

func FuzzDecodeLimits(f *testing.F) {
	for _, limits := range [][]Limit{manyLimits(4), {{Limit: MaxAmount, Calendar: Month, Timezone: "Europe/Paris", StartsOn: 31}}} {
		want, _ := NewLimits(limits, len(limits) == 1)
		got, err := DecodeLimits(want.Encoded())
		equal(f, "error", err, nil)
		equal(f, "first limit", got.At(0), want.At(0))
		equal(f, "strict", got.Strict(), want.Strict())
		f.Add(want.Encoded())
	}
	work, err := compile(f, Limit{Name: "a", Unit: "tokens", Limit: 9, Per: time.Hour}, Limit{Name: "b", Algorithm: Concurrency, Limit: 2, Lease: time.Minute}).
		WithPenalty(Penalty{Block: []time.Duration{time.Minute, time.Hour}, ForgetAfter: time.Hour})
	equal(f, "error", err, nil)
	f.Add(work.Encoded())
	f.Add("\x02")
	f.Fuzz(func(t *testing.T, encoded string) {
		limits, err := DecodeLimits(encoded)
		if err != nil {
			return
		}
		again, err := DecodeLimits(limits.Encoded())
		equal(t, "error", err, nil)
		equal(t, "encoded", again.Encoded(), limits.Encoded())
	})
}

func TestAVariantSharesZonesAndStrictness(t *testing.T) {
	paris := Limit{Name: "a", Limit: 1, Calendar: Day, Timezone: "Europe/Paris"}
	base, _ := NewLimits([]Limit{paris}, true)
	v, err := base.Variant([]Limit{paris, {Name: "b", Limit: 1, Calendar: Day, Timezone: "Asia/Tokyo"}})
	if err != nil || !v.Strict() || v.list[0].zone != base.list[0].zone || v.list[1].zone.String() != "Asia/Tokyo" {
		t.Errorf("got %+v, %v", v, err)
	}
}
