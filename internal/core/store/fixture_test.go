package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
	"github.com/weir/weir/ring"
)

// fixture is a store as a node uses it, on a clock that the test moves.
type fixture struct {
	*Store
	definitions *Definitions
	now         algo.Time
	policy      string
	stamp       version.Stamp
}

func newFixture(budget int64, tables int) *fixture {
	f := &fixture{Store: New(budget), policy: "p", stamp: version.Stamp{Line: 1, Seq: 1}, now: algo.Time{Wall: time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC).UnixNano()}}
	f.definitions = f.Definitions()
	for range tables {
		f.Add(new(Table))
	}
	return f
}

func (f *fixture) advance(d time.Duration) {
	f.now.Mono, f.now.Wall = f.now.Mono+int64(d), f.now.Wall+int64(d)
}

// under makes the calls that follow use a policy.
func (f *fixture) under(policy string) *fixture { f.policy = policy; return f }

func (f *fixture) evicted() uint64 {
	live, _ := f.Evictions()
	return live
}

func (f *fixture) table(key string) *Table {
	return f.tables[ring.Hash("p", key)%uint64(len(f.tables))]
}

type outcome struct {
	algo.Decision
	Outcome
}

func (f *fixture) do(op algo.Op, limits *algo.Limits, key string, cost int64) (o outcome) {
	t := f.table(key)
	defer f.Trim(f.now)
	o.Outcome = t.Apply(&o.Decision, NewKey(f.policy, key), &algo.Call{Op: op, Limits: limits, Cost: cost}, f.now, nil, f.stamp)
	return o
}

// fill checks a cost for each of n keys.
func (f *fixture) fill(prefix string, n int, limits *algo.Limits, cost int64) {
	for i := range n {
		f.do(algo.Check, limits, fmt.Sprint(prefix, i), cost)
	}
}

// resident counts how many of fill's keys the store has.
func (f *fixture) resident(prefix string, n int) (count int) {
	for i := range n {
		key := fmt.Sprint(prefix, i)
		if t := f.table(key); t.index.find(NewKey(f.policy, key)) != nil {
			count++
		}
	}
	return count
}

func (f *fixture) override(key string, o Override) bool {
	t := f.table(key)
	return t.SetOverride(NewKey(f.policy, key), o, f.now.Wall, f.stamp)
}

func (f *fixture) overridden(key string) bool {
	t := f.table(key)
	_, ok := t.Override(NewKey(f.policy, key), f.now.Wall)
	return ok
}

func (f *fixture) in(d time.Duration) int64 { return f.now.Wall + int64(d) }

func (f *fixture) keys() (n int) {
	for _, t := range f.tables {
		n += t.Len()
	}
	return n
}

func (f *fixture) sweep() {
	for _, t := range f.tables {
		t.Sweep(f.now, false)
	}
}

// audit compares the running totals with a count from scratch.
func (f *fixture) audit(t testing.TB) {
	t.Helper()
	type use struct {
		group     uint8
		protected bool
		encoded   string
	}
	var used, protected int64
	count := func(bytes int, isProtected bool) {
		if used += int64(bytes); isProtected {
			protected += int64(bytes)
		}
	}
	definitions := make(map[use]int)
	for _, table := range f.tables {
		usedBefore, protectedBefore, lengths := used, protected, make(map[class]int32)
		table.index.each(func(e *entry) {
			lengths[e.class]++
			if i := table.listOf(e.class); e.is(listed) != (i >= 0 && table.lists[i].lru.Contains(e)) {
				t.Fatalf("%q is wrong about being in a list", e.text())
			}
			count(e.bytes(), e.class.weight.Protected())
			for _, limits := range e.usage.Definitions(nil) {
				definitions[use{e.class.group, e.class.weight.Protected(), limits.Encoded()}] = definitionBytes + limits.Bytes()
			}
		})
		for id, r := range table.allRecords() {
			if id.kind != idKind { // which are outside the budget
				count(id.bytes(r), true)
			}
		}
		if table.Bytes() != used-usedBefore || table.Protected() != protected-protectedBefore || table.Len() != int(table.index.count) {
			t.Fatalf("a table has %d bytes on account, %d protected; want %d and %d", table.Bytes(), table.Protected(), used-usedBefore, protected-protectedBefore)
		}
		for c, want := range lengths {
			if got := f.ledger.level(c).lengths[table.id]; got != want {
				t.Fatalf("class %v has %d keys, but %d on the ledger", c, want, got)
			}
		}
	}
	for u, bytes := range definitions {
		count(bytes, u.protected)
	}
	if f.Used() != used || f.Protected() != protected {
		t.Fatalf("the store has %d bytes on account, %d protected; want %d and %d", f.Used(), f.Protected(), used, protected)
	}
}

func limitsOf(strict bool, list ...algo.Limit) *algo.Limits {
	limits, err := algo.NewLimits(list, strict)
	if err != nil {
		panic(err)
	}
	return limits
}

func single(a algo.Algorithm, limit int64, per time.Duration) *algo.Limits {
	return limitsOf(false, algo.Limit{Algorithm: a, Limit: limit, Per: per})
}

var (
	hourly  = single(algo.TokenBucket, 10, time.Hour)
	strict  = limitsOf(true, algo.Limit{Limit: 10, Per: time.Hour})
	monthly = limitsOf(false, algo.Limit{Limit: 10, Calendar: algo.Month})
	longLog = single(algo.SlidingLog, 100_000, time.Hour)
	sixteen = func() *algo.Limits {
		var list []algo.Limit
		for i := range algo.MaxLimits {
			list = append(list, algo.Limit{Name: fmt.Sprint("l", i), Algorithm: algo.Algorithm(i % 4), Limit: 100, Per: time.Hour})
		}
		return limitsOf(false, list...)
	}()
)
