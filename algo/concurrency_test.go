package algo

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"
)

// slotTwin is a concurrency limit the slow and obvious way: a map of leases.
type slotTwin map[int64]lease

type lease struct{ cost, ends int64 }

func (w slotTwin) used(now int64) (sum int64) {
	for _, l := range w {
		if l.ends > now {
			sum += l.cost
		}
	}
	return sum
}

const testLease = 50

func slotLimits(t *testing.T, limit int64, lease time.Duration) *Limits {
	limits, err := NewLimits([]Limit{{Algorithm: Concurrency, Limit: limit, Lease: lease}}, false)
	if err != nil {
		t.Fatal(err)
	}
	return limits
}

// slotRun makes random calls on a usage and its twin.
type slotRun struct {
	*rand.Rand
	limits *Limits
	usage  Usage
	twin   slotTwin
	slots  []int64
	now    int64
}

func (r *slotRun) time() Time { return Time{Mono: r.now, Wall: 1e18 + r.now} }

func (r *slotRun) step(t *testing.T) {
	t.Helper()
	const span = testLease * int64(time.Millisecond)
	r.now += r.Int64N(8) * int64(time.Millisecond)
	if len(r.slots) == 0 || r.IntN(2) == 0 {
		r.take(t, span)
		return
	}
	slot := r.slots[len(r.slots)-1-r.IntN(min(len(r.slots), 12))]
	l, change := r.twin[slot], r.usage.Free
	held := l.ends > r.now
	if delete(r.twin, slot); held && r.IntN(2) == 0 {
		r.twin[slot], change = lease{l.cost, r.now + span}, r.usage.Renew
	}
	if change(slot, r.time()) != held {
		t.Fatalf("at %d, slot %d is held in the twin: %t", r.now, slot, held)
	}
}

func (r *slotRun) take(t *testing.T, span int64) {
	t.Helper()
	limit, call := r.limits.At(0).Limit, Call{Limits: r.limits, Cost: 1 + r.Int64N(3), Slot: 1 + r.Int64N(MaxSlot)}
	fits := func(at int64) bool { return r.twin.used(at)+call.Cost <= limit }
	d := r.usage.Apply(&call, r.time(), nil)
	if wait := int64(d.RetryAfter); d.Allowed != fits(r.now) || !d.Allowed && (!fits(r.now+wait) || fits(r.now+wait-1)) {
		t.Fatalf("at %d, with %d of %d used, a cost of %d got %+v", r.now, r.twin.used(r.now), limit, call.Cost, d)
	}
	if d.Allowed {
		r.twin[call.Slot], r.slots = lease{call.Cost, r.now + span}, append(r.slots, call.Slot)
	}
	if want := max(limit-r.twin.used(r.now), 0); d.Remaining != want {
		t.Fatalf("at %d, %d remain, and %d in the twin", r.now, d.Remaining, want)
	}
}

// copied returns the usage as a replica gets it.
func (r *slotRun) copied(t *testing.T) (u Usage) {
	var enc Encoder
	data := enc.AppendSync(nil, &r.usage, r.time(), Backup, false)
	var definitions []*Limits
	for _, text := range enc.Definitions() {
		limits, err := DecodeLimits(text)
		if err != nil {
			t.Fatal(err)
		}
		definitions = append(definitions, limits)
	}
	if err := u.Decode(data, definitions, r.time()); err != nil {
		t.Fatal(err)
	}
	return u
}

func newSlotRun(t *testing.T, seed uint64) *slotRun {
	random := rand.New(rand.NewPCG(seed, 0))
	return &slotRun{Rand: random, limits: slotLimits(t, 3+random.Int64N(30), testLease*time.Millisecond), twin: slotTwin{}}
}

func TestConcurrencyAgreesWithItsTwin(t *testing.T) {
	for seed := range uint64(100) {
		r := newSlotRun(t, seed)
		for i := range 200 {
			if r.step(t); i%17 == 0 {
				r.usage = r.copied(t)
			} else if i%23 == 0 {
				r.usage.Prune(r.time())
			}
		}
	}
}

func TestMergedSlotsAreTheUnionWithTheLaterLeases(t *testing.T) {
	for seed := range uint64(300) {
		a := newSlotRun(t, seed)
		for range 20 {
			a.step(t)
		}
		b := &slotRun{a.Rand, a.limits, a.copied(t), maps.Clone(a.twin), append([]int64(nil), a.slots...), a.now}
		for range 5 {
			a.step(t)
			b.step(t)
		}
		a.now = max(a.now, b.now)
		for slot, l := range b.twin {
			if l.ends > a.twin[slot].ends {
				a.twin[slot] = l
			}
		}
		for range 2 { // a second time changes nothing
			a.usage.Merge(&b.usage, a.Int64N(5), a.Int64N(5), a.time())
		}
		for a.slots = append(a.slots, b.slots...); a.twin.used(a.now) > 0 && a.now < int64(time.Second); {
			a.step(t)
		}
	}
}

func TestSlotsOutliveAChangeOfLease(t *testing.T) {
	var u Usage
	u.Apply(&Call{Limits: slotLimits(t, 2, time.Minute), Cost: 1, Slot: 7}, Time{}, nil)
	if d := u.Apply(&Call{Limits: slotLimits(t, 3, time.Hour), Cost: 1, Slot: 8}, Time{}, nil); d.Remaining != 1 || !u.Free(7, Time{}) {
		t.Errorf("got %+v", d)
	}
}
