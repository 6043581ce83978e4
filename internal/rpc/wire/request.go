// Package wire converts between the api types and the messages of
// weir.v1.Limiter, for the server and the client alike.
package wire

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/policy"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// operations gives each algo.Op its number on the stream, which is that of the
// constant with its name.
var operations = func() (numbers [algo.Ops]weirv1.Operation) {
	for op := range algo.Ops {
		numbers[op] = weirv1.Operation(weirv1.Operation_value["OPERATION_"+strings.ToUpper(op.Traits().Name)])
	}
	return numbers
}()

// Operation returns op as the stream carries it.
func Operation(op algo.Op) weirv1.Operation { return operations[op] }

// Op is the inverse of Operation.
func Op(operation weirv1.Operation) (algo.Op, error) {
	i := slices.Index(operations[:], operation)
	if i < 0 {
		return 0, fmt.Errorf("%w: operation %d is not one that this node knows; set one, such as OPERATION_CHECK", api.ErrInvalid, operation)
	}
	return algo.Op(i), nil
}

// StreamRequest reads a request. What it lets through, the node validates. The
// result shares no memory with m's bytes, so m may be used again.
func StreamRequest(op algo.Op, m *weirv1.StreamRequest, text *Text) (req api.Request, err error) {
	req = api.Request{
		Policy: text.String(m.Policy), Key: text.String(m.Key), Tier: text.String(m.Tier), Name: text.String(m.Name),
		StartsOn: int(m.StartsOn), At: Time(m.AtUnixNs), Detail: m.Detail, Peek: m.Peek,
	}
	if req.Limits, err = limits(m.Limits); err == nil {
		err = request.SetCost(op, &req, m.Cost)
	}
	return req, err
}

// PutStreamRequest is the inverse of StreamRequest. It fills m, which must be
// empty, and reuses its memory.
func PutStreamRequest(m *weirv1.StreamRequest, op algo.Op, req *api.Request) {
	m.Policy, m.Key = append(m.Policy, req.Policy...), append(m.Key, req.Key...)
	m.Tier, m.Name = append(m.Tier, req.Tier...), append(m.Name, req.Name...)
	m.StartsOn, m.AtUnixNs, m.Detail, m.Peek = day(req.StartsOn), UnixNano(req.At), req.Detail, req.Peek
	// Where a cost is optional, Go's 0 means 1, and so does none.
	if op.Traits().Needs&algo.FieldCost != 0 || req.Cost != 0 && req.Cost != 1 {
		m.Cost = new(req.Cost)
	}
	for _, l := range req.Limits {
		m.Limits = append(m.Limits, limitMessage(l))
	}
}

// Batch reads the checks of a batch. Its errors name the check at fault.
func Batch[M any](checks []M, read func(M) (api.Request, error)) ([]api.Request, error) {
	if err := request.ValidateBatchSize(len(checks)); err != nil {
		return nil, err
	}
	reqs := make([]api.Request, len(checks))
	for i, m := range checks {
		var err error
		if reqs[i], err = read(m); err != nil {
			return nil, request.InBatch(i, err)
		}
	}
	return reqs, nil
}

func limits(list []*weirv1.Limit) (limits []algo.Limit, _ error) {
	if len(list) > algo.MaxLimits {
		return nil, request.Invalid("limits", "has %d entries; give at most %d", len(list), algo.MaxLimits)
	}
	for i, m := range list {
		l, err := limit(m)
		if err != nil {
			return nil, fmt.Errorf("%w: limits[%d]: %w", api.ErrInvalid, i, err)
		}
		limits = append(limits, l)
	}
	return limits, nil
}

func limit(m *weirv1.Limit) (algo.Limit, error) {
	return policy.Spec{
		Name: m.Name, Algorithm: m.Algorithm, Limit: m.Limit, Burst: m.Burst,
		Per: m.Per, Calendar: m.Calendar, Timezone: m.Timezone, StartsOn: int(m.StartsOn),
	}.Parse()
}

func limitMessage(l algo.Limit) *weirv1.Limit {
	s := policy.SpecOf(l)
	return &weirv1.Limit{
		Name: s.Name, Algorithm: s.Algorithm, Limit: s.Limit, Burst: s.Burst,
		Per: s.Per, Calendar: s.Calendar, Timezone: s.Timezone, StartsOn: day(s.StartsOn),
	}
}

// day narrows a day of the month so that a bad one stays bad.
func day(n int) int32 { return int32(max(min(n, math.MaxInt32), math.MinInt32)) }

// Time reads a time in Unix nanoseconds, where 0 is the zero time.
func Time(unixNano int64) time.Time {
	if unixNano == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNano)
}

// UnixNano is the inverse of Time. A time out of range becomes the nearest in
// range, which the node refuses, and does not wrap into one that it accepts.
func UnixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, int64(t.Sub(time.Unix(0, 0))))
}
