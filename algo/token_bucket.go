package algo

import "time"

// tokenBucket counts the tokens that are missing from the bucket, so that a
// change of capacity keeps the usage.
type tokenBucket struct{ *compiled }

// deficit is a bucket's state.
type deficit struct {
	// parts counts missing tokens in parts of 1/per. Each nanosecond refills
	// exactly limit parts, so nothing is ever rounded.
	parts wide
	// at is the Mono time at which parts was true: that of the last charge, or
	// of a later change of rate.
	at int64
}

func deficitOf(s state) deficit { return deficit{wide{uint64(s.x), uint64(s.y)}, s.z} }

func (d deficit) state() state { return state{x: int64(d.parts.hi), y: int64(d.parts.lo), z: d.at} }

// refill advances d to mono. Callers may read the clock in one order and
// arrive in another, so an earlier time leaves d as it is.
func (b tokenBucket) refill(d deficit, mono int64) deficit {
	if mono < d.at && !d.parts.isZero() {
		return d
	}
	return deficit{d.parts.sub(mul(mono-d.at, b.limit)), mono}
}

func (b tokenBucket) used(s state, now Time) int64 {
	d := b.refill(deficitOf(s), now.Mono)
	if d.parts.isZero() {
		return 0
	}
	return d.parts.divUp(b.per)
}

func (b tokenBucket) wait(s state, now Time, target int64) time.Duration {
	d := b.refill(deficitOf(s), now.Mono)
	excess := d.parts.sub(mul(target, b.per))
	if excess.isZero() {
		return 0
	}
	ahead := time.Duration(d.at - now.Mono)
	return ahead + min(time.Duration(excess.divUp(b.limit)), maxWait-ahead)
}

func (b tokenBucket) add(s state, now Time, cost int64, _ int) state {
	d := b.refill(deficitOf(s), now.Mono)
	d.parts = d.parts.add(mul(cost, b.per)).min(mul(maxUsed, b.per))
	return d.state()
}

// refund withholds what was refilled between the check at Wall time at and the
// last charge: that much of the cost may have come back already, and been spent.
func (b tokenBucket) refund(s state, now Time, cost, at int64) (state, bool) {
	d := deficitOf(s)
	back := mul(cost, b.per)
	if between := (now.Wall - at) - max(now.Mono-d.at, 0); at != 0 && between > 0 {
		back = back.sub(mul(between, b.limit))
	}
	if back.isZero() || b.used(s, now) == 0 {
		return s, false
	}
	// Refunding as of the last charge comes to the same, and keeps its time.
	d.parts = d.parts.sub(back)
	return d.state(), true
}

// plus takes the amount to be just spent, since a bucket does not know when its
// tokens went. It never adds more than t is missing.
func (b tokenBucket) plus(s, t state, amount int64, now Time) state {
	d, e := b.refill(deficitOf(s), now.Mono), b.refill(deficitOf(t), now.Mono)
	added := e.parts.min(mul(amount, b.per))
	if added.isZero() {
		return s
	}
	return deficit{d.parts.add(added).min(mul(maxUsed, b.per)), max(d.at, e.at)}.state()
}
