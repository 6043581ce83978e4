package envoy

import (
	"math"
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
)

// headers describes a limit that denied the request, or else the one with the
// least remaining.
func headers(hits []hit, statuses []*status) []*corev3.HeaderValue {
	var closest *status
	for i, st := range statuses {
		if h := &hits[i]; h.over() && !h.rule.quota {
			closest = st
			break
		}
		if st.CurrentLimit != nil && (closest == nil || st.LimitRemaining < closest.LimitRemaining) {
			closest = st
		}
	}
	if closest == nil {
		return nil
	}
	list := []*corev3.HeaderValue{
		{Key: "RateLimit-Limit", Value: strconv.FormatUint(uint64(closest.CurrentLimit.RequestsPerUnit), 10)},
		{Key: "RateLimit-Remaining", Value: strconv.FormatUint(uint64(closest.LimitRemaining), 10)},
		{Key: "RateLimit-Reset", Value: strconv.FormatInt(closest.DurationUntilReset.Seconds, 10)},
	}
	if wait := retryAfter(hits); wait > 0 && wait != never {
		list = append(list, &corev3.HeaderValue{Key: "Retry-After", Value: strconv.FormatInt(wait, 10)})
	}
	return list
}

// never is the wait of a hit that costs more than its whole limit.
const never = math.MaxInt64

// retryAfter returns the seconds until the request could pass, which is 0 if it
// did. It needs every ordinary limit to have room, and any one quota.
func retryAfter(hits []hit) int64 {
	var ordinary int64
	quota, quotas := int64(never), false
	for i := range hits {
		if h := &hits[i]; h.counted() && h.rule.quota {
			quota, quotas = min(quota, h.wait()), true
		} else {
			ordinary = max(ordinary, h.wait())
		}
	}
	if quotas {
		return max(ordinary, quota)
	}
	return ordinary
}

// wait returns the seconds until h's limit has room for it.
func (h *hit) wait() int64 {
	switch {
	case !h.over():
		return 0
	case max(h.req.Cost, 1) > h.limit[0].Limit:
		return never
	}
	return secondsLeft(&h.limit[0], h.res.At)
}
