package algo

import (
	"math/big"
	"math/rand/v2"
	"testing"
	"time"
)

// filledLog has n admissions, a microsecond apart, under a limit of maxLog an hour.
func filledLog(t testing.TB, n int) *key {
	k := newKey(t, Limit{Algorithm: SlidingLog, Limit: maxLog, Per: time.Hour})
	for range n {
		k.after(time.Microsecond).hits(1)
	}
	return k
}

func TestFullLog(t *testing.T) {
	k := filledLog(t, maxLog)
	k.deny(1, time.Hour-time.Second+time.Microsecond)
	k.deny(maxLog/2, time.Hour-time.Second/2)
	k.at(time.Hour+time.Second-10*time.Microsecond).allow(1, maxLog-11)
	if k.Bytes() > 2000 {
		t.Fatalf("11 records hold %d bytes", k.Bytes())
	}
}

func TestPruneShrinksALog(t *testing.T) {
	k := filledLog(t, 10_000)
	k.at(time.Hour + 9999*time.Microsecond).Prune(k.now)
	k.has(maxLog - 1)
	equal(t, "bytes", k.Bytes(), filledLog(t, 1).Bytes())
}

func TestUndoneChecksDoNotGrowALog(t *testing.T) {
	k := filledLog(t, 5)
	before := k.Bytes()
	for range 1000 {
		first := k.after(ms).now.Wall
		k.hits(1)
		k.after(ms).hits(1)
		k.call(Call{Op: Refund, Cost: 1, At: first})
		k.call(Call{Op: Refund, Cost: 1, At: k.now.Wall})
	}
	k.has(maxLog - 5)
	equal(t, "bytes", k.Bytes(), before)
}

func TestChargesPastTheLimitStayBoundedAndExact(t *testing.T) {
	k, random := newKey(t, Limit{Algorithm: SlidingLog, Limit: 20, Per: time.Second}), rand.New(rand.NewPCG(1, 2))
	w := &twin{Limit: *k.limits.At(0), missing: new(big.Rat)}
	for range 1000 {
		cost := 1 + random.Int64N(2)
		k.after(time.Duration(random.Int64N(int64(2*ms)))).do(Charge, cost)
		w.add(k.now.Wall, cost)
	}
	if k.Bytes() > 4000 {
		t.Fatalf("the log holds %d bytes", k.Bytes())
	}
	for range 110 {
		if d := k.after(10*ms).do(Peek, 3); !w.agrees(d.Standing, k.now.Wall, 3) {
			t.Fatalf("got %+v, but the twin has used %d", d, w.used(k.now.Wall))
		}
	}
}

func TestRefundFindsItsRecordDespiteClockStepsAndTravel(t *testing.T) {
	k, random := filledLog(t, 0), rand.New(rand.NewPCG(3, 4))
	var walls []int64
	for i := range 200 {
		k.after(time.Second).now.Wall += random.Int64N(int64(time.Minute)) - int64(30*time.Second)
		k.do(Check, int64(i+1))
		walls = append(walls, k.now.Wall)
	}
	elsewhere := Time{Mono: 1 << 50, Wall: k.now.Wall - int64(time.Hour)}
	k.Usage, k.now = *travel(t, &k.Usage, k.now, elsewhere), elsewhere
	for _, i := range random.Perm(len(walls)) {
		before := k.do(Peek, 1).Remaining
		equal(t, "refunded", k.call(Call{Op: Refund, Cost: 1000, At: walls[i]}).Remaining-before, int64(i+1))
	}
}
