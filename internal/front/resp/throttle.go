package resp

import (
	"strconv"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/answer"
)

// throttlePolicy is the inline policy under which CL.THROTTLE counts.
const throttlePolicy = "weir:throttle"

// throttleNumbers are the arguments of CL.THROTTLE after its key.
var throttleNumbers = [...]struct {
	name        string
	least, most int64
}{
	{"max_burst", 0, algo.MaxAmount - 1},
	{"count", 1, algo.MaxAmount},
	{"period", 1, int64(algo.MaxPer / time.Second)},
	{"quantity", 0, algo.MaxAmount},
}

// throttle is the command of redis-cell, whose algorithm admits what a token bucket
// of max_burst + 1 does.
func (s *session) throttle(args []string) (func() []byte, error) {
	numbers := [len(throttleNumbers)]int64{3: 1}
	for i, text := range args[1:] {
		bounds := &throttleNumbers[i]
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < bounds.least || n > bounds.most {
			return nil, request.Invalid(bounds.name, "%.32q is not a whole number from %d to %d", text, bounds.least, bounds.most)
		}
		numbers[i] = n
	}
	maxBurst, count, period, quantity := numbers[0], numbers[1], numbers[2], numbers[3]
	limits := []algo.Limit{{Limit: count, Per: time.Duration(period) * time.Second, Burst: maxBurst + 1}}
	req := api.Request{Policy: throttlePolicy, Key: args[0], Cost: quantity, Limits: limits}
	if quantity == 0 {
		return s.begin(algo.Peek, &req, appendThrottlePeek)
	}
	return s.begin(algo.Check, &req, appendThrottle)
}

func appendThrottle(b []byte, res *api.Result, _ bool) []byte {
	retry := int64(-1)
	if !res.Allowed && res.RetryAfter > 0 {
		retry = answer.RoundUp(res.RetryAfter, time.Second)
	}
	b = appendInt(appendInt(appendBool(appendArray(b, 5), !res.Allowed), res.Limit), res.Remaining)
	return appendInt(appendInt(b, retry), answer.RoundUp(res.ResetAfter, time.Second))
}

// appendThrottlePeek answers a quantity of 0, which fits even in an empty bucket.
func appendThrottlePeek(b []byte, res *api.Result, detail bool) []byte {
	res.Allowed = res.Allowed || res.Reason == api.OverLimit
	return appendThrottle(b, res, detail)
}
