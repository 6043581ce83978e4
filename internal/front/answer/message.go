package answer

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// Message says why res was or would have been denied, and when to retry. It is
// empty otherwise. It states the limit's unit and period if res has its Limits.
// It names no key, policy or limit, so a service can show it to its customers.
func Message(res *api.Result) string {
	limit := &algo.Limit{Limit: res.Limit}
	if binding := bindingLimit(res); binding != nil {
		limit = &binding.Definition
	}
	switch res.Reason {
	case api.OverLimit:
		return describe(limit, res.Limit) + " reached" + relief(res, limit) + "."
	case api.CostExceedsLimit:
		return "This request needs more than the limit of " + amount(res.Limit, limit) + " allows; trying again will not help."
	case api.Blocked:
		return "Access is blocked" + retry(res.RetryAfter) + "."
	case api.Penalty:
		return "Too many attempts" + retry(res.RetryAfter) + "."
	case api.Unavailable:
		return "The rate limiter is unavailable; try again shortly."
	}
	return ""
}

func amount(n int64, limit *algo.Limit) string {
	return strings.TrimSpace(humanize.Comma(n) + " " + limit.Unit)
}

var adjectives = map[algo.Calendar]string{algo.Day: "Daily", algo.Week: "Weekly", algo.Month: "Monthly", algo.Year: "Yearly"}

func describe(limit *algo.Limit, capacity int64) string {
	switch {
	case limit.Calendar != 0:
		return adjectives[limit.Calendar] + " limit of " + amount(capacity, limit)
	case limit.Algorithm == algo.Concurrency:
		return "Limit of " + amount(capacity, limit) + " at a time"
	case limit.Per == 0:
		return "Limit of " + amount(capacity, limit)
	}
	return "Rate limit of " + amount(limit.Limit, limit) + " per " + period(limit.Per)
}

// relief says when a denial ends.
func relief(res *api.Result, limit *algo.Limit) string {
	switch {
	case limit.Algorithm == algo.Concurrency && res.RetryAfter <= time.Second:
		return "; try again when one has finished"
	case limit.Calendar == 0 || res.RetryAfter != res.ResetAfter || res.RetryAfter <= 0:
		return retry(res.RetryAfter)
	case res.RetryAfter <= day || res.At.IsZero():
		return "; it resets in " + roughly(res.RetryAfter)
	}
	return "; it resets on " + res.At.Add(res.ResetAfter).In(zone(limit.Timezone)).Format("2 January")
}

func retry(wait time.Duration) string {
	if wait <= 0 {
		return ""
	}
	return "; try again in " + roughly(wait)
}

const day = 24 * time.Hour

var spans = []struct {
	length time.Duration
	name   string
}{{day, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// roughly gives a wait in one unit, and never too short.
func roughly(wait time.Duration) string {
	for _, span := range spans[:len(spans)-1] {
		// Just under an hour is "1 hour", but just over is "61 minutes".
		if wait >= 2*span.length || wait <= span.length && wait > span.length-span.length/60 {
			return count(RoundUp(wait, span.length), span.name)
		}
	}
	return count(RoundUp(wait, time.Second), "second")
}

// period gives a period exactly: "minute", "15 minutes".
func period(per time.Duration) string {
	for _, span := range spans {
		if per%span.length == 0 {
			return strings.TrimPrefix(count(int64(per/span.length), span.name), "1 ")
		}
	}
	return per.String()
}

// zones spares each denial the reading of a file.
var zones, _ = lru.New[string, *time.Location](64) // fails only for a size below 1

func zone(name string) *time.Location {
	z, ok := zones.Get(name)
	if !ok {
		var err error
		if z, err = time.LoadLocation(name); err != nil {
			z = time.UTC
		}
		zones.Add(name, z)
	}
	return z
}
