package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/ring"
)

// fixture is a store as a node uses it, on a clock that the test moves.
type fixture struct {
	*Store
	definitions *Definitions
	now         algo.Time
}

func newFixture(budget int64, tables int) *fixture {
	f := &fixture{Store: New(budget), now: algo.Time{Wall: time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC).UnixNano()}}
	f.definitions = f.Definitions()
	for range tables {
		f.Add(new(Table))
	}
	return f
}

func (f *fixture) advance(d time.Duration) {
	f.now.Mono, f.now.Wall = f.now.Mono+int64(d), f.now.Wall+int64(d)
}

func (f *fixture) table(key string) *Table {
	return f.tables[ring.Hash("p", key)%uint64(len(f.tables))]
}

type outcome struct {
	algo.Decision
	Unsafe bool
}

func (f *fixture) do(op algo.Op, limits *algo.Limits, key string, cost int64) (o outcome) {
	t := f.table(key)
	defer f.Trim(f.now)
	o.Unsafe = t.Apply(&o.Decision, NewKey("p", key), &algo.Call{Op: op, Limits: limits, Cost: cost}, f.now, nil)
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
		if t := f.table(key); t.index.find(NewKey("p", key)) != nil {
			count++
		}
	}
	return count
}

func (f *fixture) override(key string, o Override) bool {
	t := f.table(key)
	return t.SetOverride(NewKey("p", key), o, f.now.Wall)
}

func (f *fixture) overridden(key string) bool {
	t := f.table(key)
	_, ok := t.Override(NewKey("p", key), f.now.Wall)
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
		t.Sweep(f.now)
	}
}

// audit compares the running totals with a count from scratch.
func (f *fixture) audit(t testing.TB) {
	t.Helper()
	var bytes [classes]int64
	for _, table := range f.tables {
		table.index.each(func(e *entry) { bytes[e.class] += int64(e.bytes()) })
	}
	for class, want := range bytes {
		if got := f.byClass[class].Load(); got != want {
			t.Fatalf("class %d has %d bytes on account, and %d in its entries", class, got, want)
		}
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
