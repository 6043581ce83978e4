package algo

import (
	"testing"
	"time"
)

// These timelines are faults that users have met in other limiters.

const ms = time.Millisecond

// most is n, or as much of it as the algorithm accepts.
func most(a Algorithm, n int64) int64 {
	if a == SlidingLog {
		return min(n, maxLog)
	}
	return n
}

func TestLongIdlingDoesNotOverflow(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		for _, n := range []int64{1_000_000, most(a, MaxAmount)} {
			k := newKey(t, Limit{Algorithm: a, Limit: n, Per: time.Second})
			k.allow(1, n-1)
			k.after(12*time.Hour).allow(1, n-1)
			k.after(10*MaxPer).allow(1, n-1)
		}
	})
}

func TestHighRatesRefillExactly(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		for _, n := range []int64{1500, most(a, 2_000_000_000)} {
			k := newKey(t, Limit{Algorithm: a, Limit: n, Per: time.Second})
			k.allow(n, 0)
			if a == SlidingWindow {
				k.after(time.Second).has(0)
			}
			k.after(time.Second).allow(n, 0)
			equal(t, "further hits", k.hits(1), 0)
		}
	})
}

func TestZeroDeniesEverything(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Per: time.Second})
		k.deny(1, 0)
		equal(t, "usage", k.Usage, Usage{})
	})
	newKey(t, Limit{Burst: 5, Per: time.Second}).deny(1, 0)
}

func TestSteadyHitsDoNotStopTheRefill(t *testing.T) {
	k := newKey(t, Limit{Limit: 10, Per: 30 * time.Second})
	for second, remaining := range []int64{9, 8, 7, 7, 6, 5, 5, 4, 3, 3, 2, 1, 1, 0} {
		k.at(time.Duration(second)*time.Second).allow(1, remaining)
	}
	k.at(14*time.Second).deny(1, time.Second)
	k.at(15*time.Second).allow(1, 0)
}

func TestHitsFasterThanTheLimit(t *testing.T) {
	want := map[Algorithm]int{TokenBucket: 32, FixedWindow: 30, SlidingLog: 30, SlidingWindow: 30}
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k, allowed := newKey(t, Limit{Algorithm: a, Limit: 3, Per: time.Second}), 0
		for range 100 {
			allowed += k.hits(1)
			k.after(100 * ms)
		}
		equal(t, "allowed", allowed, want[a])
	})
}

func TestHitsAtExactlyTheRateDoNotDrift(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		// On a window's very edge, a sliding window counts the previous one in full.
		k := newKey(t, Limit{Algorithm: a, Limit: 1, Per: 3 * time.Second}).at(1)
		for range 10_000 {
			k.after(3*time.Second).allow(1, 0)
		}
	})
}

func TestRetryAfterIsNotRoundedDown(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		wait := 1500 * ms
		if a == SlidingWindow {
			wait++
		}
		k := newKey(t, Limit{Algorithm: a, Limit: 1, Per: 2 * time.Second})
		k.allow(1, 0)
		k.at(500*ms).deny(1, wait)
		k.after(wait-1).deny(1, 1)
		k.after(1).allow(1, 0)
	})
}

func TestPartMadeTokenCounts(t *testing.T) {
	k := newKey(t, Limit{Limit: 1, Per: time.Second})
	k.allow(1, 0)
	k.at(200*ms).deny(1, 800*ms)
}

func TestImpossibleCost(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 3, Per: 2 * time.Second})
		k.deny(4, 0)
		k.allow(3, 0)
		k.deny(4, 0)
	})
}

func TestChangedLimitAppliesAtOnceAndKeepsUsage(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 100, Per: time.Minute})
		k.allow(1, 99)
		k.use(Limit{Algorithm: a, Limit: 10, Per: time.Minute}).allow(1, 8)

		k = newKey(t, Limit{Algorithm: a, Limit: 10, Per: time.Hour})
		k.allow(10, 0)
		equal(t, "further hits", k.use(Limit{Algorithm: a, Limit: 11, Per: time.Hour}).hits(5), 1)
	})
}

func TestBlockedUserDoesNotDrainSharedQuota(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		user := newKey(t, Limit{Algorithm: a, Limit: 3, Per: time.Minute})
		site := newKey(t, Limit{Algorithm: a, Limit: 10, Per: time.Minute})
		for range 20 {
			at := site.now.Wall
			site.hits(1)
			if site.after(ms); user.after(ms).hits(1) == 0 {
				site.call(Call{Op: Refund, Cost: 1, At: at})
			}
		}
		user.has(0)
		site.has(7)
	})
}

func TestTwoWindowsOnOneKey(t *testing.T) {
	for _, a := range []Algorithm{FixedWindow, SlidingLog, SlidingWindow} {
		k, allowed := newKey(t,
			Limit{Name: "second", Algorithm: a, Limit: 10, Per: time.Second},
			Limit{Name: "minute", Algorithm: a, Limit: 100, Per: time.Minute},
		), 0
		for range 60 {
			allowed += k.hits(10)
			k.after(time.Second)
		}
		equal(t, a.String(), allowed, 100)
	}
}

func TestMonthIsACalendarMonth(t *testing.T) {
	k := newKey(t, Limit{Limit: 1, Calendar: Month})
	k.on("2027-01-01T00:00:00Z").allow(1, 0)
	k.on("2027-01-02T00:00:00Z").deny(1, 30*day)
	k.on("2027-01-31T12:00:00Z").deny(1, 12*time.Hour)
	k.on("2027-02-01T00:00:00Z").allow(1, 0)
}

func TestDaylightSaving(t *testing.T) {
	k := newKey(t, Limit{Limit: 1, Calendar: Day, Timezone: "Europe/Paris"})
	equal(t, "spring", k.on("2027-03-28T00:00:00+01:00").allow(1, 0).ResetAfter, 23*time.Hour)
	equal(t, "autumn", k.on("2027-10-31T00:00:00+02:00").allow(1, 0).ResetAfter, 25*time.Hour)
}

func TestClockStepsMintNothing(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 1, Per: time.Second}).at(ms)
		k.allow(1, 0)
		k.now.Wall -= int64(time.Hour)
		allowed := k.hits(5) + k.after(time.Second).hits(5)
		if a == TokenBucket || a == SlidingLog {
			equal(t, "allowed while the clock is behind", allowed, 1)
		}
		k.now.Wall += int64(time.Hour)
		equal(t, "allowed", allowed+k.hits(5), 1)
	})
}

func TestWindowEdge(t *testing.T) {
	want := map[Algorithm]int{TokenBucket: 102, FixedWindow: 200, SlidingLog: 100, SlidingWindow: 101}
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 100, Per: time.Minute})
		equal(t, "allowed", k.at(59*time.Second).hits(100)+k.at(60_500*ms).hits(100), want[a])
	})
}

func TestBurstyClient(t *testing.T) {
	k := newKey(t, Limit{Limit: 5, Per: time.Second, Burst: 50})
	equal(t, "at once", k.hits(60), 50)
	equal(t, "a second later", k.after(time.Second).hits(10), 5)
}
