package algo

import "time"

// maxWait is where waits saturate: about 146 years, so that a caller can still
// round one up or add it to the time.
const maxWait time.Duration = 1 << 62

// maxUsed is where debts saturate. It leaves room to add a few of them.
const maxUsed = 1 << 60

// Wall times lie between the years 1933 and 2189, so that the difference of
// two, or one plus a few periods, fits an int64.
const (
	minWall = -1 << 60
	maxWall = 6 << 60
)

// algorithm is one way of counting, bound to one limit. All five allow a cost
// when used + cost <= capacity, and their usage only falls as time passes.
type algorithm interface {
	// used returns the usage at now, rounded up.
	used(s state, now Time) int64
	// wait returns the shortest time after which used is at most target.
	wait(s state, now Time, target int64) time.Duration
	// add records a positive cost, whether or not it fits.
	add(s state, now Time, cost int64, startsOn int) state
	// refund gives back up to cost, and reports whether there was any to give.
	refund(s state, now Time, cost, at int64) (state, bool)
	// plus returns s with the newest of t's usage added, up to a cost of amount.
	// It modifies neither, and the result shares no memory with them.
	plus(s, t state, amount int64, now Time) state
}

// state is what one key has used of one limit; the zero value is nothing. Each
// algorithm gives the words its own meaning. Being four words and passed by
// value, it stays in registers and makes nothing escape to the heap.
type state struct {
	x, y, z int64
	log     *log
}

func algorithmOf(l *compiled) algorithm {
	switch l.Algorithm {
	case FixedWindow:
		return fixedWindow{l}
	case SlidingLog:
		return slidingLog{l}
	case SlidingWindow:
		return slidingWindow{l}
	case Concurrency:
		return slotsOf(l)
	default:
		return tokenBucket{l}
	}
}

// until returns the wait for a Wall time that lies ahead.
func until(wall int64, now Time) time.Duration {
	return min(time.Duration(wall-now.Wall), maxWait)
}

// windowStart returns the last multiple of per that is not after wall.
func windowStart(wall, per int64) int64 {
	into := wall % per
	if into < 0 {
		into += per
	}
	return wall - into
}
