package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
)

// once applies an operation under an id, as the keeper does.
func (f *fixture) once(op algo.Op, limits *algo.Limits, key string, cost int64, id string) {
	f.advance(1)
	o := f.do(op, limits, key, cost)
	applied := Applied{At: f.now.Wall, Cost: cost}
	if op == algo.Refund {
		applied.Cost, applied.Unmarked = -o.Refunded, o.Unmarked
	}
	f.table(key).Remember(NewKey(f.policy, key), op, id, applied, f.stamp)
	f.Trim(f.now)
}

func (f *fixture) recalls(key, id string) bool {
	_, ok := f.table(key).Recall(NewKey(f.policy, key), algo.Charge, id, f.now.Wall)
	return ok
}

func TestAnOperationThatBothSidesAppliedCountsOnce(t *testing.T) {
	for name, limits := range lasting {
		for op, want := range map[algo.Op]int64{algo.Charge: 160, algo.Refund: 140} {
			for _, late := range []bool{false, true} {
				a := newReplica(t)
				a.do(algo.Charge, limits, "k", 100)
				b := a.fork()
				a.do(algo.Charge, limits, "k", 20)
				a.once(op, limits, "k", 10, "id")
				b.once(op, limits, "k", 10, "id")
				b.do(algo.Charge, limits, "k", 30)
				if late {
					a, b = b, a
				}
				third := b.fork()
				for _, other := range []*replica{b, b, third} {
					if a.merge(other); a.do(algo.Peek, limits, "k", 1).Used != want {
						t.Fatalf("%s, %s, %t: used %d; want %d", name, op.Traits().Name, late, a.do(algo.Peek, limits, "k", 1).Used, want)
					}
				}
			}
		}
	}
}

func TestAFloodOfIDsEvictsNoUsageAndIsCounted(t *testing.T) {
	const budget, keys, ids = 1 << 20, 5000, 20_000
	f := newFixture(budget, 8)
	f.fill("customer", keys, monthly, 1)
	quiet := "customer1"
	for i := 2; f.table(quiet) == f.table("customer0"); i++ {
		quiet = fmt.Sprint("customer", i)
	}
	f.once(algo.Charge, monthly, quiet, 1, "early")
	for i := range ids {
		f.once(algo.Charge, monthly, "customer0", 1, fmt.Sprint(i))
	}
	bytes, forgotten := f.IDs()
	if f.evicted() > 0 || f.resident("customer", keys) != keys || f.Used()+bytes > budget+budget/16 || f.Used()+bytes < budget*3/4 {
		t.Errorf("%d keys were evicted; usage takes %d bytes, and ids %d", f.evicted(), f.Used(), bytes)
	}
	if kept := len(f.table("customer0").recordsOf(idKind)); int(forgotten)+kept != ids || !f.recalls("customer0", fmt.Sprint(ids-1)) || !f.recalls(quiet, "early") {
		t.Errorf("%d ids were forgotten and %d kept, or the wrong ones", forgotten, kept)
	}
}

func TestAnIDIsKeptPastItsTimeOnlyForAMerge(t *testing.T) {
	f := newFixture(1<<20, 1)
	f.once(algo.Charge, monthly, "k", 1, "id")
	f.advance(account.IDLife - 1)
	if !f.recalls("k", "id") {
		t.Error("it was forgotten early")
	}
	f.advance(time.Second)
	f.sweep()
	if bytes, _ := f.IDs(); bytes == 0 || f.recalls("k", "id") {
		t.Errorf("while a replica is unaccounted for, ids take %d bytes", bytes)
	}
	f.tables[0].Sweep(f.now, true)
	if bytes, forgotten := f.IDs(); bytes != 0 || forgotten != 0 {
		t.Errorf("%d bytes are left, and %d ids count as forgotten early", bytes, forgotten)
	}
}
