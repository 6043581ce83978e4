package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

var modelAPI = limitsOf(false,
	algo.Limit{Name: "requests", Limit: 1000, Calendar: algo.Month},
	algo.Limit{Name: "tokens", Unit: "tokens", Limit: 1_000_000, Calendar: algo.Month},
	algo.Limit{Name: "streams", Algorithm: algo.Concurrency, Limit: 10, Lease: time.Minute},
)

func modelCall(op algo.Op, tokens int64) *algo.Call {
	return &algo.Call{Op: op, Limits: modelAPI, Cost: 1, Costs: map[string]int64{"tokens": tokens}}
}

func (f *fixture) reserve(key, id string, tokens int64) {
	call := modelCall(algo.Check, tokens)
	call.Slot = SlotOf(id)
	f.table(key).Apply(new(algo.Decision), NewKey(f.policy, key), call, f.now, nil, f.stamp)
	f.table(key).Issue(NewKey(f.policy, key), id, call, f.now, f.stamp)
}

func (f *fixture) settle(key, id string, tokens int64) Settling {
	return f.table(key).Settle(NewKey(f.policy, key), id, modelCall(algo.Settle, tokens), f.now, f.stamp)
}

func (f *fixture) expectModel(t *testing.T, want string) {
	t.Helper()
	each := make([]algo.Standing, modelAPI.Len())
	f.table("k").Apply(new(algo.Decision), NewKey(f.policy, "k"), modelCall(algo.Peek, 0), f.now, each, version.Stamp{})
	if got := fmt.Sprint(each[0].Used, each[1].Used, each[2].Used); got != want {
		t.Errorf("the key has used %s, want %s", got, want)
	}
}

func TestWorkThatWasDoneApartIsMerged(t *testing.T) {
	for name, test := range map[string]struct {
		apart func(a, b *replica)
		want  string
	}{
		"each unit adds up":       {func(a, b *replica) { a.reserve("k", "a", 400); b.reserve("k", "b", 4000) }, "4 6400 4"},
		"a freed slot stays free": {func(a, b *replica) { a.settle("k", "1", 200); b.reserve("k", "b", 7) }, "3 1207 2"},
		"though the other side renewed it": {func(a, b *replica) {
			b.tables[0].Renew(NewKey("p", "k"), "1", modelAPI, b.now, b.stamp)
			a.settle("k", "1", 1000)
		}, "2 2000 1"},
		"or has forgotten the key": {func(a, b *replica) {
			a.settle("k", "1", 1000)
			a.settle("k", "2", 1000)
			a.sweep()
			a.sweep()
			b.reserve("k", "b", 0)
		}, "3 2000 1"},
		"one id got a ticket on each side": {func(a, b *replica) {
			for i, r := range []*replica{a, b} {
				r.advance(time.Duration(i + 1))
				ticket := fmt.Sprint("try", i)
				r.reserve("k", ticket, 50)
				applied := Applied{At: r.now.Wall, Cost: 1, Units: []UnitCost{{Unit: "tokens", Cost: 50}}, Ticket: ticket}
				r.tables[0].Remember(NewKey("p", "k"), algo.Check, "id", applied, r.stamp)
			}
		}, "3 2050 3"},
		"settled up on both sides": {func(a, b *replica) { a.settle("k", "1", 1500); b.settle("k", "1", 1500) }, "2 2500 1"},
		"settled down on both sides": {func(a, b *replica) {
			a.reserve("k", "a", 900)
			b.reserve("k", "b", 900)
			a.settle("k", "1", 300)
			b.settle("k", "1", 300)
		}, "4 3100 3"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newReplica(t)
			a.reserve("k", "1", 1000)
			a.reserve("k", "2", 1000)
			b := a.fork()
			test.apart(a, b)
			mirrorA, mirrorB := a.fork(), b.fork()
			for range 2 {
				a.merge(b)
				a.expectModel(t, test.want)
			}
			mirrorB.merge(mirrorA)
			mirrorB.expectModel(t, test.want)
		})
	}
}

func TestEachUnitHasItsOwnSlack(t *testing.T) {
	f := newFixture(1<<30, 1)
	f.tables[0].Track(Backup, true, f.stamp)
	limits := limitsOf(false, *modelAPI.At(0), *modelAPI.At(1)) // 10 requests, and 10,000 tokens
	for key, test := range map[string]struct{ tokens, checks int64 }{"requests": {100, 11}, "tokens": {2500, 5}} {
		for n := int64(1); n <= test.checks; n++ {
			call := modelCall(algo.Check, test.tokens)
			call.Limits = limits
			if out := f.tables[0].Apply(new(algo.Decision), NewKey("p", key), call, f.now, nil, f.stamp); out.Wait != (n == test.checks) {
				t.Errorf("%s: check %d waits: %t", key, n, out.Wait)
			}
		}
	}
}

func TestFloodsOfPenaltiesAndTicketsStayInTheirShares(t *testing.T) {
	const budget = 4 << 20
	f := newFixture(budget, 8)
	penalty := &algo.Penalty{Block: []time.Duration{time.Minute, time.Hour}, ForgetAfter: time.Hour}
	strike := func(key string) { f.table(key).Strike(NewKey("p", key), penalty, f.now.Wall, f.stamp) }
	f.fill("customer", 1000, monthly, 1)
	strike("repeater")
	strike("repeater")
	quiet := "0"
	for i := 0; f.table(quiet) == f.table("busy"); i++ {
		quiet = fmt.Sprint(i)
	}
	f.reserve(quiet, "first", 1)
	for i := range 30_000 {
		f.advance(time.Microsecond)
		strike(fmt.Sprint("guesser", i))
		f.table("busy").Issue(NewKey("p", "busy"), fmt.Sprint(i), modelCall(algo.Check, 1), f.now, f.stamp)
		f.Trim(f.now)
	}
	f.audit(t)
	if taken := f.byKind[penaltyKind].Load() + f.byKind[ticketKind].Load(); taken > budget/4 || f.resident("customer", 1000) != 1000 {
		t.Errorf("they take %d bytes, and %d customers are left", taken, f.resident("customer", 1000))
	}
	if !f.override("blocked", Override{Until: f.in(time.Hour)}) || f.table("repeater").Strikes(NewKey("p", "repeater")).Count != 2 {
		t.Error("an override was refused, or the longest block has gone")
	}
	if _, protected := f.Evictions(); protected == 0 || f.settle(quiet, "first", 1) != Settled || f.settle("busy", "0", 1) != NoTicket {
		t.Errorf("%d evictions were counted, or the wrong tickets have gone", protected)
	}
}

func TestAbandonedTicketsDoNotPushOutThoseOfABusyKey(t *testing.T) {
	f := newFixture(4<<20, 64)
	noLease := &algo.Call{Op: algo.Check, Limits: monthly, Cost: 1}
	issue := func(key string, id int) {
		f.table(key).Issue(NewKey("p", key), fmt.Sprint(id), noLease, f.now, f.stamp)
	}
	for i := range 5000 {
		issue(fmt.Sprint("gone", i), i)
	}
	f.advance(2 * ticketUse)
	f.sweep()
	const streams = 300 // far more than a table's even part
	for i := range streams {
		issue("busy", i)
	}
	f.advance(time.Minute)
	f.sweep()
	for i := range streams {
		if f.settle("busy", fmt.Sprint(i), 1) != Settled {
			t.Fatalf("ticket %d was dropped while in use", i)
		}
	}
}
