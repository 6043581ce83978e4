// Package answer turns a result into what an HTTP caller sees: a status,
// headers and a message. Every front door uses it, so that all answer alike.
package answer

import (
	"net/http"
	"time"

	"github.com/weir/weir/api"
)

// Status returns 200 if res is allowed, 503 if it is denied because the key's
// usage is out of reach, and 429 otherwise.
func Status(res *api.Result) int {
	switch {
	case res.Allowed:
		return http.StatusOK
	case res.Reason == api.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusTooManyRequests
}

// bindingLimit returns the limit that res speaks for, or nil if res lacks its Limits.
func bindingLimit(res *api.Result) *api.LimitResult {
	for i := range res.Limits {
		if res.Limits[i].Definition.Name == res.Name {
			return &res.Limits[i]
		}
	}
	return nil
}

// RoundUp returns d in whole units, rounded up, so that a caller who waits
// that long is never early.
func RoundUp(d, unit time.Duration) int64 {
	n := int64(d / unit)
	if d%unit > 0 {
		n++
	}
	return n
}

// Binding returns the result that speaks for a batch: the denial with the
// longest wait, or else the result with the least remaining. It returns nil
// for an empty batch.
func Binding(results []api.Result) *api.Result {
	var binding *api.Result
	for i := range results {
		if res := &results[i]; binding == nil || binds(res, binding) {
			binding = res
		}
	}
	return binding
}

// severity orders results by how much they tell a caller.
type severity uint8

const (
	shadowed severity = iota // its limit is not enforced
	allowed
	unavailable // a retry may pass at any moment
	deniedForNow
	deniedForGood
)

func severityOf(res *api.Result) severity {
	switch {
	case res.WouldDeny:
		return shadowed
	case res.Allowed:
		return allowed
	case res.Reason == api.Unavailable:
		return unavailable
	case res.RetryAfter > 0:
		return deniedForNow
	}
	return deniedForGood
}

// binds reports whether a binds more tightly than b.
func binds(a, b *api.Result) bool {
	if sa, sb := severityOf(a), severityOf(b); sa != sb {
		return sa > sb
	}
	if a.Allowed {
		return a.Remaining < b.Remaining
	}
	return a.RetryAfter > b.RetryAfter
}
