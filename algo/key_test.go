package algo

import (
	"reflect"
	"testing"
	"time"
)

var algorithms = []Algorithm{TokenBucket, FixedWindow, SlidingLog, SlidingWindow}

// newYear is where timelines start. Its Mono is negative, as a node's may be.
var newYear = Time{Mono: -int64(time.Minute), Wall: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()}

func later(t Time, d time.Duration) Time { return Time{t.Mono + int64(d), t.Wall + int64(d)} }

func compile(t testing.TB, limits ...Limit) *Limits {
	t.Helper()
	s, err := NewLimits(limits, false)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func forEachAlgorithm(t *testing.T, test func(t *testing.T, a Algorithm)) {
	for _, a := range algorithms {
		t.Run(a.String(), func(t *testing.T) { test(t, a) })
	}
}

// key is a usage with a clock, for writing timelines.
type key struct {
	Usage
	t      testing.TB
	limits *Limits
	now    Time
}

func newKey(t testing.TB, limits ...Limit) *key {
	return &key{t: t, limits: compile(t, limits...), now: newYear}
}

func (k *key) use(limits ...Limit) *key { k.limits = compile(k.t, limits...); return k }

// at moves both clocks to d after the new year.
func (k *key) at(d time.Duration) *key { k.now = later(newYear, d); return k }

func (k *key) after(d time.Duration) *key { k.now = later(k.now, d); return k }

// on moves both clocks to an RFC 3339 time.
func (k *key) on(date string) *key {
	wall, err := time.Parse(time.RFC3339, date)
	if err != nil {
		k.t.Fatal(err)
	}
	return k.at(time.Duration(wall.UnixNano() - newYear.Wall))
}

func (k *key) call(c Call) Decision {
	c.Limits = k.limits
	return k.Apply(&c, k.now, nil)
}

func (k *key) do(op Op, cost int64) Decision { return k.call(Call{Op: op, Cost: cost}) }

func (k *key) allow(cost, remaining int64) Decision {
	k.t.Helper()
	d := k.do(Check, cost)
	if !d.Allowed || d.Remaining != remaining {
		k.t.Fatalf("at %v, cost %d: got %+v, want allowed with %d remaining", k.elapsed(), cost, d, remaining)
	}
	return d
}

func (k *key) deny(cost int64, retry time.Duration) Decision {
	k.t.Helper()
	d := k.do(Check, cost)
	if d.Allowed || d.RetryAfter != retry || d.Never != (retry == 0) {
		k.t.Fatalf("at %v, cost %d: got %+v, want denied for %v", k.elapsed(), cost, d, retry)
	}
	return d
}

func (k *key) has(remaining int64) {
	k.t.Helper()
	if d := k.do(Peek, 1); d.Remaining != remaining {
		k.t.Fatalf("at %v: %d remain, want %d", k.elapsed(), d.Remaining, remaining)
	}
}

// hits makes n checks, and returns how many were allowed.
func (k *key) hits(n int) (allowed int) {
	for range n {
		if k.do(Check, 1).Allowed {
			allowed++
		}
	}
	return allowed
}

func (k *key) elapsed() time.Duration { return time.Duration(k.now.Mono - newYear.Mono) }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func definitionsOf(t testing.TB, e *Encoder) []*Limits {
	t.Helper()
	var list []*Limits
	for _, encoded := range e.Definitions() {
		limits, err := DecodeLimits(encoded)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, limits)
	}
	return list
}

// travel returns a copy of u that left at one time and arrived at another.
func travel(t testing.TB, u *Usage, left, arrived Time) *Usage {
	t.Helper()
	var e Encoder
	var copied Usage
	data := e.Append(nil, u, left)
	if err := copied.Decode(data, definitionsOf(t, &e), arrived); err != nil {
		t.Fatal(err)
	}
	return &copied
}

// syncTo sends what a holder would send to its backup, and returns its size.
func syncTo(t testing.TB, backup, u *Usage, left, arrived Time) int {
	t.Helper()
	var e Encoder
	data := e.AppendSync(nil, u, left, Backup, false)
	if err := backup.Decode(data, definitionsOf(t, &e), arrived); err != nil {
		t.Fatal(err)
	}
	return len(data)
}

// live describes all the usage that still counts. A log's admissions of one
// instant are summed, since nothing can tell them apart.
func live(u *Usage, now Time) []Inspection {
	var list []Inspection
	for _, in := range u.Inspect(now, 2*maxLog) {
		var summed []Admission
		for _, a := range in.Admissions {
			if n := len(summed); n > 0 && summed[n-1].Wall == a.Wall {
				summed[n-1].Cost += a.Cost
			} else {
				summed = append(summed, a)
			}
		}
		if in.Admissions = summed; in.Used > 0 {
			list = append(list, in)
		}
	}
	return list
}
