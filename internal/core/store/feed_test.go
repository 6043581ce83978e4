package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/algo"
)

// frame is encoded state between two stores.
type frame struct {
	data        []byte
	definitions []string
	written     algo.Time
}

// encode calls Append, TakeAll or TakeChanges on the fixture's first table.
func (f *fixture) encode(take func(*Table, []byte, *Encoder, algo.Time) []byte) frame {
	var enc Encoder
	data := take(f.tables[0], nil, &enc, f.now)
	return frame{data, enc.Definitions(), f.now}
}

func (f *fixture) records(t testing.TB, fr frame) Records {
	definitions, err := f.definitions.All(fr.definitions)
	if err != nil {
		t.Fatal(err)
	}
	return Records{fr.data, definitions, fr.written}
}

func (f *fixture) load(t testing.TB, fr frame) [][]byte {
	missing, err := f.tables[0].Load(f.records(t, fr), f.now)
	if err != nil {
		t.Fatal(err)
	}
	return missing
}

// usage describes all that still counts in the first table.
func (f *fixture) usage() map[string][]algo.Inspection {
	all := make(map[string][]algo.Inspection)
	f.tables[0].Inspect(func(string) bool { return true }, func(_, key string, u *algo.Usage) {
		for _, in := range u.Inspect(f.now, 1000) {
			if in.Used > 0 {
				all[key] = append(all[key], in)
			}
		}
	})
	return all
}

func (f *fixture) inForce() map[string]Override {
	all := make(map[string]Override)
	f.tables[0].Overrides(f.now.Wall, func(_, key string, o Override) { all[key] = o })
	return all
}

func TestSlackRule(t *testing.T) {
	slack10 := single(algo.TokenBucket, 1000, time.Hour)
	vast := single(algo.TokenBucket, algo.MaxAmount, time.Hour)
	type step func(*fixture) error
	call := func(waits bool) func(algo.Op, *algo.Limits, int64) step {
		return func(op algo.Op, limits *algo.Limits, cost int64) step {
			return func(f *fixture) error {
				if o := f.do(op, limits, "k", cost); (o.Changed && o.Unsafe) != waits {
					return fmt.Errorf("got %+v; want waiting to be %v", o, waits)
				}
				return nil
			}
		}
	}
	waits, goes := call(true), call(false)
	send := func(f *fixture) error { f.encode((*Table).TakeChanges); return nil }
	refill := func(f *fixture) error { f.encode((*Table).TakeAll); return nil }
	ack := func(f *fixture) error { f.tables[0].Acknowledge(nil); return nil }
	missed := func(f *fixture) error { f.tables[0].Acknowledge([][]byte{[]byte("\x01pk")}); return nil }
	untrack := func(f *fixture) error { f.tables[0].Track(false); return nil }
	track := func(f *fixture) error { f.tables[0].Track(true); return nil }
	const check, charge = algo.Check, algo.Charge

	for name, steps := range map[string][]step{
		"up to the slack, this check included": {goes(check, slack10, 9), goes(check, slack10, 1), waits(check, slack10, 1)},
		"sent is not acknowledged":             {goes(check, slack10, 10), send, waits(check, slack10, 1)},
		"only what was sent is acknowledged":   {goes(check, slack10, 6), send, goes(check, slack10, 4), ack, goes(check, slack10, 6), waits(check, slack10, 1)},
		"a key that the backup missed":         {goes(check, slack10, 10), send, missed, waits(check, slack10, 1), send, ack, goes(check, slack10, 10)},
		"a whole copy after a lost frame":      {goes(check, slack10, 10), send, refill, waits(check, slack10, 1), ack, goes(check, slack10, 9)},
		"no backup":                            {goes(check, slack10, 10), untrack, goes(check, slack10, 100), track, goes(check, slack10, 10)},
		"strict, but not its denials or peeks": {waits(check, strict, 10), goes(check, strict, 1), goes(algo.Peek, strict, 1)},
		"a small limit has no slack":           {waits(check, hourly, 1)},
		"a charge past the limit":              {waits(charge, slack10, 2000), send, ack, goes(charge, slack10, 10), waits(charge, slack10, 1)},
		"a cost beyond 32 bits":                {waits(check, vast, 1<<32), send, ack, goes(check, vast, 1)},
		"a refund":                             {goes(check, slack10, 2), waits(algo.Refund, slack10, 1)},
		"a reset after one still on its way":   {goes(check, slack10, 2), send, ack, waits(algo.Reset, slack10, 0), waits(algo.Reset, slack10, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(budget, 1)
			f.tables[0].Track(true)
			for i, step := range steps {
				if err := step(f); err != nil {
					t.Fatalf("step %d: %v", i, err)
				}
			}
		})
	}
}

func TestResetReachesABackupThatOutlastedTheHoldersKey(t *testing.T) {
	holder, backup := newFixture(budget, 1), newFixture(budget, 1)
	holder.do(algo.Check, hourly, "k", 10)
	backup.load(t, holder.encode((*Table).TakeAll))
	holder.tables[0].Acknowledge(nil)
	holder.drop("k")
	holder.do(algo.Reset, hourly, "k", 0)
	if backup.load(t, holder.encode((*Table).TakeChanges)); len(backup.usage()) != 0 {
		t.Errorf("a takeover would bring back %+v", backup.usage())
	}
}

// drop evicts one key.
func (f *fixture) drop(key string) {
	t := f.table(key)
	if k := NewKey("p", key); t.index.find(k) != nil {
		t.remove(t.index.find(k))
	}
}

// replication drives two stores as the keeper does.
type replication struct {
	t              *testing.T
	rand           *rand.Rand
	holder, backup *fixture
	backed         bool
	resent         int
}

var changing = []*algo.Limits{
	single(algo.SlidingLog, 500, 20*time.Second), single(algo.SlidingLog, 300, 20*time.Second),
	single(algo.TokenBucket, 50, 5*time.Second), single(algo.FixedWindow, 50, 3*time.Second),
	single(algo.SlidingWindow, 50, 3*time.Second), sixteen, monthly,
}

func (r *replication) traffic() {
	for range r.rand.IntN(30) {
		r.holder.advance(time.Duration(r.rand.IntN(40)) * time.Millisecond)
		n := r.rand.IntN(len(changing))
		key, limits := fmt.Sprint(n), changing[n]
		switch dice := r.rand.IntN(200); {
		case dice < 1:
			r.holder.do(algo.Reset, limits, key, 0)
		case dice < 3:
			r.holder.do(algo.Check, changing[r.rand.IntN(len(changing))], key, 1)
		case dice < 10:
			r.holder.override(key, Override{Allow: dice%2 == 0, Until: r.holder.in(time.Duration(dice-5) * time.Second)})
		case dice < 15:
			r.holder.sweep()
		case dice < 30:
			r.holder.do(algo.Refund, limits, key, 1+r.rand.Int64N(4))
		case dice < 40:
			r.holder.do(algo.Charge, limits, key, 1+r.rand.Int64N(4))
		default:
			r.holder.do(algo.Check, limits, key, 1+r.rand.Int64N(2))
		}
	}
}

// exchange sends one frame. With faults, calls go on meanwhile, and the frame
// or its receipt may be lost.
func (r *replication) exchange(faults bool) {
	take := (*Table).TakeChanges
	if !r.backed {
		take = (*Table).TakeAll
	}
	fr, fill := r.holder.encode(take), !r.backed
	if r.backed = false; faults {
		if r.traffic(); r.rand.IntN(20) == 0 {
			return
		}
	}
	if r.backup.now = r.holder.now; fill {
		r.backup.tables[0].Clear()
	}
	missing := r.backup.load(r.t, fr)
	if r.backed = !faults || r.rand.IntN(20) != 0; r.backed {
		r.holder.tables[0].Acknowledge(missing)
		r.resent += len(missing)
	}
}

func TestBackupEqualsHolder(t *testing.T) {
	resent := 0
	for seed := range uint64(30) {
		r := &replication{t: t, rand: rand.New(rand.NewPCG(seed, 0)), holder: newFixture(1<<30, 1), backup: newFixture(1<<30, 1)}
		for round := range 20 {
			n := r.rand.IntN(len(changing))
			for i := range 5 {
				r.traffic()
				r.exchange(true)
				if i == 2 {
					r.backup.sweep()
					r.backup.drop(fmt.Sprint(n))
				}
			}
			// A key that the backup has evicted comes back with its next change.
			r.holder.do(algo.Charge, changing[n], fmt.Sprint(n), 1)
			r.exchange(false)
			r.exchange(false)
			if got, want := r.backup.usage(), r.holder.usage(); !reflect.DeepEqual(got, want) || !maps.Equal(r.backup.inForce(), r.holder.inForce()) {
				t.Fatalf("seed %d, round %d:\nbackup %v %v\nholder %v %v", seed, round, got, r.backup.inForce(), want, r.holder.inForce())
			}
			r.holder.tables[0].index.each(func(e *entry) {
				if e.unacked != 0 || e.flags != 0 {
					t.Fatalf("seed %d, round %d: %q is still waiting: %+v", seed, round, e.text(), e)
				}
			})
			r.holder.audit(t)
			r.backup.audit(t)
		}
		resent += r.resent
	}
	if resent == 0 {
		t.Error("no log had to be sent again")
	}
}

func TestLongLogCostsByWhatIsNew(t *testing.T) {
	holder, backup := newFixture(1<<30, 1), newFixture(1<<30, 1)
	admit := func(n int) {
		for range n {
			holder.advance(time.Millisecond)
			holder.do(algo.Check, longLog, "k", 1)
		}
		backup.now = holder.now
	}
	admit(50_000)
	backup.load(t, holder.encode((*Table).TakeAll))
	for _, n := range []int{1, 1000, 1} {
		holder.tables[0].Acknowledge(nil)
		admit(n)
		holder.encode((*Table).Append) // a snapshot must not disturb it
		fr := holder.encode((*Table).TakeChanges)
		if missing := backup.load(t, fr); len(missing) > 0 || len(fr.data) > 50+8*n {
			t.Errorf("%d new records took %d bytes, and the backup misses %q", n, len(fr.data), missing)
		}
	}
	if !reflect.DeepEqual(backup.usage(), holder.usage()) {
		t.Error("the backup differs")
	}
}

func TestMergeKeepsTheLargerUsageAndTheLaterOverride(t *testing.T) {
	a, b := newFixture(budget, 1), newFixture(budget, 1)
	for key, costs := range map[string][2]int64{"x": {7, 2}, "y": {1, 4}, "z": {0, 3}} {
		a.do(algo.Charge, monthly, key, costs[0])
		b.do(algo.Charge, monthly, key, costs[1])
	}
	for _, f := range []*fixture{a, b} {
		f.override("lifted", Override{Until: f.in(time.Hour)})
		f.advance(time.Second)
	}
	a.override("lifted", Override{})
	b.override("set", Override{Until: b.in(time.Hour)})
	a.sweep()
	if err := a.tables[0].Merge(a.records(t, b.encode((*Table).Append)), a.now); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]int64{"x": 7, "y": 4, "z": 3} {
		if got := a.usage()[key][0].Used; got != want {
			t.Errorf("%s has used %d; want %d", key, got, want)
		}
	}
	if a.overridden("lifted") || !a.overridden("set") {
		t.Errorf("the overrides are %v", a.inForce())
	}
}

func TestLoadRefusesAKeyThatNoRequestCouldHave(t *testing.T) {
	holder, backup := newFixture(1<<30, 1), newFixture(budget, 1)
	holder.override(string(make([]byte, budget)), Override{Until: holder.in(time.Hour)})
	if _, err := backup.tables[0].Load(backup.records(t, holder.encode((*Table).Append)), backup.now); err == nil || backup.Used() != 0 {
		t.Errorf("got %v, and %d bytes are used", err, backup.Used())
	}
}

func busyFixture() *fixture {
	f := newFixture(1<<30, 1)
	for range 20 {
		f.advance(time.Millisecond)
		f.do(algo.Check, changing[0], "0", 1)
	}
	for i, limits := range changing {
		f.do(algo.Check, limits, fmt.Sprint(i), 1)
	}
	f.override("o", Override{Until: f.in(time.Hour)})
	return f
}

// fuzzRecords checks that whatever read makes of some bytes, the table still
// works, adds up, and can be copied.
func fuzzRecords(f *testing.F, read func(*Table, Records, algo.Time) error) {
	source := busyFixture()
	var enc Encoder
	f.Add(source.tables[0].TakeAll(nil, &enc, source.now))
	source.advance(time.Millisecond)
	source.do(algo.Check, changing[0], "0", 1)
	f.Add(source.tables[0].TakeChanges(nil, &enc, source.now))
	f.Add([]byte{usageRecord, 1, 0, 1, 0})
	f.Add([]byte{overrideRecord, 2, 9, 'k', 0})
	f.Add([]byte{9})
	definitions := source.records(f, frame{definitions: enc.Definitions()}).Definitions

	f.Fuzz(func(t *testing.T, data []byte) {
		target := busyFixture()
		target.now = source.now
		target.tables[0].Track(true)
		_ = read(target.tables[0], Records{data, definitions, target.now}, target.now)
		target.audit(t)
		for i, limits := range changing {
			target.do(algo.Check, limits, fmt.Sprint(i), 1)
		}
		target.usage()
		target.inForce()
		target.sweep()
		newFixture(1<<30, 1).load(t, target.encode((*Table).TakeAll))
		if target.tables[0].Clear(); target.Used() != 0 {
			t.Fatalf("%d bytes are left", target.Used())
		}
	})
}

func FuzzLoad(f *testing.F) {
	fuzzRecords(f, func(t *Table, r Records, now algo.Time) error {
		_, err := t.Load(r, now)
		return err
	})
}

func FuzzMerge(f *testing.F) { fuzzRecords(f, (*Table).Merge) }
