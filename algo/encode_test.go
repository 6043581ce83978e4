package algo

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// remote is the same instant on a node whose Mono has another origin.
func remote(now Time) Time { return Time{now.Mono + 1<<55, now.Wall} }

func TestDecodedUsageBehavesTheSame(t *testing.T) {
	for seed := range uint64(300) {
		w, u, copied := newWorld(seed), new(Usage), new(Usage)
		for range 40 {
			c := w.next(t)
			equal(t, fmt.Sprint("seed ", seed), copied.Apply(c, remote(w.now), nil).Standing, u.Apply(c, w.now, nil).Standing)
			syncTo(t, copied, u, w.now, remote(w.now))
			equal(t, fmt.Sprint("seed ", seed), live(copied, remote(w.now)), live(u, w.now))
		}
	}
}

func TestSkewMintsNothingAndSnapshotsAge(t *testing.T) {
	for _, a := range []Algorithm{TokenBucket, SlidingLog} {
		k := newKey(t, Limit{Algorithm: a, Limit: 1, Per: time.Minute})
		k.allow(1, 0)
		skewed := Time{Mono: 5, Wall: k.now.Wall + int64(time.Hour)}
		(&key{*travel(t, &k.Usage, k.now, skewed), t, k.limits, skewed}).deny(1, time.Minute)
		saved := later(skewed, -20*time.Second)
		(&key{*travel(t, &k.Usage, k.now, saved), t, k.limits, skewed}).deny(1, 40*time.Second)
	}
}

func TestDeltasKeepABackupEqual(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 7))
		l := Limit{Name: "log", Algorithm: SlidingLog, Limit: 20 + random.Int64N(200), Per: time.Second}
		k, backup := newKey(t, l, Limit{Name: "bucket", Limit: 1e6, Per: day}), new(Usage)
		walls := []int64{0}
		for range 1500 {
			walls = append(walls, k.after(time.Duration(random.IntN(6))*ms).now.Wall)
			switch n := random.IntN(500); {
			case n == 0:
				k.call(Call{Op: Reset, Name: []string{"", "log"}[random.IntN(2)]})
			case n == 1:
				k.after(time.Duration(random.IntN(1000)) * ms)
			case n == 2:
				k.Merge(travel(t, &k.Usage, k.now, k.now), 1, 1, k.now)
			case n < 20:
				backup.Prune(k.now)
			case n < 30:
				k.Prune(k.now)
			case n < 100:
				k.call(Call{Op: Refund, Cost: 1 + random.Int64N(3), At: walls[max(len(walls)-1-random.IntN(50), 0)]})
			case n < 420:
				k.do([]Op{Check, Charge, Charge}[n%3], 1+random.Int64N(3))
			default:
				syncTo(t, backup, &k.Usage, k.now, k.now)
				equal(t, fmt.Sprint("seed ", seed), live(backup, k.now), live(&k.Usage, k.now))
				if n%10 == 0 { // a hand-over
					k.Usage, *backup = *backup, k.Usage
				}
			}
		}
	}
}

func TestDeltaSizeDoesNotDependOnTheLog(t *testing.T) {
	for _, n := range []int{100, 100_000} {
		k, backup := filledLog(t, n), new(Usage)
		syncTo(t, backup, &k.Usage, k.now, k.now)
		for range 2 {
			k.call(Call{Op: Refund, Cost: 1, At: k.now.Wall - 3*int64(time.Microsecond)})
			k.after(time.Microsecond).hits(1)
			new(Encoder).Append(nil, &k.Usage, k.now) // a snapshot, which the backup never sees
			if size := syncTo(t, backup, &k.Usage, k.now, k.now); size > 64 {
				t.Fatalf("a delta on %d records has %d bytes", n, size)
			}
			equal(t, "backup", live(backup, k.now), live(&k.Usage, k.now))
			k.Usage, *backup = *backup, k.Usage
		}
	}
}

func TestBackupMayExpireRecordsFirst(t *testing.T) {
	k, backup := newKey(t, Limit{Algorithm: SlidingLog, Limit: 1000, Per: time.Second}), new(Usage)
	for range 300 {
		k.after(10 * ms).hits(1)
		syncTo(t, backup, &k.Usage, k.now, k.now)
		backup.Prune(later(k.now, 100*ms))
	}
	then := later(k.now, 100*ms)
	equal(t, "backup", live(backup, then), live(&k.Usage, then))

	k.after(999 * ms).hits(20)
	backup.Prune(later(k.now, 2*ms))
	syncTo(t, backup, &k.Usage, k.now, later(k.now, 2*ms))
	equal(t, "used", backup.Inspect(later(k.now, 10*ms), 0)[0].Used, 20)
}

func TestMissedDeltaIsAGap(t *testing.T) {
	k, backup, e := filledLog(t, 50), new(Usage), new(Encoder)
	syncTo(t, backup, &k.Usage, k.now, k.now)
	k.do(Refund, 1)
	k.after(ms).hits(1)
	e.AppendSync(nil, &k.Usage, k.now, Backup, false)
	k.after(ms).hits(1)
	delta := e.AppendSync(nil, &k.Usage, k.now, Backup, false)
	for _, u := range []*Usage{backup, {}} {
		if err := u.Decode(delta, definitionsOf(t, e), k.now); !errors.Is(err, ErrGap) {
			t.Fatalf("got %v, want ErrGap", err)
		}
		equal(t, "used after the gap", u.Cost(k.now), k.Cost(k.now))
		for wait := time.Duration(0); wait < k.DrainsIn(k.now); wait += k.DrainsIn(k.now) / 1000 {
			equal(t, "the estimate is on the high side", u.Cost(later(k.now, wait)) >= k.Cost(later(k.now, wait)), true)
		}
	}
	equal(t, "error", backup.Decode(e.AppendSync(nil, &k.Usage, k.now, Backup, true), definitionsOf(t, e), k.now), nil)
	equal(t, "after a whole copy", live(backup, k.now), live(&k.Usage, k.now))
}

func TestEncoderListsEachDefinitionOnce(t *testing.T) {
	var e Encoder
	for range 2 {
		for _, n := range []int64{1, 2, 1} {
			k := newKey(t, Limit{Limit: n, Per: day})
			k.hits(1)
			e.Append(nil, &k.Usage, k.now)
		}
		equal(t, "definitions", len(e.Definitions()), 2)
		e.Reset()
	}
}

func TestEmptyUsageOverwrites(t *testing.T) {
	k := filledLog(t, 3)
	syncTo(t, &k.Usage, new(Usage), k.now, k.now)
	equal(t, "usage", k.Usage, Usage{})
}

func TestReplicationAllocatesNothing(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, a Algorithm) {
		for _, gap := range []time.Duration{10 * ms, 200 * ms} {
			k := newKey(t, Limit{Algorithm: a, Limit: 1000, Per: time.Second})
			e, backup, buf, definitions := new(Encoder), new(Usage), []byte(nil), []*Limits{k.limits}
			round := func() {
				k.after(gap).hits(1)
				buf = e.AppendSync(buf[:0], &k.Usage, k.now, Backup, false)
				if err := backup.Decode(buf, definitions, k.now); err != nil {
					t.Fatal(err)
				}
			}
			for range 200 {
				round()
			}
			equal(t, "allocations", testing.AllocsPerRun(100, round), 0)
		}
	})
}

func FuzzDecode(f *testing.F) {
	var e Encoder
	k := newKey(f, manyLimits(4)...)
	for range 20 {
		k.after(ms).hits(1)
	}
	resident, then := e.AppendSync(nil, &k.Usage, k.now, Backup, false), k.now
	f.Add(resident)
	for _, l := range append(manyLimits(4), Limit{Limit: 5, Calendar: Month}) {
		k.use(l).after(ms).hits(1)
		f.Add(e.Append(nil, &k.Usage, k.now))
		if l.Algorithm == SlidingLog {
			f.Add(e.AppendSync(nil, &k.Usage, k.now, Backup, false))
		}
	}
	var slots Usage
	slots.Apply(&Call{Limits: compile(f, Limit{Algorithm: Concurrency, Limit: 1000, Lease: time.Minute}), Cost: 2, Slot: 7}, k.now, nil)
	f.Add(e.Append(nil, &slots, k.now))
	definitions, now := definitionsOf(f, &e), k.now
	f.Fuzz(func(t *testing.T, data []byte) {
		var u Usage
		equal(t, "error", u.Decode(resident, definitions, then), nil)
		before := live(&u, now)
		if err := u.Decode(data, definitions, now); err != nil && !errors.Is(err, ErrGap) {
			equal(t, "after an error", live(&u, now), before)
		}
		equal(t, "a copy", live(travel(t, &u, now, now), now), live(&u, now))
		u.Merge(travel(t, &k.Usage, now, now), 1, Everything, now)
		for i, limits := range definitions {
			d := u.Apply(&Call{Op: Op(i % 4), Limits: limits, Cost: 1}, now, nil)
			if d.Remaining < 0 || d.Remaining > 1000 || d.ResetAfter < 0 || d.RetryAfter < 0 {
				t.Fatalf("got %+v", d)
			}
		}
		u.Prune(now)
		travel(t, &u, now, now)
	})
}
