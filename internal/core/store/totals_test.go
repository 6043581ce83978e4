package store

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
)

// The fixture's clock starts on 10 January.
const toFebruary = 22 * 24 * time.Hour

func (f *fixture) totals() map[string]int64 {
	used := make(map[string]int64)
	for _, t := range f.tables {
		t.closeAllWindows(f.now)
		t.Totals(f.now.Wall, func(_, key string, total Total) { used[key] += total.Used })
	}
	return used
}

func TestATotalLastsUntilTheNextWindowEnds(t *testing.T) {
	r := newReplica(t)
	for _, key := range []string{"busy", "idle", "reset"} {
		r.do(algo.Charge, monthly, key, 7)
	}
	r.advance(toFebruary)
	r.do(algo.Charge, monthly, "busy", 1)
	r.do(algo.Reset, monthly, "reset", 0)
	r.sweep()
	r.sweep()
	r.advance(28*24*time.Hour - 1)
	if got := r.fork().totals(); !maps.Equal(got, map[string]int64{"busy": 7, "idle": 7, "reset": 7}) {
		t.Errorf("at the end of February, the totals are %v", got)
	}
	r.advance(1)
	if got := r.totals(); !maps.Equal(got, map[string]int64{"busy": 1}) {
		t.Errorf("in March, the totals are %v", got)
	}
	r.audit(t)
}

func TestTotalsThatWereCountedApartAddUp(t *testing.T) {
	a := newReplica(t)
	a.do(algo.Charge, monthly, "k", 100)
	b := a.fork()
	for _, r := range []*replica{a, b} {
		r.do(algo.Charge, monthly, "k", 400)
		r.once(algo.Charge, monthly, "k", 5, "on both sides")
		r.advance(toFebruary)
	}
	b.do(algo.Charge, monthly, "k", 3)
	for range 2 {
		if a.merge(b); a.totals()["k"] != 905 || a.do(algo.Peek, monthly, "k", 1).Used != 3 {
			t.Errorf("the totals are %v", a.totals())
		}
	}
}

func TestAClockThatIsBehindAddsToATotal(t *testing.T) {
	f := newFixture(1<<20, 1)
	f.do(algo.Charge, monthly, "k", 100)
	f.advance(toFebruary)
	f.sweep()
	f.now.Wall -= int64(time.Second)
	f.do(algo.Charge, monthly, "k", 3)
	if f.advance(time.Second); f.totals()["k"] != 103 {
		t.Errorf("the totals are %v", f.totals())
	}
}

func TestTotalsThatDoNotFitOrWereEvictedAreMissed(t *testing.T) {
	for keys, lacks := range map[int][2]bool{100: {false, false}, 5000: {false, true}, 20_000: {true, true}} {
		f := newFixture(1<<20, 1)
		f.fill("k", keys, monthly, 1)
		table := f.tables[0]
		got := [2]bool{table.Lacks("p", false, f.now.Wall)}
		if table.Lacks("p", true, f.now.Wall) {
			t.Errorf("with %d keys, January casts doubt on December", keys)
		}
		f.advance(toFebruary)
		kept := len(f.totals())
		if got[1] = table.Lacks("p", true, f.now.Wall); got != lacks || (kept < keys) != lacks[1] {
			t.Errorf("of %d totals %d are kept, and usage and totals are lacking: %v", keys, kept, got)
		}
	}
}

func TestAssignmentsAreNeverEvictedAndNewOnesAreRefusedWhenFull(t *testing.T) {
	f := newFixture(1<<20, 1)
	assign := func(i int, a account.Assignment) bool {
		return f.tables[0].Assign(NewKey("p", fmt.Sprint(i)), a, f.now.Wall, f.stamp)
	}
	count := 0
	for assign(count, "\x03pro") {
		count++
	}
	f.fill("flood", 20_000, monthly, 1)
	if f.audit(t); !assign(0, "\x04gold") || !maps.Equal(f.AssignedTiers(), map[Tier]int{{"p", "pro"}: count - 1, {"p", "gold"}: 1}) || f.Used() > 1<<20 {
		t.Errorf("of %d assignments there are %v", count, f.AssignedTiers())
	}
}

func TestEventsAndGrantsStayInTheirShares(t *testing.T) {
	const budget = 1 << 20
	f := newFixture(budget, 1)
	table, key := f.tables[0], func(i int) *Key { return NewKey("p", fmt.Sprint(i)) }
	f.fill("customer", 100, monthly, 1)
	event := account.Event{Limit: "monthly", Percent: 80, At: f.now.Wall, End: f.in(time.Hour)}
	grant := func(i, id int) bool {
		return table.Grant(key(i), account.Grant{ID: uint64(id), Limit: "monthly", Amount: 1, At: f.now.Wall, Until: f.in(time.Hour)}, f.stamp)
	}
	for id := range account.MaxGrants + 1 {
		if grant(0, id) != (id < account.MaxGrants) {
			t.Fatalf("grant %d of one key was wrongly taken or refused", id)
		}
	}
	var events int64
	for i := 1; i < 10_000; i++ {
		if grant(i, 1); table.SetEvent(key(i), event, f.now.Wall, f.stamp) {
			events++
		}
	}
	f.Trim(f.now)
	f.audit(t)
	if e, g := f.byKind[eventKind].Load(), f.byKind[grantKind].Load(); e > budget/8 || g > budget/16 || f.WaitingEvents() != events || f.resident("customer", 100) != 100 {
		t.Errorf("events take %d bytes and grants %d, and %d of %d events wait", e, g, f.WaitingEvents(), events)
	}

	// A full share still takes the news of a delivery, which then makes room.
	delivered := event
	delivered.Delivered = true
	if !table.SetEvent(key(1), delivered, f.now.Wall, f.stamp) || f.WaitingEvents() != events-1 {
		t.Errorf("after a delivery, %d of %d events wait", f.WaitingEvents(), events)
	}
	if f.sweep(); !table.SetEvent(key(0), event, f.now.Wall, f.stamp) {
		t.Error("a delivery made no room")
	}
}
