package algo

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"unsafe"
)

func TestAllOrNothing(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t,
			Limit{Name: "wide", Algorithm: a, Limit: 10, Per: time.Hour},
			Limit{Name: "narrow", Algorithm: FixedWindow, Limit: 3, Per: time.Second},
		)
		equal(t, "binding", k.allow(2, 1).Binding, 1)
		each := make([]Standing, 2)
		d := k.Apply(&Call{Limits: k.limits, Cost: 2}, k.now, each)
		equal(t, "denial", d.Standing, Standing{Remaining: 1, Used: 2, ResetAfter: time.Second, RetryAfter: time.Second})
		equal(t, "changed", d.Changed, false)
		equal(t, "the wide limit allows and keeps 8", each[0].Allowed && each[0].Remaining == 8, true)
		equal(t, "a cost that never passes binds before a wait", k.deny(9, 0).Binding, 1)
	})
}

func TestCallsThatModifyNothing(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 5, Per: time.Hour})
		k.do(Peek, 1)
		k.do(Refund, 1)
		equal(t, "usage", k.Usage, Usage{})
		k.allow(5, 0)
		before := new(Encoder).Append(nil, &k.Usage, k.now)
		changed := k.after(ms).do(Check, 1).Changed
		for _, b := range algorithms {
			k.use(Limit{Algorithm: b, Limit: 7, Per: time.Minute}).has(2)
			changed = changed || k.do(Peek, 1).Changed || k.do(Charge, 0).Changed || k.do(Refund, 0).Changed
		}
		equal(t, "changed", changed, false)
		equal(t, "usage", new(Encoder).Append(nil, &k.Usage, newYear), before)
	})
}

func TestEqualLimitsAreAdoptedSilently(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		l := Limit{Algorithm: a, Limit: 1, Per: time.Hour}
		k := newKey(t, l)
		k.allow(1, 0)
		equal(t, "changed", k.use(l).do(Check, 1).Changed, false)
		equal(t, "adopted", k.load(new([1]cell)).limits() == k.limits, true)
		l.Limit = 0
		equal(t, "changed by a new number", k.use(l).do(Check, 1).Changed, true)
	})
}

func TestDebt(t *testing.T) {
	retry := map[Algorithm]time.Duration{
		TokenBucket: 31 * time.Second, FixedWindow: 10 * time.Second, SlidingLog: 10 * time.Second, SlidingWindow: 17_500*ms + 1,
	}
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 10, Per: 10 * time.Second})
		d := k.do(Charge, 40)
		equal(t, "allowed with none remaining", d.Allowed && d.Remaining == 0, true)
		k.deny(1, retry[a])
	})
}

func TestDebtSaturates(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 1, Per: MaxPer})
		for range 5000 {
			if d := k.do(Charge, MaxAmount); d.Remaining != 0 || d.ResetAfter <= 0 || d.ResetAfter > maxWait {
				t.Fatalf("got %+v", d)
			}
		}
		equal(t, "used", travel(t, &k.Usage, k.now, k.now).Inspect(k.now, 0)[0].Used, maxUsed)
	})
}

func TestRefundOfAnExpiredCheckGivesNothing(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 10, Per: time.Second})
		k.allow(4, 6)
		k.after(2*time.Second).allow(5, 5)
		for _, at := range []int64{newYear.Wall, 1, -1 << 63} {
			equal(t, "changed", k.call(Call{Op: Refund, Cost: 4, At: at}).Changed, false)
		}
		equal(t, "weight", k.do(Refund, 99).Weight, Empty)
		k.has(10)
	})
}

func TestUndoWhileTheClockIsBehind(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 10, Per: time.Minute})
		k.allow(1, 9)
		k.now.Wall -= int64(time.Hour)
		k.allow(4, 5)
		k.call(Call{Op: Refund, Cost: 4, At: k.now.Wall})
		k.has(9)
	})
}

func TestCallersThatArriveOutOfOrderGetTheWholeLimit(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 2, Per: time.Minute})
		k.allow(1, 1)
		k.after(-ms).allow(1, 0)
		equal(t, "further hits", k.after(ms).hits(1), 0)
	})
}

func TestResetByName(t *testing.T) {
	other := Limit{Name: "other", Limit: 50, Per: time.Hour}
	old := Limit{Name: "rate", Algorithm: SlidingLog, Limit: 10, Per: time.Hour}
	k := newKey(t, old, other)
	k.allow(5, 5)
	k.use(Limit{Name: "rate", Limit: 10, Per: time.Minute}, other).allow(1, 4)
	equal(t, "remaining", k.call(Call{Op: Reset, Name: "rate"}).Remaining, 10)
	equal(t, "an unknown name changed", k.call(Call{Op: Reset, Name: "none"}).Changed, false)
	k.use(old).has(10)
	k.use(other).has(44)
	equal(t, "changed", k.call(Call{Op: Reset}).Changed, true)
	equal(t, "usage", k.Usage, Usage{})
}

func TestUsageCarriesOverOnce(t *testing.T) {
	for _, a := range algorithms {
		forEachAlgorithm(t, func(t *testing.T, b Algorithm) {
			old, next := Limit{Algorithm: a, Limit: 10, Per: day}, Limit{Algorithm: b, Limit: 10, Per: time.Second}
			k := newKey(t, old)
			k.allow(8, 2)
			k.use(next).allow(1, 1)
			k.use(old).has(1)
			k.after(time.Minute).Prune(k.now)
			k.use(next).allow(1, 9)
		})
	}
}

func TestDefinitionsTakingTurnsDoNotLockAKeyOut(t *testing.T) {
	turns := []Limit{{Algorithm: FixedWindow, Limit: 10, Per: time.Minute}, {Algorithm: SlidingLog, Limit: 10, Per: time.Minute}}
	k := newKey(t, turns[0])
	k.allow(10, 0)
	k.at(30*time.Second).use(turns[1]).deny(1, time.Minute)
	k.at(time.Minute).Prune(k.now)
	k.use(turns[0]).allow(1, 9)
	k.at(90*time.Second).use(turns[1]).allow(1, 8)
}

func TestChangingBackMuchLaterCarriesOverAgain(t *testing.T) {
	old := Limit{Limit: 10, Per: time.Second}
	k := newKey(t, old)
	k.allow(1, 9)
	k.use(Limit{Algorithm: FixedWindow, Limit: 10, Per: day}).allow(1, 8)
	k.after(2*time.Hour).allow(1, 7)
	equal(t, "bytes once the old limit is forgotten", k.Bytes(), 0)
	k.use(old).has(7)
}

func TestUnmentionedLimitCountsForAnHour(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		old := Limit{Name: "old", Algorithm: a, Limit: 10, Per: time.Minute}
		next := Limit{Name: "next", Algorithm: FixedWindow, Limit: 100, Per: day}
		k := newKey(t, old, next)
		k.allow(6, 4)
		k.use(next).allow(1, 93)
		k.use(old, next).has(3)
		k.after(time.Hour).Prune(k.now)
		equal(t, "bytes", k.Bytes(), 0)
		k.use(next).has(93)
	})
}

func TestLimitsOfAKeyAreBounded(t *testing.T) {
	named := func(i int) Limit { return Limit{Name: fmt.Sprint(i), Limit: 10, Per: day} }
	k, other := newKey(t, named(0)), newKey(t, named(0))
	for i := range 100 {
		k.use(named(i)).do(Charge, 1)
		other.use(named(-i)).do(Charge, 1)
	}
	equal(t, "limits", len(k.Inspect(k.now, 0)), maxCells)
	k.Merge(&other.Usage, Everything, Everything, k.now)
	equal(t, "limits after a merge", len(k.Inspect(k.now, 0)), maxCells)
}

func TestWeights(t *testing.T) {
	const top = Levels - 1
	is := func(t *testing.T, what string, w Weight, level int, protected bool) {
		t.Helper()
		equal(t, what, []any{w.Level(), w.Protected()}, []any{level, protected})
	}
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		k := newKey(t, Limit{Algorithm: a, Limit: 10, Per: time.Hour})
		is(t, "1 of 10", k.allow(1, 9).Weight, top-4, false)
		is(t, "4 of 10", k.allow(3, 6).Weight, top-2, false)
		is(t, "5 of 10", k.allow(1, 5).Weight, top-1, true)
		is(t, "10 of 10", k.allow(5, 0).Weight, top, true)
		is(t, "a debt", k.do(Charge, 5).Weight, top, true)
		equal(t, "drained", k.after(2*time.Hour).Weigh(k.now), Empty)
		k.Prune(k.now)
		equal(t, "pruned", k.Usage, Usage{})

		brief := Limit{Algorithm: a, Limit: 1, Per: time.Minute}
		is(t, "short-lived", k.use(brief).allow(1, 0).Weight, top, false)
		k = newKey(t, brief)
		k.limits, _ = NewLimits([]Limit{brief}, true)
		is(t, "strict", k.allow(1, 0).Weight, top, true)
	})
	is(t, "calendar", newKey(t, Limit{Limit: MaxAmount, Calendar: Day}).allow(1, MaxAmount-1).Weight, 0, true)
}

func TestInspect(t *testing.T) {
	k := newKey(t, Limit{Algorithm: SlidingLog, Limit: 5, Per: time.Minute})
	for cost := range int64(4) {
		k.after(time.Second).do(Charge, cost)
	}
	equal(t, "inspection", k.Inspect(k.now, 2), []Inspection{{
		Limit: *k.limits.At(0), Used: 6, ResetAfter: time.Minute,
		Admissions: []Admission{{k.now.Wall, 3}, {k.now.Wall - int64(time.Second), 2}},
	}})
}

func TestUsageIsSmall(t *testing.T) {
	if size := unsafe.Sizeof(Usage{}); size > 40 {
		t.Fatalf("a Usage has %d bytes", size)
	}
}

func manyLimits(n int) []Limit {
	limits := make([]Limit, n)
	for i := range limits {
		limits[i] = Limit{Name: fmt.Sprint("limit", i), Algorithm: algorithms[i%4], Limit: 1000, Per: time.Second}
	}
	return limits
}

func TestResidentKeyAllocatesNothing(t *testing.T) {
	sets := [][]Limit{manyLimits(MaxLimits), {{Limit: 1000, Calendar: Day, Timezone: "Asia/Tokyo"}}}
	for _, l := range manyLimits(4) {
		sets = append(sets, []Limit{l})
	}
	for _, limits := range sets {
		k, same := newKey(t, limits...), compile(t, limits...)
		round := func() {
			k.limits, same = same, k.limits
			for _, op := range []Op{Check, Check, Peek, Charge, Refund} {
				k.after(10*ms).do(op, 1)
			}
			k.do(Check, 1000)
			k.Weigh(k.now)
		}
		for range 100 {
			round()
		}
		equal(t, fmt.Sprint("allocations under ", limits), testing.AllocsPerRun(100, round), 0)
	}
}

func TestNewKeyAllocatesNothing(t *testing.T) {
	for _, a := range []Algorithm{TokenBucket, FixedWindow, SlidingWindow} {
		limits := compile(t, Limit{Algorithm: a, Limit: 10, Per: time.Second})
		equal(t, a.String(), testing.AllocsPerRun(100, func() {
			var u Usage
			u.Apply(&Call{Limits: limits, Cost: 1}, newYear, nil)
		}), 0)
	}
}

// heapOfEach returns how much the heap grows for each of n calls.
func heapOfEach(n int, build func(i int)) float64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for i := range n {
		build(i)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	return (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / float64(n)
}

func TestBytesMatchesTheHeap(t *testing.T) {
	for _, limits := range [][]Limit{manyLimits(2), manyLimits(3)[2:], manyLimits(11), manyLimits(MaxLimits)} {
		for _, hits := range []int{1, 40} {
			call, usages := Call{Limits: compile(t, limits...), Cost: 1}, make([]Usage, 1000)
			heap := heapOfEach(len(usages), func(i int) {
				for range hits {
					usages[i].Apply(&call, newYear, nil)
				}
			})
			if bytes := float64(usages[0].Bytes()); bytes < 0.9*heap || bytes > 1.1*heap {
				t.Errorf("%d limits, %d hits: Bytes is %.0f, and the heap grew by %.0f", len(limits), hits, bytes, heap)
			}
		}
	}
}
