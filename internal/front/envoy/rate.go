package envoy

import (
	"fmt"
	"strconv"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

type (
	// A rate is a number of requests in a unit of time.
	rate = rlsv3.RateLimitResponse_RateLimit
	unit = rlsv3.RateLimitResponse_RateLimit_Unit
)

const day = 24 * time.Hour

var periods = map[unit]time.Duration{
	rlsv3.RateLimitResponse_RateLimit_SECOND: time.Second,
	rlsv3.RateLimitResponse_RateLimit_MINUTE: time.Minute,
	rlsv3.RateLimitResponse_RateLimit_HOUR:   time.Hour,
	rlsv3.RateLimitResponse_RateLimit_DAY:    day,
	rlsv3.RateLimitResponse_RateLimit_WEEK:   7 * day,
	rlsv3.RateLimitResponse_RateLimit_MONTH:  30 * day,
	rlsv3.RateLimitResponse_RateLimit_YEAR:   365 * day,
}

// overrideRate reads the limit that a request's descriptor brings with it.
func overrideRate(o *commonv3.RateLimitDescriptor_RateLimitOverride) (*rate, error) {
	// Envoy's two enums give each unit the same number.
	r := &rate{RequestsPerUnit: o.RequestsPerUnit, Unit: unit(o.Unit), UnitMultiplier: o.UnitMultiplier}
	period := periods[r.Unit]
	if period == 0 {
		return nil, fmt.Errorf("%w: limit.unit is %v; set one, such as MINUTE", api.ErrInvalid, o.Unit)
	}
	if n, most := multiplier(r), int64(algo.MaxPer/period); n < 1 || n > most {
		return nil, fmt.Errorf("%w: limit.unit_multiplier is %d; use 1 to %d with this unit", api.ErrInvalid, n, most)
	}
	return r, nil
}

func multiplier(r *rate) int64 {
	if r.UnitMultiplier == nil {
		return 1
	}
	return int64(r.UnitMultiplier.Value)
}

// appendPeriod writes "MINUTE", or "30SECOND".
func appendPeriod(key []byte, r *rate) []byte {
	if n := multiplier(r); n != 1 {
		key = strconv.AppendInt(key, n, 10)
	}
	return append(key, rlsv3.RateLimitResponse_RateLimit_Unit_name[int32(r.Unit)]...)
}

// window returns r as a fixed window.
func window(r *rate, calendarMonths bool) algo.Limit {
	l, n := algo.Limit{Algorithm: algo.FixedWindow, Limit: int64(r.RequestsPerUnit)}, multiplier(r)
	if calendarMonths && r.Unit == rlsv3.RateLimitResponse_RateLimit_MONTH && n == 1 {
		l.Calendar = algo.Month
	} else {
		l.Per = periods[r.Unit] * time.Duration(n)
	}
	return l
}

// secondsLeft is the time from now to the end of l's window, rounded up. A
// result's ResetAfter will not do: it is zero where nothing has been used.
func secondsLeft(l *algo.Limit, now time.Time) int64 {
	if l.Calendar == algo.Month {
		year, month, _ := now.UTC().Date()
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).Unix() - now.Unix()
	}
	period := int64(l.Per / time.Second)
	return period - now.Unix()%period
}
