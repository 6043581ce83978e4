package store

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/algo"
)

const (
	budget = 1 << 20
	// room is how many short keys fit in the budget.
	room = budget / (overheadBytes + 80)
)

func TestDrainedKeysGoFirst(t *testing.T) {
	for name, cost := range map[string]int64{"once light": 1, "once exhausted": 10} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(budget, 16)
			f.fill("old", room/4, hourly, 1)
			f.fill("brief", room/2, single(algo.TokenBucket, 10, time.Second), cost)
			f.advance(time.Second)
			f.fill("new", room/2, hourly, 1)
			// The order across tables is approximate: one that has been swept may
			// be chosen again before all the others have.
			if gone := room/4 + room/2 - f.resident("old", room/4) - f.resident("new", room/2); gone > room/100 || f.evicted() != uint64(gone) {
				t.Errorf("%d live keys went to make room for %d, and %d were counted", gone, room/4, f.evicted())
			}
		})
	}
}

func TestProtectedKeysOutliveAFlood(t *testing.T) {
	for _, c := range []struct {
		name          string
		limits, flood *algo.Limits
		cost          int64
	}{
		{"half used", hourly, hourly, 5},
		{"any strict usage", strict, hourly, 1},
		{"any calendar usage", monthly, hourly, 1},
		{"exhausted, in a strict flood", strict, strict, 10},
		{"exhausted, in a calendar flood", monthly, monthly, 10},
		{"exhausted, in a flood of large keys", hourly, sixteen, 10},
	} {
		t.Run(c.name, func(t *testing.T) {
			const protected = room / 2
			f, flood := newFixture(budget, 64), 0
			f.fill("p", protected, c.limits, c.cost)
			before := f.table("sample0").Bytes()
			f.fill("sample", 1, c.flood, 1)
			for each := f.table("sample0").Bytes() - before; int64(flood)*each < 10*budget; flood++ {
				if f.do(algo.Check, c.flood, fmt.Sprint("f", flood), 1); f.Used() > budget {
					t.Fatalf("%d bytes are used", f.Used())
				}
			}
			if left := f.resident("p", protected); left != protected {
				t.Errorf("%d of %d protected keys are left", left, protected)
			}
			if gone := protected + 1 + flood - f.keys(); f.evicted() != uint64(gone) {
				t.Errorf("%d live keys went, and %d were counted", gone, f.evicted())
			}
			f.audit(t)
		})
	}
}

func TestProtectedKeysOutliveAFloodOfKeysWithTheirOwnLimits(t *testing.T) {
	const protected = room / 4
	f := newFixture(budget, 16)
	f.fill("p", protected, hourly, 10)
	for round := range 6 {
		for i := round * room; i < (round+1)*room; i++ {
			f.do(algo.Check, f.inline(t, 10+i), fmt.Sprint(i), 1)
		}
	}
	if left := f.resident("p", protected); left != protected || f.evicted() == 0 {
		t.Errorf("%d of %d protected keys are left, after %d evictions", left, protected, f.evicted())
	}
}

func TestNewKeysReachTheirLimitAmongProtectedKeys(t *testing.T) {
	for name, limits := range map[string]*algo.Limits{"light": hourly, "strict": strict} {
		t.Run(name, func(t *testing.T) {
			f, allowed := newFixture(budget, 16), 0
			f.fill("p", 2*room, hourly, 10)
			for range 20 {
				for i := range 100 {
					if f.do(algo.Check, limits, fmt.Sprint("new", i), 1).Allowed {
						allowed++
					}
				}
			}
			if allowed != 100*10 {
				t.Errorf("100 keys with a limit of 10 were allowed %d", allowed)
			}
		})
	}
}

func TestActiveLightKeysSurviveAFlood(t *testing.T) {
	for name, protected := range map[string]int{"alone": 0, "among protected keys": room} {
		t.Run(name, func(t *testing.T) {
			const active, rounds = 20, 300
			f, limits := newFixture(budget, 4), single(algo.TokenBucket, 1e6, time.Hour)
			f.fill("p", protected, hourly, 10)
			for round := range rounds {
				f.fill("active", active, limits, 1)
				f.fill(fmt.Sprint(round, "-"), room/100, hourly, 1)
				if left := f.resident("active", active); left != active {
					t.Fatalf("round %d: %d of %d active keys are left", round, left, active)
				}
			}
		})
	}
}

func TestTheFirstEvictionsTakeTheKeysLongestUnused(t *testing.T) {
	// An age counts sweeps in 16 bits.
	for _, sweeps := range []int{1, math.MaxUint16 - 1} {
		const each = 20
		f := newFixture(int64(3*each*(overheadBytes+80)+definitionBytes+monthly.Bytes()), 1)
		f.fill("used", each, monthly, 1)
		f.fill("idle", each, monthly, 1)
		for range sweeps {
			f.sweep()
		}
		f.fill("used", each, monthly, 1)
		for range 4 {
			f.sweep()
		}
		f.fill("new", each+each/2, monthly, 1)
		if idle, used := f.resident("idle", each), f.resident("used", each); idle > each/2 || used != each {
			t.Errorf("after %d sweeps, %d idle keys are left, and %d used ones", sweeps, idle, used)
		}
	}
}

func TestSweepEndsProtectionThatHasDrained(t *testing.T) {
	f := newFixture(budget, 4)
	f.fill("k", 100, hourly, 10)
	f.advance(50 * time.Minute)
	f.sweep()
	if f.audit(t); f.keys() != 100 || f.Protected() != 0 {
		t.Errorf("%d keys are left, and %d bytes are protected", f.keys(), f.Protected())
	}
}

func (f *fixture) fillOverrides() (n int) {
	for n < room && f.override(fmt.Sprint("o", n), Override{Until: f.in(1000 * time.Hour)}) {
		n++
	}
	return n
}

func TestOverridesAreBoundedAndNeverEvicted(t *testing.T) {
	f := newFixture(budget, 4)
	if f.override(strings.Repeat("k", budget), Override{Until: f.in(time.Hour)}) {
		t.Fatal("an override as large as the budget was accepted")
	}
	n := f.fillOverrides()
	if n == 0 || f.Used() > budget/8 {
		t.Fatalf("%d overrides take %d bytes", n, f.Used())
	}
	if !f.override("o0", Override{Allow: true, Until: f.in(time.Hour)}) {
		t.Error("an override cannot be changed when there is no room for a new one")
	}
	f.fill("flood", 10*room, hourly, 10)
	for i := range n {
		if !f.overridden(fmt.Sprint("o", i)) {
			t.Fatalf("override %d is gone", i)
		}
	}
}

func TestLiftingAnOverrideMakesRoom(t *testing.T) {
	f := newFixture(budget, 4)
	n := f.fillOverrides()
	f.override(fmt.Sprint("o", n-1), Override{})
	f.sweep()
	if !f.override(fmt.Sprint("o", n), Override{Until: f.in(time.Hour)}) {
		t.Error("there is still no room")
	}
}

// doubtful counts how many of fill's keys get a doubtful answer.
func (f *fixture) doubtful(prefix string, n int, limits *algo.Limits) (count int) {
	for i := range n {
		if f.do(algo.Peek, limits, fmt.Sprint(prefix, i), 1).Doubtful {
			count++
		}
	}
	return count
}

func TestCustomersOutliveAFloodOfInventedKeys(t *testing.T) {
	quota := limitsOf(false, algo.Limit{Limit: 100_000, Calendar: algo.Month})
	for _, c := range []struct {
		name, policy string
		limits       *algo.Limits
	}{
		{"the same policy", "quota", quota},
		{"another calendar policy", "other", monthly},
		{"1 a day", "other", single(algo.TokenBucket, 1, 24*time.Hour)},
	} {
		t.Run(c.name, func(t *testing.T) {
			const customers = room / 3
			f := newFixture(budget, 16).under("quota")
			for i := range customers {
				f.do(algo.Check, quota, fmt.Sprint("c", i), 2<<(i%16))
			}
			f.under(c.policy).fill("invented", 10*room, c.limits, 1)
			if left, doubtful := f.under("quota").resident("c", customers), f.doubtful("c", customers, quota); left != customers || doubtful != 0 {
				t.Errorf("%d of %d customers are left, and %d are doubtful", left, customers, doubtful)
			}
			if got, want := f.do(algo.Check, quota, "newcomer", 1).Doubtful, c.policy == "quota"; got != want {
				t.Errorf("a new customer's being doubtful is %v", got)
			}
			f.audit(t)
		})
	}
}

func TestPoliciesShareMemoryFairly(t *testing.T) {
	for name, cost := range map[string]int64{"light": 1, "protected": 10} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(budget, 16)
			f.under("small").fill("k", room/10, hourly, cost)
			f.under("early").fill("k", 2*room, hourly, cost)
			f.under("late").fill("k", 2*room, hourly, cost)
			small, early, late := f.under("small").resident("k", room/10), f.under("early").resident("k", 2*room), f.under("late").resident("k", 2*room)
			if small != room/10 || min(early, late) < room*4/10 {
				t.Errorf("%d, %d and %d keys are left, of %d that fit", small, early, late, room)
			}
		})
	}
}

func TestInventedPoliciesAreBounded(t *testing.T) {
	const customers = 20
	f := newFixture(budget, 4)
	f.fill("c", customers, hourly, 10)
	for i := range 4 * room {
		f.under(fmt.Sprint(i)).do(algo.Check, hourly, fmt.Sprint(i), 10)
	}
	if f.audit(t); f.under("p").resident("c", customers) != customers || len(f.ledger.groups) > maxGroups || f.byKind[evictionKind].Load() > budget/16 {
		t.Errorf("%d customers are left, with %d groups and %d bytes of eviction records", f.resident("c", customers), len(f.ledger.groups), f.byKind[evictionKind].Load())
	}
	for i := range 4 * room {
		if o := f.under(fmt.Sprint(i)).do(algo.Peek, hourly, fmt.Sprint(i), 1); o.Allowed && !o.Doubtful {
			t.Fatalf("key %d was lost in silence", i)
		}
	}
}

func TestMoreCustomersThanFitAreNeverLostInSilence(t *testing.T) {
	const customers = room * 112 / 100
	f, admitted := newFixture(budget, 4), make([]int, customers)
	random := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		for _, i := range random.Perm(customers) {
			if o := f.do(algo.Check, monthly, fmt.Sprint(i), 1); o.Allowed && !o.Doubtful {
				admitted[i]++
			}
		}
	}
	if _, protected := f.Evictions(); slices.Max(admitted) != 10 || protected == 0 {
		t.Errorf("a customer was admitted %d times with no doubt, and %d protected keys were evicted", slices.Max(admitted), protected)
	}
	for i, n := range admitted {
		if o := f.do(algo.Peek, monthly, fmt.Sprint(i), 1); n < 10 && !o.Doubtful {
			t.Fatalf("customer %d had doubtful answers, and now has none", i)
		}
	}
	t.Logf("%d of %d customers are doubtful", f.doubtful("", customers, monthly), customers)
	f.advance(31 * 24 * time.Hour)
	if n := f.doubtful("", customers, monthly); n != 0 {
		t.Errorf("%d are still doubtful in the next month", n)
	}
}

func TestDoubtTravelsWithTheKeys(t *testing.T) {
	for _, feed := range []Feed{Backup, Disk} {
		f, copied := newFixture(budget/16, 1), newFixture(budget, 1)
		f.tables[0].Track(feed, true, f.stamp)
		for round := range 8 {
			f.fill(fmt.Sprint(round, "-"), room/64, monthly, 1)
			copied.load(t, f.take(feed, false))
			f.tables[0].Acknowledge(f.stamp)
		}
		f.fill("0-", 10, monthly, 5) // evicted, and made again
		copied.load(t, f.take(feed, false))
		if again, absent, stayed := copied.doubtful("0-", 10, monthly), copied.doubtful("x", 10, monthly), copied.doubtful("1-", 10, monthly); again != 10 || absent != 10 || stayed != 0 {
			t.Errorf("feed %d: of 10 each, %d keys made again, %d absent ones and %d that it kept are doubtful", feed, again, absent, stayed)
		}
	}
}

func TestAnOrdinaryFloodLosesNothingProtected(t *testing.T) {
	for _, limits := range []*algo.Limits{
		single(algo.TokenBucket, 1, time.Second), single(algo.FixedWindow, 2, time.Second),
		single(algo.SlidingWindow, 1, time.Minute), single(algo.SlidingLog, 1, time.Minute), hourly,
	} {
		f := newFixture(budget, 16)
		f.under("quota").fill("c", room/2, monthly, 1)
		f.under("flood").fill("k", 3*room, limits, 1)
		if live, protected := f.Evictions(); live == 0 || protected != 0 || f.doubtful("k", 3*room, limits) != 0 {
			t.Errorf("%v: %d live keys were evicted, %d of them protected, or some are doubtful", limits.At(0), live, protected)
		}
	}
}

func TestDeferSparesProtectedKeysForAWhile(t *testing.T) {
	f := newFixture(budget, 16)
	f.Defer(true)
	f.fill("k", room*11/10, monthly, 1)
	if f.evicted() != 0 || f.Protected() <= f.ProtectedRoom() {
		t.Errorf("%d were evicted, and %d bytes are protected", f.evicted(), f.Protected())
	}
	if f.fill("more", room, monthly, 1); f.Used() > budget*9/8 {
		t.Errorf("%d bytes are used", f.Used())
	}
	f.Defer(false)
	if f.Trim(f.now); f.Used() > budget {
		t.Errorf("%d bytes are used with nothing to give up", f.Used())
	}
}

func TestTablesUsedAtOnceKeepTheAccounts(t *testing.T) {
	f := newFixture(budget/8, 4)
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			for i := range room {
				key := fmt.Sprint(worker, "-", i%1000)
				table, call := f.table(key), algo.Call{Limits: []*algo.Limits{hourly, monthly, longLog}[i%3], Cost: 1}
				table.Lock()
				table.Apply(new(algo.Decision), NewKey(fmt.Sprint(i%200), key), &call, f.now, nil, f.stamp)
				table.Unlock()
				f.Trim(f.now)
			}
		})
	}
	wg.Wait()
	if f.audit(t); f.Used() > budget/8 {
		t.Errorf("%d bytes are used", f.Used())
	}
}
