package algo

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// twin is one limit's usage, worked out the slow and obvious way: a rational
// for a bucket, and a list of all admissions for the others. Its clock is Wall.
type twin struct {
	Limit
	missing    *big.Rat
	since      int64
	admissions []Admission
}

func (w *twin) refilled(from, to int64) *big.Rat {
	rate := big.NewRat(w.Limit.Limit, int64(w.Per))
	return rate.Mul(rate, big.NewRat(to-from, 1))
}

func less(a, b *big.Rat) *big.Rat {
	if a.Cmp(b) <= 0 {
		return new(big.Rat)
	}
	return new(big.Rat).Sub(a, b)
}

func floor(r *big.Rat) int64 { return new(big.Int).Div(r.Num(), r.Denom()).Int64() }

// share returns how much of an admission at wall counts at now.
func (w *twin) share(wall, now int64) *big.Rat {
	per := int64(w.Per)
	switch behind := now/per - wall/per; {
	case w.Algorithm == SlidingLog && now-wall < per, w.Algorithm != SlidingLog && behind == 0:
		return big.NewRat(1, 1)
	case w.Algorithm == SlidingWindow && behind == 1:
		return big.NewRat(per-now%per, per)
	}
	return new(big.Rat)
}

func (w *twin) used(now int64) int64 {
	if w.Algorithm == TokenBucket {
		missing := less(w.missing, w.refilled(w.since, now))
		return -floor(missing.Neg(missing))
	}
	sum := new(big.Rat)
	for _, a := range w.admissions {
		share := w.share(a.Wall, now)
		sum.Add(sum, share.Mul(share, big.NewRat(a.Cost, 1)))
	}
	return floor(sum)
}

func (w *twin) add(now, cost int64) {
	w.missing, w.since = less(w.missing, w.refilled(w.since, now)), now
	w.missing.Add(w.missing, big.NewRat(cost, 1))
	w.admissions = append(w.admissions, Admission{now, cost})
}

func (w *twin) refund(now, cost, at int64) {
	back := big.NewRat(cost, 1)
	if at != 0 && at < w.since {
		back = less(back, w.refilled(at, w.since))
	}
	w.missing = less(w.missing, back)
	for i, a := range slices.Backward(w.admissions) {
		if w.share(a.Wall, now).Sign() > 0 && (at == 0 || w.sameMoment(at, a.Wall)) {
			amount := min(cost, a.Cost)
			w.admissions[i].Cost -= amount
			cost -= amount
		}
	}
	if w.Algorithm == FixedWindow && w.used(now) == 0 {
		w.admissions = nil
	}
}

func (w *twin) sameMoment(at, wall int64) bool {
	window := func(wall int64) int64 { return wall / int64(w.Per) }
	switch w.Algorithm {
	case SlidingLog:
		return at == wall
	case FixedWindow:
		counted := func(a Admission) bool { return window(a.Wall) == window(at) && a.Wall <= at }
		return window(at) == window(wall) && slices.ContainsFunc(w.admissions, counted)
	}
	return window(at) == window(wall)
}

// under returns the twin as it is once l is applied at now.
func (w *twin) under(l Limit, now int64) *twin {
	next := &twin{l, w.missing, w.since, w.admissions}
	if l.Algorithm != w.Algorithm || l.Per != w.Per {
		next = &twin{Limit: l, missing: new(big.Rat)}
		if used := w.used(now); used > 0 {
			next.add(now, used)
		}
	} else if l.Limit != w.Limit.Limit {
		next.add(now, 0)
		next.missing = less(w.missing, w.refilled(w.since, now))
		next.admissions = w.admissions
	}
	return next
}

// isWait reports whether usage falls to target at exactly wait after now.
func (w *twin) isWait(now int64, wait time.Duration, target int64) bool {
	then := now + int64(wait)
	return wait >= 0 && (wait == maxWait || w.used(then) <= target) && (wait == 0 || w.used(then-1) > target)
}

// world draws calls on limits from the whole accepted range.
type world struct {
	*rand.Rand
	now    Time
	limits []Limit
	walls  []int64 // of earlier calls
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1))}
	w.now = Time{Mono: w.Int64N(1<<62) - 1<<61, Wall: newYear.Wall + w.Int64N(int64(day))}
	for i := range 1 + w.IntN(2)*w.IntN(3) {
		w.limits = append(w.limits, w.limit(fmt.Sprint("limit", i)))
	}
	return w
}

// upTo favours both ends of 0 to n, and gives each order of magnitude its turn.
func (w *world) upTo(n int64) int64 {
	switch w.IntN(8) {
	case 0:
		return n
	case 1, 2:
		return min(w.Int64N(12), n)
	case 3, 4:
		return w.Int64N(n + 1)
	}
	return w.Int64N(n>>w.IntN(53) + 1)
}

func (w *world) limit(name string) Limit {
	l := Limit{Name: name, Algorithm: algorithms[w.IntN(4)], Per: minPer + time.Duration(w.upTo(int64(MaxPer-minPer)))}
	return w.renumber(l)
}

func (w *world) renumber(l Limit) Limit {
	l.Limit = w.upTo(most(l.Algorithm, MaxAmount))
	if l.Algorithm == TokenBucket {
		l.Burst = w.Int64N(2) * w.upTo(MaxAmount)
	}
	return l
}

// next moves the clocks on, perhaps changes a limit, and returns a call.
func (w *world) next(t testing.TB) *Call {
	i := w.IntN(len(w.limits))
	l := w.limits[i]
	if step := w.upTo(int64(l.Per)) << w.IntN(2); w.now.Wall+step < 1<<62 && w.IntN(3) > 0 {
		w.now = later(w.now, time.Duration(step))
	}
	switch w.IntN(20) {
	case 0, 1:
		w.limits[i] = w.renumber(l)
	case 2:
		w.limits[i] = w.limit(l.Name)
		// A period that was never used before: taking turns has its own tests.
		w.limits[i].Per = min(w.limits[i].Per, MaxPer-1e6) + 1000*time.Duration(len(w.walls)+1)
	}
	c := &Call{Limits: compile(t, w.limits...), Cost: max(1, w.upTo(l.Capacity()))}
	if w.IntN(12) == 0 {
		c.Cost = max(1, w.upTo(MaxAmount))
	}
	c.Op = []Op{Check, Check, Check, Check, Peek, Charge, Refund, Refund}[w.IntN(8)]
	if w.IntN(40) == 0 {
		c.Op, c.Name = Reset, []string{"", l.Name}[w.IntN(2)]
	}
	if n := len(w.walls); n > 0 && w.IntN(3) > 0 {
		c.At = w.walls[n-1-w.IntN(min(n, 6))]
	}
	w.walls = append(w.walls, w.now.Wall)
	return c
}

// applyToTwins returns the twins under the call's limits, after the call, and
// the cost that was asked for but not charged.
func applyToTwins(old []*twin, c *Call, now int64) (twins []*twin, asked int64) {
	fits := true
	for i, w := range old {
		twins = append(twins, w.under(*c.Limits.At(i), now))
		fits = fits && twins[i].used(now)+c.Cost <= twins[i].Capacity()
	}
	for _, w := range twins {
		switch {
		case c.Op == Charge || c.Op == Check && fits:
			w.add(now, c.Cost)
		case c.Op == Refund:
			w.refund(now, c.Cost, c.At)
		case c.Op == Reset && (c.Name == "" || c.Name == w.Name):
			w.missing, w.admissions = new(big.Rat), nil
		case c.Op != Reset:
			asked = c.Cost
		}
	}
	return twins, asked
}

func (w *twin) agrees(s Standing, now, asked int64) bool {
	used, capacity := w.used(now), w.Capacity()
	retry := s.RetryAfter == 0
	if !s.Allowed && !s.Never {
		retry = w.isWait(now, s.RetryAfter, capacity-asked)
	}
	return retry && s.Allowed == (asked == 0 || used+asked <= capacity) && s.Never == (asked > capacity) &&
		s.Remaining == max(capacity-used, 0) && w.isWait(now, s.ResetAfter, 0)
}

func (w *twin) agreesOnMore(s Standing, now int64) bool {
	if s.Remaining == w.Capacity() {
		return s.MoreAfter == 0
	}
	return w.isWait(now, s.MoreAfter, w.Capacity()-s.Remaining-1)
}

func TestAgreesWithTwin(t *testing.T) {
	for seed := range uint64(600) {
		w, u := newWorld(seed), new(Usage)
		var twins []*twin
		for _, l := range w.limits {
			twins = append(twins, &twin{Limit: l, missing: new(big.Rat)})
		}
		for step := range 50 {
			c := w.next(t)
			each := make([]Standing, len(twins))
			d := u.Apply(c, w.now, each)
			after, asked := applyToTwins(twins, c, w.now.Wall)
			d.MoreAfter = each[d.Binding].MoreAfter
			for i, tw := range after {
				if !tw.agrees(each[i], w.now.Wall, asked) || !tw.agreesOnMore(each[i], w.now.Wall) || each[i].bindsBefore(&d.Standing) || d.Standing != each[d.Binding] {
					t.Fatalf("seed %d, step %d: %+v under %+v gives %+v and %+v; the twin has used %d",
						seed, step, c, tw.Limit, each[i], d, tw.used(w.now.Wall))
				}
			}
			if c.Op != Peek {
				twins = after
			}
			if d.Changed && d.Weight != u.Weigh(w.now) {
				t.Fatalf("seed %d, step %d: weight %d, but weighs %d", seed, step, d.Weight, u.Weigh(w.now))
			}
			if w.IntN(5) == 0 {
				u.Prune(w.now)
			}
		}
	}
}

// The twin is asked for every standing, which bypasses the path for one limit.
func TestFastPathAgreesWithTheGeneralOne(t *testing.T) {
	for seed := range uint64(400) {
		w, fast, general := newWorld(seed), new(Usage), new(Usage)
		w.limits = w.limits[:1]
		var last *Limits
		for range 50 {
			c := w.next(t)
			if last != nil && last.Encoded() == c.Limits.Encoded() {
				c.Limits = last
			}
			last = c.Limits
			got, want := fast.Apply(c, w.now, nil), general.Apply(c, w.now, make([]Standing, 1))
			if !want.Changed {
				got.Weight = want.Weight
			}
			equal(t, fmt.Sprint("seed ", seed), got, want)
		}
	}
}

func TestDeniedCheckPassesAtExactlyRetryAfter(t *testing.T) {
	denials := 0
	for seed := range uint64(400) {
		w, u := newWorld(seed), new(Usage)
		for range 50 {
			if w.IntN(10) == 0 {
				w.now.Wall -= w.upTo(int64(day))
			}
			c := w.next(t)
			d := u.Apply(c, w.now, nil)
			if c.Op != Check || d.Allowed || d.Never || d.RetryAfter == maxWait {
				continue
			}
			denials++
			c.Op = Peek
			sooner, then := u.Apply(c, later(w.now, d.RetryAfter-1), nil), u.Apply(c, later(w.now, d.RetryAfter), nil)
			if sooner.Allowed || sooner.RetryAfter != 1 || !then.Allowed {
				t.Fatalf("seed %d: %+v, but a nanosecond sooner %+v and then %+v", seed, d, sooner, then)
			}
		}
	}
	if denials < 500 {
		t.Fatalf("only %d denials were drawn", denials)
	}
}

func TestCheckThenRefundLeavesNoTrace(t *testing.T) {
	for seed := range uint64(400) {
		w, u := newWorld(seed), new(Usage)
		for range 30 {
			c := w.next(t)
			if u.Apply(c, w.now, nil); c.Op == Peek {
				continue
			}
			undone, then := travel(t, u, w.now, w.now), later(w.now, time.Duration(w.upTo(int64(time.Hour))))
			if undone.Apply(&Call{Limits: c.Limits, Cost: c.Cost}, w.now, nil).Allowed {
				undone.Apply(&Call{Op: Refund, Limits: c.Limits, Cost: c.Cost, At: w.now.Wall}, then, nil)
				// A displaced limit that the check filled up stays full.
				dropped := func(in Inspection) bool { return in.Dropped }
				got, want := slices.DeleteFunc(live(undone, then), dropped), slices.DeleteFunc(live(u, then), dropped)
				equal(t, fmt.Sprint("seed ", seed), append([]Inspection{}, got...), append([]Inspection{}, want...))
			}
		}
	}
}

func TestBucketRefundMintsNothing(t *testing.T) {
	for seed := range uint64(500) {
		w := newWorld(seed)
		l := Limit{Limit: 1 + w.upTo(1000), Per: time.Second}
		refunded, never := newKey(t, l), newKey(t, l)
		undo := Call{Op: Refund, Cost: 1 + w.upTo(l.Limit)}
		for step := range 8 {
			wait, cost := time.Duration(w.upTo(int64(l.Per))), w.upTo(l.Limit)
			refunded.after(wait).do(Charge, cost)
			never.after(wait).do(Charge, cost)
			if step == 4 {
				refunded.do(Charge, undo.Cost)
				undo.At = refunded.now.Wall
			}
		}
		if got, least := refunded.call(undo).ResetAfter, never.do(Peek, 1).ResetAfter; got < least {
			t.Fatalf("seed %d: resets after %v, but after %v without the charge", seed, got, least)
		}
	}
}
