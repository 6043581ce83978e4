package resp

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/policy"
)

// These read the values of options. The node validates them; this file checks only
// what an api.Request can no longer tell, such as an empty id from none.

func parseText(text string) (string, error) { return text, nil }

func parseID(text string) (string, error) {
	if text == "" {
		return "", fmt.Errorf("is empty; give 1 to %d bytes, or leave it out", api.MaxIDBytes)
	}
	return text, nil
}

func parseInteger(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.32q is not a whole number within range", text)
	}
	return n, nil
}

func parseMilliseconds(text string) (time.Duration, error) {
	ms, err := strconv.ParseInt(text, 10, 64)
	if most := api.MaxWait.Milliseconds(); err != nil || ms < 0 || ms > most {
		return 0, fmt.Errorf("%.32q is not a whole number of milliseconds from 0 to %d", text, most)
	}
	return time.Duration(ms) * time.Millisecond, nil
}

func parseDay(text string) (int, error) {
	day, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%.32q is no day of a month; give 1 to 31", text)
	}
	return day, nil
}

func parseTime(text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || at.IsZero() {
		return at, errors.New("is not the time of any check; pass the at of the check's answer unchanged")
	}
	return at, nil
}

// maxJSONBytes has room for the most limits, with the longest names.
const maxJSONBytes = 16 << 10

func parseJSON[T any](text, example string) (v T, _ error) {
	if len(text) > maxJSONBytes {
		return v, fmt.Errorf("has %d bytes; give at most %d", len(text), maxJSONBytes)
	}
	if err := json.Unmarshal([]byte(text), &v, json.RejectUnknownMembers(true)); err != nil {
		return v, fmt.Errorf("%w; give JSON such as %s", err, example)
	}
	return v, nil
}

func parseNumbers(text string) (map[string]api.Numbers, error) {
	return parseJSON[map[string]api.Numbers](text, `{"monthly":{"limit":1000}}`)
}

// parseLimits reads a list of limits in JSON, as the HTTP API takes it.
func parseLimits(text string) ([]algo.Limit, error) {
	const example = `[{"limit":5,"per":"1m"}]`
	specs, err := parseJSON[[]policy.Spec](text, example)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 || len(specs) > algo.MaxLimits {
		return nil, fmt.Errorf("give 1 to %d limits, such as %s", algo.MaxLimits, example)
	}
	limits := make([]algo.Limit, len(specs))
	for i, spec := range specs {
		if limits[i], err = spec.Parse(); err != nil {
			return nil, fmt.Errorf("limits[%d].%w", i, err)
		}
	}
	return limits, nil
}
