package algo

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // calendars work on hosts and images without a zone database
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
)

// LimitError says which field of which limit is wrong.
type LimitError struct {
	// Index is the limit's place in the list.
	Index int
	// Field is spelled as in a policy file. It is "limits" where the list
	// itself is at fault.
	Field string
	// Problem gives the cause and the remedy.
	Problem string
}

const listField = "limits"

func (e *LimitError) Error() string {
	if e.Field == listField {
		return listField + ": " + e.Problem
	}
	return fmt.Sprintf("limits[%d].%s: %s", e.Index, e.Field, e.Problem)
}

func invalid(field, format string, args ...any) *LimitError {
	return &LimitError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// validate checks a limit whose name and algorithm are filled in.
func validate(l *Limit) *LimitError {
	if err := validateName(l.Name); err != nil {
		return err
	}
	if l.Algorithm > Concurrency {
		return invalid("algorithm", "%d is unknown; use token_bucket, fixed_window, sliding_log, sliding_window or concurrency", l.Algorithm)
	}
	if err := validateAmounts(l); err != nil {
		return err
	}
	if err := validateUnit(l.Unit); err != nil {
		return err
	}
	switch {
	case l.Algorithm == Concurrency:
		return validateSlots(l)
	case l.Lease != 0:
		return invalid("lease", "a %s has no lease; remove it, or use algorithm: concurrency", l.Algorithm)
	case l.Calendar != 0:
		return validateCalendar(l)
	}
	return validatePer(l)
}

func validateUnit(unit string) *LimitError {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}
	switch {
	case unit == CostUnit:
		return invalid("unit", "%q is what a limit with no unit counts; remove it, or use another word", unit)
	case len(unit) > MaxUnitBytes || strings.ContainsFunc(unit, odd):
		return invalid("unit", "%.80q will not do; use one word of up to %d bytes, such as tokens", unit, MaxUnitBytes)
	}
	return nil
}

func validateSlots(l *Limit) *LimitError {
	switch {
	case l.Limit > maxSlots:
		return invalid("limit", "%d is too large for concurrency; use at most %d", l.Limit, maxSlots)
	case l.Per != 0:
		return invalid("per", "concurrency has no period; use lease, for how long a slot is held unless it is renewed")
	case l.Calendar != 0 || l.Timezone != "" || l.StartsOn != 0:
		return invalid("algorithm", "concurrency follows no calendar; remove calendar, timezone and starts_on")
	case l.Lease == 0:
		return invalid("lease", "is missing or zero; say how long a slot is held unless it is renewed, such as 30s")
	case l.Lease < minPer || l.Lease > MaxPer:
		return invalid("lease", "%s is out of range; use 1ms to 10 years", formatPeriod(l.Lease))
	}
	return nil
}

func validateName(name string) *LimitError {
	switch {
	case name == "":
		return invalid("name", "is missing; give each of several limits a name")
	case len(name) > maxNameBytes:
		return invalid("name", "has %d bytes; use at most %d", len(name), maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return invalid("name", "%q is not plain text; use UTF-8 without control characters", name)
	}
	return nil
}

func validateAmounts(l *Limit) *LimitError {
	switch {
	case l.Limit < 0 || l.Limit > MaxAmount:
		return invalid("limit", "%d is out of range; use 0 to %d", l.Limit, int64(MaxAmount))
	case l.Algorithm == SlidingLog && l.Limit > maxLog:
		return invalid("limit", "%d is too large for a sliding_log; use at most %d, or a sliding_window", l.Limit, maxLog)
	case l.Burst < 0 || l.Burst > MaxAmount:
		return invalid("burst", "%d is out of range; use 1 to %d, or leave it out", l.Burst, int64(MaxAmount))
	case l.Burst != 0 && l.Algorithm != TokenBucket:
		return invalid("burst", "a %s has no burst; remove it, or use a token_bucket", l.Algorithm)
	}
	return nil
}

func validatePer(l *Limit) *LimitError {
	switch {
	case l.Per == 0:
		return invalid("per", "is missing or zero; give a period from 1ms to 10 years, such as 1m, or a calendar")
	case l.Per < minPer || l.Per > MaxPer:
		return invalid("per", "%s is out of range; use 1ms to 10 years", formatPeriod(l.Per))
	case l.Timezone != "":
		return invalid("timezone", "applies only to a calendar; remove it, or use calendar in place of per")
	case l.StartsOn != 0:
		return invalid("starts_on", "applies only to calendar: month; remove it, or use that in place of per")
	}
	return nil
}

func validateCalendar(l *Limit) *LimitError {
	switch {
	case l.Calendar > Year:
		return invalid("calendar", "%d is unknown; use day, week, month or year", l.Calendar)
	case l.Algorithm != FixedWindow:
		return invalid("calendar", "a %s cannot follow a calendar; use per, or a fixed_window", l.Algorithm)
	case l.Per != 0:
		return invalid("per", "cannot go with calendar; remove one of them")
	case l.StartsOn != 0 && l.Calendar != Month:
		return invalid("starts_on", "applies only to calendar: month; remove it")
	case l.StartsOn < 0 || l.StartsOn > lastStartDay:
		return invalid("starts_on", "%d is not a day of the month; use 1 to %d", l.StartsOn, lastStartDay)
	}
	return nil
}

const lastStartDay = 31

// zones shares each time zone, which is large and slow to load, among all limits.
// There is room for every name of IANA's.
var zones, _ = lru.New[string, *time.Location](1024) // fails only for a size below 1

// loadZone refuses "Local", which would differ from node to node.
func loadZone(name string) (*time.Location, *LimitError) {
	if zone, ok := zones.Get(name); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, invalid("timezone", "%.64q is unknown; use an IANA name such as Europe/Paris", name)
	}
	zones.Add(name, zone)
	return zone, nil
}
