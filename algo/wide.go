package algo

import (
	"math"
	"math/bits"
)

// wide is an unsigned 128-bit number: room for an amount times a duration.
type wide struct{ hi, lo uint64 }

// mul multiplies two numbers that are not negative.
func mul(a, b int64) wide {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return wide{hi, lo}
}

// div returns the quotient and remainder. A quotient too large for an int64
// saturates.
func (w wide) div(d int64) (quo, rem int64) {
	if w.hi >= uint64(d) {
		return math.MaxInt64, 0
	}
	q, r := bits.Div64(w.hi, w.lo, uint64(d))
	return int64(min(q, math.MaxInt64)), int64(r)
}

// divUp is div, rounded up.
func (w wide) divUp(d int64) int64 {
	quo, rem := w.div(d)
	if rem > 0 && quo < math.MaxInt64 {
		quo++
	}
	return quo
}

func (w wide) add(v wide) wide {
	lo, carry := bits.Add64(w.lo, v.lo, 0)
	return wide{w.hi + v.hi + carry, lo}
}

// sub stops at zero.
func (w wide) sub(v wide) wide {
	lo, borrow := bits.Sub64(w.lo, v.lo, 0)
	hi, borrow := bits.Sub64(w.hi, v.hi, borrow)
	if borrow != 0 {
		return wide{}
	}
	return wide{hi, lo}
}

func (w wide) less(v wide) bool { return w.hi < v.hi || w.hi == v.hi && w.lo < v.lo }

func (w wide) min(v wide) wide {
	if v.less(w) {
		return v
	}
	return w
}

func (w wide) isZero() bool { return w.hi|w.lo == 0 }
