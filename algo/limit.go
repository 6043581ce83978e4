// Package algo holds the five rate limiting algorithms. It has no clock, lock
// or I/O: time is an argument, and all arithmetic is integer and exact.
package algo

import (
	"fmt"
	"strings"
	"time"
)

// The accepted ranges.
const (
	// MaxAmount bounds a limit, a burst and a cost. JSON carries it exactly.
	MaxAmount = 1<<53 - 1
	// MaxLimits bounds the limits of one policy.
	MaxLimits = 16
	// maxLog bounds the limit of a sliding log.
	maxLog = 1_000_000
	// maxSlots bounds a concurrency limit.
	maxSlots = 100_000
	// maxNameBytes bounds the name of a limit.
	maxNameBytes = 128
	// MaxUnitBytes bounds the name of a unit.
	MaxUnitBytes = 64
	// minPer is the shortest period.
	minPer = time.Millisecond
	// MaxPer is the longest period: ten years, with their leap days.
	MaxPer = 3653 * day
)

// DefaultName is the name of a lone limit that was given none.
const DefaultName = "default"

const day = 24 * time.Hour

// Algorithm names the way in which a limit counts.
type Algorithm uint8

// The algorithms. The zero value is a token bucket, or a fixed window where a
// limit has a Calendar.
const (
	TokenBucket Algorithm = iota
	FixedWindow
	SlidingLog
	SlidingWindow
	Concurrency
)

// String returns the algorithm as a policy file spells it.
func (a Algorithm) String() string {
	switch a {
	case TokenBucket:
		return "token_bucket"
	case FixedWindow:
		return "fixed_window"
	case SlidingLog:
		return "sliding_log"
	case SlidingWindow:
		return "sliding_window"
	case Concurrency:
		return "concurrency"
	}
	return fmt.Sprintf("algorithm(%d)", uint8(a))
}

// Calendar is the unit of a fixed window that follows a time zone's calendar.
type Calendar uint8

// The calendar units. The zero value means that a limit uses Per.
const (
	Day Calendar = iota + 1
	Week
	Month
	Year
)

// String returns the unit as a policy file spells it, or "" for none.
func (c Calendar) String() string {
	switch c {
	case 0:
		return ""
	case Day:
		return "day"
	case Week:
		return "week"
	case Month:
		return "month"
	case Year:
		return "year"
	}
	return fmt.Sprintf("calendar(%d)", uint8(c))
}

// Limit defines one limit of a policy.
type Limit struct {
	// Name tells a policy's limits apart. A lone limit is called "default".
	Name      string
	Algorithm Algorithm
	// Limit is the cost allowed per period. Zero denies everything.
	Limit int64
	// Burst is a token bucket's capacity. Zero means Limit.
	Burst int64
	// Per is the period. A limit has either Per or Calendar.
	Per      time.Duration
	Calendar Calendar
	// Timezone is the IANA zone that Calendar follows. Empty means UTC.
	Timezone string
	// StartsOn is the day on which a Month starts. Zero means the first.
	StartsOn int
	// Unit names the one of a request's Costs that the limit counts. Empty means its Cost.
	Unit string
	// Lease is how long a Concurrency limit's slot is held unless it is renewed.
	// Such a limit has it in place of Per.
	Lease time.Duration
}

// Capacity returns the largest cost that can ever pass.
func (l Limit) Capacity() int64 {
	if l.Burst > 0 && l.Limit > 0 {
		return l.Burst
	}
	return l.Limit
}

// String describes the limit for people: "5 per 1s, burst 50".
func (l Limit) String() string {
	amount := strings.TrimSpace(fmt.Sprint(l.Limit, " ", l.Unit))
	switch {
	case l.Calendar != 0:
		return fmt.Sprintf("%s per %s", amount, l.Calendar)
	case l.Algorithm == Concurrency:
		return fmt.Sprintf("%s at once, lease %s", amount, formatPeriod(l.Lease))
	}
	text := fmt.Sprintf("%s per %s", amount, formatPeriod(l.Per))
	if l.Capacity() != l.Limit {
		text += fmt.Sprintf(", burst %d", l.Burst)
	}
	return text
}

// formatPeriod writes "30d" and "1h" where time.Duration has "720h0m0s" and "1h0m0s".
func formatPeriod(per time.Duration) string {
	switch {
	case per == 0 || per%time.Minute != 0:
		return per.String()
	case per%day == 0:
		return fmt.Sprintf("%dd", per/day)
	case per%time.Hour == 0:
		return fmt.Sprintf("%dh", per/time.Hour)
	}
	return strings.TrimSuffix(per.String(), "0s")
}
