package store

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/algo"
)

// collect runs the collector, and waits for the cleanups that it has queued.
func collect() {
	runtime.GC()
	counts := []metrics.Sample{{Name: "/gc/cleanups/executed:cleanups"}, {Name: "/gc/cleanups/queued:cleanups"}}
	for metrics.Read(counts); counts[0].Value.Uint64() < counts[1].Value.Uint64(); metrics.Read(counts) {
		runtime.Gosched()
	}
}

func liveHeap() int64 {
	var m runtime.MemStats
	for range 2 { // the second frees what the cleanups let go
		collect()
	}
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// inline returns limits as a request's or a peer's come to the store.
func (f *fixture) inline(t testing.TB, limit int) *algo.Limits {
	limits, err := f.definitions.Get(single(algo.TokenBucket, int64(limit), time.Hour).Encoded())
	if err != nil {
		t.Fatal(err)
	}
	return limits
}

func TestAccountedBytesFollowTheHeap(t *testing.T) {
	const roomy, small = 1 << 30, 1 << 20
	for _, c := range []struct {
		name   string
		budget int64
		load   func(f *fixture)
	}{
		{"short keys", roomy, func(f *fixture) { f.fill("k", 20_000, hourly, 1) }},
		{"maps that have just doubled", roomy, func(f *fixture) { f.fill("k", 16*950, hourly, 1) }},
		{"200-byte keys", roomy, func(f *fixture) { f.fill(strings.Repeat("k", 195), 20_000, hourly, 1) }},
		{"16 limits", roomy, func(f *fixture) { f.fill("k", 2000, sixteen, 1) }},
		{"logs", roomy, func(f *fixture) {
			for range 100 {
				f.advance(time.Second)
				f.fill("k", 1000, longLog, 1)
			}
		}},
		{"churn", small, func(f *fixture) { f.fill("k", 60_000, hourly, 1) }},
		{"churn through all classes", small, func(f *fixture) {
			f.fill("light", 10_000, hourly, 1)
			f.fill("kept", 10_000, strict, 1)
			f.fill("heavy", 10_000, hourly, 10)
		}},
		{"most keys swept", roomy, func(f *fixture) {
			f.fill("brief", 50_000, single(algo.TokenBucket, 10, time.Second), 1)
			f.fill("k", 5000, hourly, 1)
			f.advance(time.Second)
			f.sweep()
			f.sweep()
		}},
		{"limits of its own for each key", roomy, func(f *fixture) {
			for i := range 10_000 {
				f.do(algo.Check, f.inline(t, 10+i), fmt.Sprint(i), 1)
			}
		}},
		{"overrides", roomy, func(f *fixture) {
			for i := range 20_000 {
				f.override(fmt.Sprint(i), Override{Until: f.in(time.Hour)})
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, before := newFixture(c.budget, 16), liveHeap()
			c.load(f)
			for _, table := range f.tables { // the account has room for the lists
				table.index.each(func(e *entry) { table.oldest(e.class, 0) })
			}
			share := float64(liveHeap()-before) / float64(f.Used())
			t.Logf("the heap is %.2f of the %d bytes on account", share, f.Used())
			if share < 0.6 || share > 1.1 {
				t.Error("want 0.6 to 1.1")
			}
			f.audit(t)
		})
	}
}

func TestListsLastOnlyWhileMemoryIsTight(t *testing.T) {
	f := newFixture(4*budget, 16)
	lists := func() (n int) {
		for _, table := range f.tables {
			n += len(table.lists)
		}
		return n
	}
	f.fill("k", 2*room, hourly, 5)
	roomy := lists()
	f.fill("brief", 8*room, single(algo.TokenBucket, 10, time.Second), 1)
	f.fill("k", 4*room, hourly, 5)
	full := lists()
	for i := range 2 * room {
		f.do(algo.Reset, hourly, fmt.Sprint("k", i), 0)
	}
	f.advance(time.Second)
	for range 3 {
		f.sweep()
	}
	if f.audit(t); roomy != 0 || full == 0 || lists() != 0 {
		t.Errorf("there are %d lists, then %d when full, then %d", roomy, full, lists())
	}
}

func TestAccountReturnsToZero(t *testing.T) {
	for name, empty := range map[string]func(f *fixture){
		"Clear": func(f *fixture) {
			for _, table := range f.tables {
				table.Clear()
			}
		},
		"sweeps": func(f *fixture) {
			f.advance(40 * 24 * time.Hour)
			f.sweep()
			f.sweep()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(1<<30, 4)
			// Neighbouring limits share keys, and so displace each other.
			for i, limits := range []*algo.Limits{hourly, strict, monthly, longLog, sixteen, hourly} {
				for range 6 {
					f.advance(time.Second)
					f.fill(fmt.Sprint(i/2, "-"), 100, limits, 1)
				}
				f.override(fmt.Sprint(i), Override{Until: f.in(time.Hour)})
			}
			f.audit(t)
			empty(f)
			if f.audit(t); f.Used() != 0 || f.Protected() != 0 || len(f.ledger.byPolicy) != 0 || f.keys() != 0 || f.evicted() != 0 {
				t.Errorf("%d bytes and %d keys are left, and %d were evicted", f.Used(), f.keys(), f.evicted())
			}
		})
	}
}

func TestDefinitionsCountOnceAndOnlyWhileUsed(t *testing.T) {
	const keys = 3000
	f := newFixture(1<<30, 4)
	first := make([]*algo.Limits, keys)
	for i := range first {
		first[i] = f.inline(t, 10+i)
		f.do(algo.Check, first[i], fmt.Sprint(i), 1)
	}
	for i := range first {
		if f.inline(t, 10+i) != first[i] {
			t.Fatalf("definition %d has a second copy, though a key uses the first", i)
		}
	}
	if f.audit(t); f.Used() < keys*int64(definitionBytes+first[0].Bytes()) {
		t.Errorf("only %d bytes are on account", f.Used())
	}
	for _, table := range f.tables {
		table.Clear()
	}
	if f.Used() != 0 {
		t.Errorf("%d bytes are on account with no key left", f.Used())
	}
}

func TestDefinitionsThatNoKeyKeepsEvictNothing(t *testing.T) {
	f := newFixture(budget, 4)
	f.fill("k", room/2, hourly, 1)
	for i := range 20_000 {
		f.do(algo.Check, f.inline(t, 100_000+i), "changing", 1)
	}
	if f.evicted() != 0 {
		t.Errorf("%d keys were evicted", f.evicted())
	}
}

func TestResidentKeyAllocatesNothing(t *testing.T) {
	f, limits := newFixture(1<<20, 1), single(algo.TokenBucket, 1e9, time.Hour)
	f.tables[0].Track(Backup, true, f.stamp)
	f.tables[0].Track(Disk, true, f.stamp)
	if n := testing.AllocsPerRun(100, func() { f.do(algo.Check, limits, "k", 1) }); n != 0 {
		t.Errorf("a check makes %v allocations", n)
	}
}

func TestPolicyAndKeyNeverRunTogether(t *testing.T) {
	f := newFixture(1<<20, 1)
	table := f.tables[0]
	for _, k := range [][2]string{{"a_b", "c"}, {"a", "b_c"}, {"a", "_bc"}} {
		var d algo.Decision
		if table.Apply(&d, NewKey(k[0], k[1]), &algo.Call{Limits: hourly, Cost: 10}, f.now, nil, f.stamp); !d.Allowed {
			t.Errorf("%q shares its usage", k)
		}
	}
}
