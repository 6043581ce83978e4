package store

import (
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/algo"
)

const (
	budget = 1 << 20
	// room is how many short keys fit in the budget.
	room = budget / (listBytes + 64)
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
			if gone := room/4 + room/2 - f.resident("old", room/4) - f.resident("new", room/2); gone > room/100 || f.Evicted() != uint64(gone) {
				t.Errorf("%d live keys went to make room for %d, and %d were counted", gone, room/4, f.Evicted())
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
			before := f.Used()
			f.fill("sample", 1, c.flood, 1)
			for each := f.Used() - before; int64(flood)*each < 10*budget; flood++ {
				if f.do(algo.Check, c.flood, fmt.Sprint("f", flood), 1); f.Used() > budget {
					t.Fatalf("%d bytes are used", f.Used())
				}
			}
			if left := f.resident("p", protected); left != protected {
				t.Errorf("%d of %d protected keys are left", left, protected)
			}
			if gone := protected + 1 + flood - f.keys(); f.Evicted() != uint64(gone) {
				t.Errorf("%d live keys went, and %d were counted", gone, f.Evicted())
			}
			f.audit(t)
		})
	}
}

func TestProtectedKeysOutliveAFloodOfKeysWithTheirOwnLimits(t *testing.T) {
	// Collections come only when asked for, so that their timing decides nothing.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const protected = room / 4
	f := newFixture(budget, 16)
	f.fill("p", protected, hourly, 10)
	for round := range 6 {
		for i := round * room; i < (round+1)*room; i++ {
			f.do(algo.Check, f.inline(t, 10+i), fmt.Sprint(i), 1)
		}
		collect()
	}
	if left := f.resident("p", protected); left != protected || f.Evicted() == 0 {
		t.Errorf("%d of %d protected keys are left, after %d evictions", left, protected, f.Evicted())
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
		f := newFixture(3*each*(listBytes+64), 1)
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
	if f.audit(t); f.keys() != 100 || f.byClass[heavy].Load() != 0 {
		t.Errorf("%d keys are left, and %d bytes are protected", f.keys(), f.byClass[heavy].Load())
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
	if n == 0 || f.Used() > budget/reserveShare {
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
