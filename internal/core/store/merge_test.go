package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// replica is a table with its vector, and a model of what it has: every unit of
// cost that it has heard of, by a number that rises with time.
type replica struct {
	*fixture
	t      testing.TB
	lines  *uint32 // the last that any replica began
	vector version.Vector
	// units says whether each still counts, or has been refunded or reset.
	units map[unit]bool
}

type unit struct {
	key string
	n   int
}

func newReplica(t testing.TB) *replica {
	r := &replica{fixture: newFixture(1<<30, 1), t: t, lines: new(uint32), units: map[unit]bool{}}
	r.beginLine()
	return r
}

func (r *replica) beginLine() {
	*r.lines++
	r.stamp = version.Stamp{Line: *r.lines, Seq: 1}
	r.vector = r.vector.With(r.stamp)
}

// seal ends the stamp in use, as making any copy does, and returns the copy's vector.
func (r *replica) seal() version.Vector {
	sealed := r.vector
	r.stamp.Seq++
	r.vector = r.vector.With(r.stamp)
	return sealed
}

// copyOf returns a replica that has the frame, and has yet to begin a line.
func (r *replica) copyOf(fr frame) *replica {
	c := &replica{newFixture(1<<30, 1), r.t, r.lines, r.seal(), maps.Clone(r.units)}
	c.now = r.now
	c.load(r.t, fr)
	return c
}

// fork returns a copy that goes on apart.
func (r *replica) fork() *replica {
	c := r.copyOf(r.export())
	r.tables[0].Cut(c.vector.Head)
	c.beginLine()
	return c
}

func (r *replica) merge(other *replica) {
	fr, theirs := other.export(), other.seal()
	other.tables[0].Cut(theirs.Head)
	r.mergeFrame(fr, theirs)
	for u, counts := range other.units {
		mine, known := r.units[u]
		r.units[u] = counts && (mine || !known)
	}
}

func (r *replica) mergeFrame(fr frame, theirs version.Vector) {
	mine := r.seal()
	r.tables[0].Merge(r.stage(r.t, fr), mine, theirs, r.stamp, r.now)
	r.vector = mine.Merged(theirs, r.stamp)
	r.audit(r.t)
}

// truth returns the units of a key that count, the oldest first.
func (r *replica) truth(key string) (list []int) {
	for u, counts := range r.units {
		if counts && u.key == key {
			list = append(list, u.n)
		}
	}
	slices.Sort(list)
	return list
}

// lasting has limits under which nothing drains while the clock stands still.
var lasting = map[string]*algo.Limits{
	"bucket": single(algo.TokenBucket, 1000, time.Hour), "log": longLog, "month": monthly, "several": sixteen,
	"window": single(algo.SlidingWindow, 1000, time.Hour),
}

var lastingKeys = slices.Sorted(maps.Keys(lasting))

// model draws writes.
type model struct {
	*rand.Rand
	units int
}

func (m *model) charge(r *replica, key string, cost int) {
	r.do(algo.Charge, lasting[key], key, int64(cost))
	for range cost {
		m.units++
		r.units[unit{key, m.units}] = true
	}
}

// giveBack refunds the newest units, or resets them all.
func (m *model) giveBack(r *replica, op algo.Op, key string, cost int) {
	r.do(op, lasting[key], key, int64(cost))
	counting := r.truth(key)
	if op == algo.Refund {
		counting = counting[max(len(counting)-cost, 0):]
	}
	for _, n := range counting {
		r.units[unit{key, n}] = false
	}
}

func (m *model) key() string { return lastingKeys[m.IntN(len(lastingKeys))] }

func (m *model) charges(r *replica) {
	for range m.IntN(6) {
		m.charge(r, m.key(), 1+m.IntN(5))
	}
}

// writes makes any kind of write. Unless anyRefund is set, a refund only undoes
// the charge before it: of units from several replicas, none is the newest to all.
func (m *model) writes(r *replica, anyRefund bool) {
	for range m.IntN(8) {
		switch key, cost, dice := m.key(), 1+m.IntN(5), m.IntN(10); {
		case dice == 0:
			m.giveBack(r, algo.Reset, key, 0)
		case dice == 1:
			r.sweep()
			r.sweep()
		case dice < 5:
			if !anyRefund {
				m.charge(r, key, cost+m.IntN(2))
			}
			m.giveBack(r, algo.Refund, key, cost)
		default:
			m.charge(r, key, cost)
		}
	}
}

// loseTail lets a backup take over without the holder's last charges. It returns
// the backup, and what is left of the holder: itself, or what its disk has.
func (m *model) loseTail(holder *replica, loseAck bool) (old, backup *replica) {
	table := holder.tables[0]
	table.Track(Backup, true, holder.seal().Head)
	backup = holder.copyOf(holder.take(Backup, true))
	table.Acknowledge(backup.vector.Head)
	m.charges(holder)
	backup.load(holder.t, holder.take(Backup, false))
	if backup.vector, backup.units = holder.seal(), maps.Clone(holder.units); !loseAck {
		table.Acknowledge(backup.vector.Head)
		m.charges(holder)
		holder.take(Backup, false) // which is lost
		holder.seal()
	}
	m.charges(holder)
	backup.beginLine()
	if m.IntN(2) == 0 {
		holder = holder.copyOf(holder.take(Disk, true))
	}
	table.Track(Backup, false, version.Stamp{})
	holder.beginLine()
	return holder, backup
}

func TestARefundOnItsWayToTheBackupUndoesNoReset(t *testing.T) {
	for _, fromDisk := range []bool{false, true} {
		holder := newReplica(t)
		table := holder.tables[0]
		holder.do(algo.Charge, monthly, "k", 100)
		table.Track(Backup, true, holder.seal().Head)
		backup := holder.copyOf(holder.take(Backup, true))
		table.Acknowledge(backup.vector.Head)
		holder.do(algo.Refund, monthly, "k", 10)
		holder.take(Backup, false) // which is lost
		if fromDisk {
			holder = holder.copyOf(holder.take(Disk, true))
		}
		table.Track(Backup, false, version.Stamp{})
		holder.beginLine()
		backup.beginLine()
		backup.do(algo.Reset, monthly, "k", 0)
		if backup.merge(holder); backup.used("k") != 0 {
			t.Errorf("from the disk %v: %d are used after the reset", fromDisk, backup.used("k"))
		}
	}
}

// A holder that restarted from nothing shares no history with the replica that it
// merges. It must keep that replica's, to know it in the next one.
func TestUsageThatComesByTwoWaysCountsOnce(t *testing.T) {
	origin := newReplica(t)
	origin.do(algo.Charge, monthly, "k", 500)
	blank := func() *replica {
		r := &replica{fixture: newFixture(1<<30, 1), t: t, lines: origin.lines, units: map[unit]bool{}}
		r.beginLine()
		r.do(algo.Charge, monthly, "k", 10)
		return r
	}
	x, y, z := blank(), blank(), blank()
	a, b := origin.fork(), origin.fork()
	a.do(algo.Charge, monthly, "k", 10)
	x.merge(a)
	y.merge(b)
	if x.merge(y); x.used("k") != 530 {
		t.Errorf("%d are used after four sides have met, want 530", x.used("k"))
	}

	older := origin.copyOf(origin.export())
	origin.do(algo.Charge, monthly, "k", 7)
	z.merge(older)
	if z.merge(origin); z.used("k") != 517 {
		t.Errorf("%d are used after an older and a newer disk, want 517", z.used("k"))
	}
}

func (r *replica) check(seed uint64, exact bool) {
	r.t.Helper()
	for _, key := range lastingKeys {
		if got, truth := r.used(key), int64(len(r.truth(key))); got < truth || exact && got != truth {
			r.t.Fatalf("seed %d: %s has used %d, and the truth is %d", seed, key, got, truth)
		}
	}
}

func TestASingleForkMergesExactly(t *testing.T) {
	for seed := range uint64(600) {
		m, a := &model{Rand: rand.New(rand.NewPCG(seed, 1))}, newReplica(t)
		m.writes(a, true)
		m.writes(a, true)
		var b *replica
		if seed%2 == 0 {
			b = a.fork()
		} else {
			a, b = m.loseTail(a, false)
		}
		m.writes(a, true)
		if m.writes(b, true); m.IntN(2) == 0 {
			a, b = b, a
		}
		a.merge(b)
		a.check(seed, true)
	}
}

// As a split heals, a holder of each side may merge a copy from the other side.
func TestCopiesThatWereMergedInTwoPlacesCountOnce(t *testing.T) {
	for seed := range uint64(200) {
		m, a := &model{Rand: rand.New(rand.NewPCG(seed, 3))}, newReplica(t)
		m.charges(a)
		b := a.fork()
		m.charges(a)
		m.charges(b)
		backupOfA, backupOfB := a.fork(), b.fork()
		if seed%2 == 0 {
			m.charges(b)
		}
		a.merge(backupOfB)
		b.merge(backupOfA)
		m.charges(a)
		m.charges(b)
		a.merge(b)
		a.check(seed, true)
	}
}

func TestMergesInAnyOrderNeverLoseUsage(t *testing.T) {
	for seed := range uint64(150) {
		m, all := &model{Rand: rand.New(rand.NewPCG(seed, 2))}, []*replica{newReplica(t)}
		for range 30 {
			i := m.IntN(len(all))
			r, other := all[i], all[m.IntN(len(all))]
			switch dice := m.IntN(12); {
			case dice == 0:
				all = append(all, r.fork())
			case dice == 1:
				all[i], other = m.loseTail(r, m.IntN(2) == 0)
				all = append(all, other)
			case dice == 2:
				r.tables[0].Sweep(r.now, true)
			case dice < 7 && r != other:
				r.merge(other)
				r.check(seed, false)
				once := r.usage()
				if r.merge(other); !reflect.DeepEqual(r.usage(), once) {
					t.Fatalf("seed %d: a second merge made %v of %v", seed, r.usage(), once)
				}
			default:
				m.writes(r, false)
			}
		}
	}
}

func TestAFallbackThatIsMergedAgainAndAgainAddsUp(t *testing.T) {
	for seed := range uint64(50) {
		m, holder := &model{Rand: rand.New(rand.NewPCG(seed, 3))}, newReplica(t)
		fallback := holder.fork()
		for range 10 {
			m.writes(holder, false)
			m.charges(fallback)
			holder.merge(fallback)
			holder.check(seed, true)
		}
	}
}

func TestAMergeReachesBothFeeds(t *testing.T) {
	for seed := range uint64(200) {
		m, a := &model{Rand: rand.New(rand.NewPCG(seed, 4))}, newReplica(t)
		for range 30 {
			m.charge(a, "log", 1)
		}
		m.writes(a, true)
		a.override("lifted", Override{Until: a.in(time.Hour)})
		b, readers := a.fork(), [feeds]*fixture{}
		m.writes(a, true)
		m.writes(b, true)
		b.override("lifted", Override{})
		b.override("set", Override{Until: b.in(time.Hour)})
		for f := range Feed(feeds) {
			readers[f] = newFixture(1<<30, 1)
			a.tables[0].Track(f, true, a.seal().Head)
			readers[f].load(t, a.take(f, true))
		}
		a.merge(b)
		for f, reader := range readers {
			if reader.load(t, a.take(Feed(f), false)); !reflect.DeepEqual(reader.usage(), a.usage()) || !maps.Equal(reader.inForce(), b.inForce()) {
				t.Fatalf("seed %d: feed %d has %v and %v; want %v and %v", seed, f, reader.usage(), reader.inForce(), a.usage(), b.inForce())
			}
		}
	}
}

func TestAnOldReplicaUndoesNoResetOrLift(t *testing.T) {
	holder := newReplica(t)
	holder.do(algo.Check, monthly, "k", 10)
	holder.override("k", Override{Until: holder.in(time.Hour)})
	old := holder.fork()
	holder.do(algo.Reset, monthly, "k", 0)
	holder.override("k", Override{})
	holder.sweep()
	holder.sweep()
	holder.tables[0].dropRecord(recordID{overrideKind, name{"p", "k"}}) // as a crowded sweep does
	for _, pair := range [][2]*replica{{holder, old}, {old, holder}} {
		if pair[0].merge(pair[1]); pair[0].used("k") != 0 || pair[0].overridden("k") {
			t.Errorf("%d are used, and the overrides are %v", pair[0].used("k"), pair[0].inForce())
		}
	}
}

func TestOfOverridesSetApartTheLaterWins(t *testing.T) {
	a := newReplica(t)
	a.override("k", Override{Until: a.in(time.Hour)})
	b := a.fork()
	a.override("k", Override{Until: a.in(2 * time.Hour)})
	b.advance(time.Second)
	b.override("k", Override{})
	a2, b2 := a.fork(), b.fork()
	a.merge(b)
	if b2.merge(a2); a.overridden("k") || b2.overridden("k") {
		t.Errorf("the overrides are %v and %v", a.inForce(), b2.inForce())
	}
}

func TestEvictedUsageComesBackFromAnotherReplica(t *testing.T) {
	for _, since := range []int64{0, 2} {
		for _, intoEvictor := range []bool{true, false} {
			a := newReplica(t)
			a.do(algo.Check, monthly, "k", 7)
			b := a.fork()
			a.tables[0].evict(a.tables[0].index.find(NewKey("p", "k")).class, 1, a.now) // which sweeps
			a.tables[0].evict(a.tables[0].index.find(NewKey("p", "k")).class, 1, a.now)
			if a.do(algo.Charge, monthly, "k", since); a.used("k") != since {
				t.Fatal("the key was not evicted")
			}
			if !intoEvictor {
				a, b = b, a
			}
			for range 2 {
				if a.merge(b); a.used("k") != 7+since || a.doubtful("absent", 1, monthly) != 1 {
					t.Errorf("with %d used since, into the one that evicted %v: %d are used, or no doubt is left", since, intoEvictor, a.used("k"))
				}
			}
		}
	}
}

func TestKeysOnForgottenLinesDoNotDouble(t *testing.T) {
	a, m := newReplica(t), new(model)
	apart := a.fork()
	for _, key := range []string{"month", "log"} {
		m.charge(a, key, 3)
	}
	m.charge(apart, "month", 1)
	for range version.MaxLines + 1 {
		a.beginLine()
	}
	b := a.fork()
	m.charge(b, "log", 2)
	for range 2 {
		b.merge(a)
		b.check(0, true)
		apart.merge(a)
		apart.check(0, true)
	}
}

func TestMarksAreOutsideTheBudgetAndGoWhenTheClusterIsWhole(t *testing.T) {
	r := newReplica(t)
	r.fill("k", 100, single(algo.TokenBucket, 1000, time.Hour), 1)
	before := r.Used()
	for range 5 {
		r.beginLine()
		r.fill("k", 100, single(algo.TokenBucket, 1000, time.Hour), 1)
	}
	marked := len(r.tables[0].marks)
	r.tables[0].Sweep(r.now, true)
	if got := fmt.Sprint(marked, len(r.tables[0].marks), r.Used()-before); got != "100 0 0" {
		t.Errorf("keys with marks before and after, and bytes gained: %s", got)
	}
}
