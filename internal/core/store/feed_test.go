package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// frame is encoded state between two stores.
type frame struct {
	data        []byte
	definitions []string
	written     algo.Time
}

// take is Take on the fixture's first table.
func (f *fixture) take(feed Feed, whole bool) frame {
	var enc Encoder
	data := f.tables[0].Take(feed, whole, nil, &enc, f.now)
	return frame{data, enc.Definitions(), f.now}
}

// export is Append on the first table.
func (f *fixture) export() frame {
	var enc Encoder
	data := f.tables[0].Append(nil, &enc, f.now)
	return frame{data, enc.Definitions(), f.now}
}

func (f *fixture) records(t testing.TB, fr frame) Records {
	definitions, err := f.definitions.All(fr.definitions)
	if err != nil {
		t.Fatal(err)
	}
	return Records{Data: fr.data, Definitions: definitions, Written: fr.written}
}

func (f *fixture) load(t testing.TB, fr frame) {
	t.Helper()
	if err := f.tables[0].Load(f.records(t, fr), f.now); err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) stage(t testing.TB, fr frame) *Table {
	t.Helper()
	staged, err := f.Stage(f.records(t, fr), f.now)
	if err != nil {
		t.Fatal(err)
	}
	return staged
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

func (f *fixture) used(key string) int64 {
	if e := f.table(key).index.find(NewKey(f.policy, key)); e != nil {
		return e.usage.Cost(f.now)
	}
	return 0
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
				if o := f.do(op, limits, "k", cost); o.Wait != waits {
					return fmt.Errorf("got %+v; want waiting to be %v", o, waits)
				}
				return nil
			}
		}
	}
	waits, goes := call(true), call(false)
	send := func(f *fixture) error { f.take(Backup, false); return nil }
	refill := func(f *fixture) error { f.take(Backup, true); return nil }
	ack := func(f *fixture) error { f.tables[0].Acknowledge(f.stamp); return nil }
	untrack := func(f *fixture) error { f.tables[0].Track(Backup, false, f.stamp); return nil }
	track := func(f *fixture) error { f.tables[0].Track(Backup, true, f.stamp); return nil }
	const check, charge = algo.Check, algo.Charge

	for name, steps := range map[string][]step{
		"up to the slack, this check included": {goes(check, slack10, 9), goes(check, slack10, 1), waits(check, slack10, 1)},
		"sent is not acknowledged":             {goes(check, slack10, 10), send, waits(check, slack10, 1)},
		"only what was sent is acknowledged":   {goes(check, slack10, 6), send, goes(check, slack10, 4), ack, goes(check, slack10, 6), waits(check, slack10, 1)},
		"a whole copy after a lost frame":      {goes(check, slack10, 10), send, refill, waits(check, slack10, 1), ack, goes(check, slack10, 9)},
		"no backup":                            {goes(check, slack10, 10), untrack, goes(check, slack10, 100), track, goes(check, slack10, 10)},
		"strict, but not its denials or peeks": {waits(check, strict, 10), goes(check, strict, 1), goes(algo.Peek, strict, 1)},
		"a small limit has no slack":           {waits(check, hourly, 1)},
		"a charge past the limit":              {waits(charge, slack10, 2000), send, ack, goes(charge, slack10, 10), waits(charge, slack10, 1)},
		"a cost beyond 32 bits":                {waits(check, vast, 1<<32), send, ack, goes(check, vast, 1)},
		"a refund after a reset":               {goes(check, slack10, 2), waits(algo.Reset, slack10, 0), waits(algo.Refund, slack10, 1)},
		"a refund":                             {goes(check, slack10, 2), waits(algo.Refund, slack10, 1)},
		"a reset after one still on its way":   {goes(check, slack10, 2), send, ack, waits(algo.Reset, slack10, 0), waits(algo.Reset, slack10, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(budget, 1)
			f.tables[0].Track(Backup, true, f.stamp)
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
	holder.tables[0].Track(Backup, true, holder.stamp)
	holder.do(algo.Check, hourly, "k", 10)
	backup.load(t, holder.take(Backup, true))
	holder.tables[0].Acknowledge(holder.stamp)
	holder.drop("k")
	holder.do(algo.Reset, hourly, "k", 0)
	if backup.load(t, holder.take(Backup, false)); len(backup.usage()) != 0 {
		t.Errorf("a takeover would bring back %+v", backup.usage())
	}
}

// drop evicts one key.
func (f *fixture) drop(key string) {
	t := f.table(key)
	if e := t.index.find(NewKey(f.policy, key)); e != nil {
		t.unlist(e)
		t.remove(e)
	}
}

// replication drives two stores as the keeper does.
type replication struct {
	t              *testing.T
	rand           *rand.Rand
	holder, backup *fixture
	// disks has what each of the two would read from its disk.
	disks  [2]*fixture
	backed bool
	resent int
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
	fr, whole := r.holder.take(Backup, !r.backed), !r.backed
	if r.backed = false; faults {
		if r.traffic(); r.rand.IntN(20) == 0 {
			return
		}
	}
	if r.backup.now = r.holder.now; whole {
		r.backup.tables[0].Replace(r.backup.stage(r.t, fr))
		r.save(1, true)
	} else if err := r.backup.tables[0].Load(r.backup.records(r.t, fr), r.backup.now); errors.Is(err, algo.ErrGap) {
		r.resent++
		return
	} else if err != nil {
		r.t.Fatal(err)
	}
	if r.backed = !faults || r.rand.IntN(20) != 0; r.backed {
		r.holder.tables[0].Acknowledge(r.holder.stamp)
	}
}

// save writes the holder's changes, or the backup's, to its disk.
func (r *replication) save(node int, whole bool) {
	from, disk := []*fixture{r.holder, r.backup}[node], r.disks[node]
	if disk.now = from.now; whole {
		disk.tables[0].Clear()
	}
	disk.load(r.t, from.take(Disk, whole))
}

func TestBackupAndDisksEqualTheHolder(t *testing.T) {
	resent := 0
	for seed := range uint64(30) {
		r := &replication{t: t, rand: rand.New(rand.NewPCG(seed, 0)), holder: newFixture(1<<30, 1), backup: newFixture(1<<30, 1)}
		r.disks = [2]*fixture{newFixture(1<<30, 1), newFixture(1<<30, 1)}
		r.holder.tables[0].Track(Backup, true, r.holder.stamp)
		r.holder.tables[0].Track(Disk, true, r.holder.stamp)
		r.backup.tables[0].Track(Disk, true, r.holder.stamp)
		for round := range 20 {
			n := r.rand.IntN(len(changing))
			for i := range 5 {
				r.traffic()
				r.exchange(true)
				if r.save(r.rand.IntN(2), false); i == 2 {
					r.backup.sweep()
					r.backup.drop(fmt.Sprint(n))
				}
			}
			// A key that the backup has evicted comes back with its next change.
			r.holder.do(algo.Charge, changing[n], fmt.Sprint(n), 1)
			r.exchange(false)
			r.exchange(false)
			r.save(0, false)
			r.save(1, false)
			for i, c := range []*fixture{r.backup, r.disks[0], r.disks[1]} {
				if got, want := c.usage(), r.holder.usage(); !reflect.DeepEqual(got, want) || !maps.Equal(c.inForce(), r.holder.inForce()) {
					t.Fatalf("seed %d, round %d:\ncopy %d %v %v\nholder %v %v", seed, round, i, got, c.inForce(), want, r.holder.inForce())
				}
			}
			r.holder.tables[0].index.each(func(e *entry) {
				if e.unacked != 0 || e.is(waiting) {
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
	holder, backup, disks := newFixture(1<<30, 1), newFixture(1<<30, 1), [2]*fixture{newFixture(1<<30, 1), newFixture(1<<30, 1)}
	holder.tables[0].Track(Backup, true, holder.stamp)
	holder.tables[0].Track(Disk, true, holder.stamp)
	backup.tables[0].Track(Disk, true, holder.stamp)
	send := func(from, to *fixture, feed Feed, records int) {
		fr := from.take(feed, false)
		to.now = from.now
		if to.load(t, fr); len(fr.data) > 60+8*records {
			t.Errorf("%d new records took %d bytes in feed %d", records, len(fr.data), feed)
		}
	}
	for _, n := range []int{10_000, 1, 1000, 1} {
		for range 2 { // the disks are written half as often
			for range n {
				holder.advance(time.Millisecond)
				holder.do(algo.Check, longLog, "k", 1)
			}
			holder.export() // which must not disturb the feeds
			send(holder, backup, Backup, n)
			holder.tables[0].Acknowledge(holder.stamp)
		}
		send(holder, disks[0], Disk, 2*n)
		send(backup, disks[1], Disk, 2*n)
	}
	for i, c := range []*fixture{backup, disks[0], disks[1]} {
		if !reflect.DeepEqual(c.usage(), holder.usage()) {
			t.Errorf("copy %d differs", i)
		}
	}
}

func TestAGapLoadsTheRest(t *testing.T) {
	holder, backup := newFixture(budget, 1), newFixture(budget, 1)
	holder.tables[0].Track(Backup, true, holder.stamp)
	for range 50 {
		holder.do(algo.Check, longLog, "log", 1)
	}
	holder.take(Backup, false)
	holder.do(algo.Check, longLog, "log", 1)
	holder.do(algo.Check, hourly, "bucket", 3)
	err := backup.tables[0].Load(backup.records(t, holder.take(Backup, false)), backup.now)
	if backup.audit(t); !errors.Is(err, algo.ErrGap) || backup.used("log") != 51 || backup.used("bucket") != 3 {
		t.Errorf("got %v, and %v", err, backup.usage())
	}
}

func TestAStalledReaderDoesNotPileUpEvictedKeys(t *testing.T) {
	f := newFixture(budget/16, 1)
	table := f.tables[0]
	table.Track(Backup, true, f.stamp)
	table.Track(Disk, true, f.stamp)
	f.fill("k", 4*room, hourly, 1)
	if most := 2*table.Len() + 2*spareChanges; table.Pending(Backup) > most || table.Pending(Disk) > most {
		t.Errorf("%d and %d changes wait, in a table of %d", table.Pending(Backup), table.Pending(Disk), table.Len())
	}
	disk := newFixture(budget, 1)
	disk.load(t, f.take(Disk, false))
	for key := range f.usage() {
		if disk.used(key) != 1 {
			t.Fatalf("%s never reached the disk", key)
		}
	}
}

func TestAResetOutlastsSweepsUntilItIsTaken(t *testing.T) {
	f, disk := newFixture(budget, 1), newFixture(budget, 1)
	f.tables[0].Track(Disk, true, f.stamp)
	f.fill("k", 500, hourly, 10)
	disk.load(t, f.take(Disk, false))
	for i := range 500 {
		f.do(algo.Reset, hourly, fmt.Sprint("k", i), 0)
	}
	f.sweep()
	f.sweep()
	if disk.load(t, f.take(Disk, false)); len(disk.usage()) != 0 {
		t.Errorf("a restart would bring back %d keys", len(disk.usage()))
	}
}

func TestAStagedTableIsOutsideTheBudget(t *testing.T) {
	from, f := newFixture(1<<30, 1), newFixture(budget, 1)
	from.fill("k", 2*room, monthly, 1)
	from.override("o", Override{Until: from.in(time.Hour)})
	f.tables[0].Track(Disk, true, f.stamp)
	f.fill("mine", 10, monthly, 1)
	before := f.Used()
	staged := f.stage(t, from.export())
	if f.Used() != before || staged.Protected() != from.tables[0].Protected() {
		t.Errorf("the store went from %d to %d bytes, and the staged table has %d", before, f.Used(), staged.Protected())
	}
	f.tables[0].Replace(staged)
	staged.Clear()
	if f.audit(t); f.Used() != from.Used() || f.tables[0].Pending(Disk) != 0 {
		t.Errorf("%d bytes are used, and %d changes wait; want %d and none", f.Used(), f.tables[0].Pending(Disk), from.Used())
	}
	if f.override("later", Override{Until: f.in(time.Hour)}); f.tables[0].Pending(Disk) != 1 {
		t.Error("the disk is no longer fed")
	}
}

func TestLoadRefusesAKeyThatNoRequestCouldHave(t *testing.T) {
	holder, backup := newFixture(1<<30, 1), newFixture(budget, 1)
	holder.override(string(make([]byte, budget)), Override{Until: holder.in(time.Hour)})
	if err := backup.tables[0].Load(backup.records(t, holder.export()), backup.now); err == nil || backup.Used() != 0 {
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
	source.tables[0].Track(Backup, true, source.stamp)
	source.stamp.Line++
	var enc Encoder
	f.Add(source.tables[0].Take(Backup, true, nil, &enc, source.now))
	source.advance(time.Millisecond)
	source.do(algo.Check, changing[0], "0", 1)
	f.Add(source.tables[0].Take(Backup, false, nil, &enc, source.now))
	f.Add([]byte{byte(usageKindV1), 1, 0, 1, 0})
	f.Add([]byte{byte(overrideKindV1), 2, 9, 'k', 0})
	f.Add([]byte{9})
	definitions := source.records(f, frame{definitions: enc.Definitions()}).Definitions

	f.Fuzz(func(t *testing.T, data []byte) {
		target := busyFixture()
		target.now = source.now
		target.tables[0].Track(Backup, true, target.stamp)
		_ = read(target.tables[0], Records{data, definitions, target.now, target.stamp}, target.now)
		target.audit(t)
		for i, limits := range changing {
			target.do(algo.Check, limits, fmt.Sprint(i), 1)
		}
		target.usage()
		target.inForce()
		target.sweep()
		newFixture(1<<30, 1).load(t, target.take(Backup, true))
		if target.tables[0].Clear(); target.Used() != 0 {
			t.Fatalf("%d bytes are left", target.Used())
		}
	})
}

func FuzzLoad(f *testing.F) { fuzzRecords(f, (*Table).Load) }

func FuzzMerge(f *testing.F) {
	fuzzRecords(f, func(t *Table, r Records, now algo.Time) error {
		staged, err := t.store.Stage(r, now)
		mine, theirs := version.Vector{Head: r.Stamp}, version.Vector{Head: version.Stamp{Line: 2, Seq: 1}}
		t.Merge(staged, mine, theirs, version.Stamp{Line: 3, Seq: 1}, now)
		return err
	})
}
