package algo

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// daily is definitions that allow about 10 a day, each in its own way.
var daily = []Limit{
	{Limit: 10, Per: day},
	{Limit: 10, Per: 25 * time.Hour, Burst: 4},
	{Algorithm: FixedWindow, Limit: 10, Per: day},
	{Algorithm: FixedWindow, Limit: 10, Per: 25 * time.Hour},
	{Algorithm: FixedWindow, Limit: 5, Per: 13 * time.Hour},
	{Algorithm: SlidingLog, Limit: 10, Per: day},
	{Algorithm: SlidingLog, Limit: 10, Per: 23 * time.Hour},
	{Algorithm: SlidingWindow, Limit: 10, Per: day},
	{Limit: 10, Calendar: Day},
	{Limit: 10, Calendar: Day, Timezone: "Asia/Tokyo"},
	{Limit: 10, Calendar: Day, Timezone: "America/New_York"},
	{Limit: 70, Calendar: Week},
}

// A greedy caller takes all that it can get, through nodes that it picks in
// runs of any length.
func TestDefinitionsTakingTurnsAdmitNoMoreThanTheLoosest(t *testing.T) {
	const hours, lapsed = 40 * 24, -1
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 3))
		var turns []*Limits
		var alone []*key
		var what []string
		capacity := int64(0)
		for range 2 + random.IntN(2) {
			l := daily[random.IntN(len(daily))]
			l.Name = []string{"quota", "quota", "renamed"}[random.IntN(3)]
			list := []Limit{l, {Name: "rate", Limit: 100, Per: time.Second}}[:1+random.IntN(2)]
			turns, alone, what = append(turns, compile(t, list...)), append(alone, newKey(t, list...)), append(what, fmt.Sprintf("%+v", list))
			capacity = max(capacity, l.Capacity())
		}
		k, run := newKey(t, daily[0]), []int{1, 2, 3, 5, 50}[random.IntN(5)]
		admitted, admittedAlone, turn := 0, make([]int, len(turns)), 0
		reloads, lastUsed := -1, map[*Limits]int64{}
		for hour := range hours {
			k.at(time.Duration(hour) * time.Hour)
			for range 2 {
				if random.IntN(run) == 0 {
					turn = (turn + 1 + random.IntN(len(turns)-1)) % len(turns)
				}
				k.limits = turns[turn]
				if _, known := lastUsed[k.limits]; !known {
					reloads++
				}
				for limits, last := range lastUsed {
					if last != lapsed && k.now.Mono-last >= limits.slowest.period() {
						lastUsed[limits] = lapsed
						reloads++
					}
				}
				for lastUsed[k.limits] = k.now.Mono; k.do(Check, 1).Allowed; {
					admitted++
				}
			}
			if random.IntN(10) == 0 {
				k.Usage = *travel(t, &k.Usage, k.now, k.now)
				k.Prune(k.now)
			}
			loosest := 0
			for i, a := range alone {
				for a.now = k.now; a.do(Check, 1).Allowed; {
					admittedAlone[i]++
				}
				loosest = max(loosest, admittedAlone[i])
			}
			// A definition that is new, or goes unused for a whole period, cannot be told
			// from a reload. That may bring a window's edge forward, or raise a burst.
			if admitted > loosest+reloads*int(capacity) {
				t.Fatalf("seed %d, runs of %d: %d were admitted in %d hours, and %v alone, by %v", seed, run, admitted, hour, admittedAlone, what)
			}
		}
		if admitted < hours/24*10/2 {
			t.Fatalf("seed %d, runs of %d: only %d were admitted, and %v alone, by %v", seed, run, admitted, admittedAlone, what)
		}
	}
}

func TestTwoDefinitionsShareOneLimit(t *testing.T) {
	for _, a := range algorithms {
		forEachAlgorithm(t, func(t *testing.T, b Algorithm) {
			for _, name := range []string{"quota", "renamed"} {
				for _, run := range []int{1, 7, 100} {
					turns := []Limit{{Name: "quota", Algorithm: a, Limit: 100, Per: 300 * day}, {Name: name, Algorithm: b, Limit: 100, Per: 310 * day}}
					k, admitted := newKey(t, turns[0]), 0
					for i := range 400 / run {
						admitted += k.use(turns[i%2]).hits(run)
					}
					equal(t, fmt.Sprint(name, " in runs of ", run), admitted, 100)
				}
			}
		})
	}
}

func TestDenialByARivalSaysWhenToRetry(t *testing.T) {
	loose, tight := Limit{Algorithm: FixedWindow, Limit: 10, Per: time.Hour}, Limit{Name: "renamed", Algorithm: FixedWindow, Limit: 10, Per: 90 * time.Minute}
	k := newKey(t, tight).at(70 * time.Minute)
	k.allow(1, 9)
	k.use(loose).allow(9, 0)
	k.at(90*time.Minute).use(tight).deny(1, 30*time.Minute)
	equal(t, "after a reset by name", k.call(Call{Op: Reset, Name: "renamed"}).Remaining, 10)
}

func TestRollingBackLeavesNoDebt(t *testing.T) {
	tight, mistake := Limit{Limit: 10, Per: day}, Limit{Limit: 1000, Per: time.Second}
	k := newKey(t, tight)
	k.allow(1, 9)
	equal(t, "admitted", k.use(mistake).hits(999), 999)
	k.use(tight).deny(1, day/10)
}
