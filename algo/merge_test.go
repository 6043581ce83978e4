package algo

import (
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"
)

func merged(t testing.TB, a, b *Usage, mine, theirs int64, now Time) *Usage {
	m := travel(t, a, now, now)
	m.Merge(travel(t, b, now, now), mine, theirs, now)
	return m
}

func amounts(u *Usage, now Time) map[string]int64 {
	used := map[string]int64{}
	for _, in := range live(u, now) {
		used[fmt.Sprint(in.Limit.Name, in.Limit.Algorithm, in.Limit.Per)] = in.Used
	}
	return used
}

func TestMergeLaws(t *testing.T) {
	for seed := range uint64(2000) {
		w, sides := newWorld(seed), [2]*Usage{{}, {}}
		for step := range 20 {
			if step == 8 {
				sides[1] = travel(t, sides[0], w.now, w.now)
			}
			sides[w.IntN(2)].Apply(w.next(t), w.now, nil)
		}
		a, b, mine, theirs := sides[0], sides[1], w.upTo(Everything), w.upTo(Everything)
		what, now := fmt.Sprint("seed ", seed, ": "), w.now
		ab, all := amounts(merged(t, a, b, mine, theirs, now), now), amounts(merged(t, a, b, Everything, Everything, now), now)
		equal(t, what+"b with a", amounts(merged(t, b, a, theirs, mine, now), now), ab)
		equal(t, what+"a with a", live(merged(t, a, a, 0, 0, now), now), live(a, now))
		equal(t, what+"a with nothing", live(merged(t, a, new(Usage), Everything, 0, now), now), live(a, now))
		equal(t, what+"a with its reset", len(live(merged(t, a, new(Usage), 0, 0, now), now)), 0)
		equal(t, what+"Cost covers all", amounts(merged(t, a, new(Usage), a.Cost(now), 0, now), now), amounts(a, now))
		for _, part := range []map[string]int64{ab, amounts(a, now), amounts(b, now)} {
			for limit, used := range part {
				if all[limit] < used {
					t.Fatalf("%s%s has %d in a part, and %d in the sum of everything", what, limit, used, all[limit])
				}
			}
		}
	}
}

// plus is the twin of an algorithm's plus.
func (w *twin) plus(other *twin, amount, now int64) *twin {
	added := less(other.missing, w.refilled(other.since, now))
	if most := big.NewRat(amount, 1); most.Cmp(added) < 0 {
		added = most
	}
	sum := &twin{w.Limit, added.Add(added, less(w.missing, w.refilled(w.since, now))), now, slices.Clone(w.admissions)}
	for _, a := range slices.Backward(other.admissions) {
		a.Cost = min(a.Cost, amount)
		sum.admissions, amount = append(sum.admissions, a), amount-a.Cost
	}
	return sum
}

// A third twin gets every charge of both sides, and so has the true usage.
func TestMergeAgreesWithTwins(t *testing.T) {
	for seed := range uint64(400) {
		w := newWorld(seed)
		l := Limit{Algorithm: algorithms[seed%4], Limit: 1 + w.upTo(1000), Per: time.Second}
		keys, apart := [2]*key{newKey(t, l), newKey(t, l)}, [2]int64{}
		twins := [3]*twin{}
		for i := range twins {
			twins[i] = &twin{Limit: l, missing: new(big.Rat)}
		}
		now, parted, fork := newYear, newYear.Wall, w.IntN(20)
		for step := range 20 {
			now = later(now, time.Duration(w.upTo(int64(200*ms))))
			cost, side := 1+w.upTo(l.Limit), w.IntN(2)
			twins[2].add(now.Wall, cost)
			for i, k := range keys {
				if k.now = now; step < fork || i == side {
					k.do(Charge, cost)
					twins[i].add(now.Wall, cost)
				}
			}
			if step >= fork {
				apart[side] += cost
			} else {
				parted = now.Wall
			}
		}
		ab, ba := twins[0].plus(twins[1], apart[1], now.Wall), twins[1].plus(twins[0], apart[0], now.Wall)
		m := merged(t, &keys[0].Usage, &keys[1].Usage, apart[0], apart[1], now)
		equal(t, fmt.Sprint("seed ", seed), m.Inspect(now, 0)[0].Used, min(ab.used(now.Wall), ba.used(now.Wall)))
		for range 25 {
			got, least, most := m.Inspect(now, 0)[0].Used, twins[2].used(now.Wall), twins[2].used(now.Wall)
			if l.Algorithm == TokenBucket { // each side has had its own refill
				least = max(least-floor(twins[2].refilled(parted, twins[2].since))-1, twins[0].used(now.Wall), twins[1].used(now.Wall))
				most = maxUsed
			}
			if got < least || got > most {
				t.Fatalf("seed %d: %v has %d used; want %d to %d", seed, l.Algorithm, got, least, most)
			}
			now = later(now, 90*ms)
		}
	}
}

func TestUsageCountedApartAddsUp(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		l := Limit{Algorithm: a, Limit: 1000, Per: day}
		k, other := newKey(t, l), newKey(t, l)
		k.allow(500, 500)
		other.allow(500, 500)
		k.Merge(&other.Usage, 400, 400, k.now)
		k.has(100)
	})
}

func TestMergeKeepsTheLaterWindow(t *testing.T) {
	for a, remaining := range map[Algorithm]int64{FixedWindow: 8, SlidingWindow: 1} {
		l := Limit{Algorithm: a, Limit: 10, Per: time.Minute}
		behind, ahead := newKey(t, l), newKey(t, l).at(time.Minute)
		behind.allow(7, 3)
		ahead.allow(2, 8)
		behind.Merge(&ahead.Usage, 7, 2, behind.now)
		behind.at(time.Minute).has(remaining)
	}
}

func TestMergeAcrossAChangeOfAlgorithm(t *testing.T) {
	limits := []Limit{{Limit: 100, Per: day}, {Algorithm: SlidingLog, Limit: 100, Per: day}}
	for range limits {
		slices.Reverse(limits)
		heavy, light := newKey(t, limits[0]), newKey(t, limits[1])
		heavy.allow(90, 10)
		light.allow(5, 95)
		light.Merge(&heavy.Usage, 5, 90, light.now)
		light.has(5)
	}
}
