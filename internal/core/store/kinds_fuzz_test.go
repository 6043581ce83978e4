package store

import (
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
)

// withEveryKind returns a replica that has a record of each kind on the key "k".
func withEveryKind(t testing.TB) *replica {
	r := newReplica(t)
	table, key := r.tables[0], NewKey("p", "k")
	r.do(algo.Check, monthly, "k", 1)
	r.advance(30 * 24 * time.Hour)
	r.sweep()
	r.reserve("k", "open", 900)
	r.reserve("k", "settled", 900)
	r.settle("k", "settled", 200)
	r.override("k", Override{Until: r.in(time.Hour)})
	table.recordLostTotal("p", algo.Window{End: r.now.Wall, NextEnd: r.in(time.Hour)})
	table.Remember(key, algo.Check, "id", Applied{At: r.now.Wall, Cost: 1, Units: []UnitCost{{Unit: "tokens", Cost: 900}}, Ticket: "open"}, r.stamp)
	table.Assign(key, "\x03pro", r.now.Wall, r.stamp)
	table.Grant(key, account.Grant{ID: 1, Limit: "requests", Amount: 5, At: r.now.Wall, Until: r.in(time.Hour)}, r.stamp)
	table.SetEvent(key, account.Event{Limit: "requests", Percent: 80, At: r.now.Wall, End: r.in(time.Hour)}, r.now.Wall, r.stamp)
	table.Strike(key, &algo.Penalty{Block: []time.Duration{time.Minute}, ForgetAfter: time.Hour}, r.now.Wall, r.stamp)
	return r
}

// Loading a record does not read its name or its value, so FuzzLoad cannot reach the
// code that does. This gives any record to one side of a split, and then uses and
// merges both sides.
func FuzzKinds(f *testing.F) {
	seeds := withEveryKind(f).tables[0]
	for i, rules := range kinds {
		k := kind(i)
		if rules != nil && len(seeds.recordsOf(k)) == 0 {
			f.Fatalf("there is no seed of kind %d", k)
		}
		for n, r := range seeds.recordsOf(k) {
			f.Add(uint8(k), n.key, r.value, r.set, r.expires)
			f.Add(uint8(k), n.key[1:], r.value[len(r.value)/2:], r.set+1, r.expires)
		}
	}
	f.Fuzz(func(t *testing.T, k uint8, key, value string, set, expires int64) {
		id := recordID{kind(k), name{"p", key}}
		if kinds[id.kind] == nil || key == "" || id.name.textBytes() > maxRecordTextBytes {
			t.Skip()
		}
		a := withEveryKind(t)
		b := a.fork()
		if r, ok := b.tables[0].record(id); ok {
			r.stamp = b.stamp
			b.tables[0].setRecord(id, r)
		}
		a.load(t, frame{data: new(Encoder).record(nil, id, record{a.stamp, set, expires, value})})
		a.fork().useEveryKind()
		b.fork().merge(a)
		a.merge(b)
		a.useEveryKind()
		if a.tables[0].Clear(); a.Used() != 0 || a.WaitingEvents() != 0 || len(a.AssignedTiers()) != 0 {
			t.Fatalf("%d bytes, %d events and the tiers %v are left", a.Used(), a.WaitingEvents(), a.AssignedTiers())
		}
	})
}

func (r *replica) useEveryKind() {
	table, key, wall := r.tables[0], NewKey("p", "k"), r.now.Wall
	table.Override(key, wall)
	table.Recall(key, algo.Check, "id", wall)
	table.Assignments(func(policy, key string, a account.Assignment) { a.Decode(policy, key) })
	table.Grant(key, account.Grant{ID: 2, Limit: "requests", Amount: 5, At: wall, Until: r.in(time.Hour)}, r.stamp)
	table.Totals(wall, func(_, _ string, total Total) {
		if total.Used < 0 {
			r.t.Errorf("a total is %+v", total)
		}
	})
	table.WaitingEvents(func(string, string, account.Event) {})
	table.Strike(key, &algo.Penalty{Block: []time.Duration{time.Minute}, ForgetAfter: time.Hour}, wall, r.stamp)
	table.Renew(key, "open", modelAPI, r.now, r.stamp)
	r.settle("k", "open", 200)
	if again := r.settle("k", "open", 200); again == Settled {
		r.t.Error("a ticket was settled twice")
	}
	r.sweep()
	r.audit(r.t)
}
