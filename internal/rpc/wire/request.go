// Package wire converts between the api types and the messages of
// weir.v1.Limiter, for the server and the client alike.
package wire

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/policy"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

var (
	errNoCost = fmt.Errorf("%w: cost is missing; a charge or a refund has no default, so give the amount", api.ErrInvalid)
	errName   = fmt.Errorf("%w: name applies only to a reset; remove it", api.ErrInvalid)
	errAt     = fmt.Errorf("%w: at_unix_ns applies only to a refund; remove it", api.ErrInvalid)
	errBadAt  = fmt.Errorf("%w: at_unix_ns is not the time of any check; pass that of the check's result unchanged", api.ErrInvalid)
	errPeek   = fmt.Errorf("%w: peek applies only to a check; remove it", api.ErrInvalid)
)

// operations gives each algo.Op its number on the stream.
var operations = [...]weirv1.Operation{
	algo.Check:  weirv1.Operation_OPERATION_CHECK,
	algo.Peek:   weirv1.Operation_OPERATION_PEEK,
	algo.Charge: weirv1.Operation_OPERATION_CHARGE,
	algo.Refund: weirv1.Operation_OPERATION_REFUND,
	algo.Reset:  weirv1.Operation_OPERATION_RESET,
}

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

// Request reads the message of a unary call. What it lets through, the node
// validates.
func Request(op algo.Op, m *weirv1.Request) (api.Request, error) {
	req := api.Request{
		Policy: m.Policy, Key: m.Key, Tier: m.Tier, Name: m.Name,
		StartsOn: int(m.StartsOn), At: Time(m.AtUnixNs), Detail: m.Detail, Peek: m.Peek,
	}
	err := complete(&req, op, m.Cost, m.Limits)
	return req, err
}

// StreamRequest reads a request on the stream. The result shares no memory
// with m's bytes, so m may be used again.
func StreamRequest(op algo.Op, m *weirv1.StreamRequest, text *Text) (api.Request, error) {
	req := api.Request{
		Policy: text.String(m.Policy), Key: text.String(m.Key), Tier: text.String(m.Tier), Name: text.String(m.Name),
		StartsOn: int(m.StartsOn), At: Time(m.AtUnixNs), Detail: m.Detail, Peek: m.Peek,
	}
	err := complete(&req, op, m.Cost, m.Limits)
	return req, err
}

// PutStreamRequest is the inverse of StreamRequest, less the fields that op
// ignores. It fills m, which must be empty, and reuses its memory.
func PutStreamRequest(m *weirv1.StreamRequest, op algo.Op, req *api.Request) {
	m.Policy = append(m.Policy, req.Policy...)
	m.Key = append(m.Key, req.Key...)
	m.Tier = append(m.Tier, req.Tier...)
	m.StartsOn, m.Detail = day(req.StartsOn), req.Detail
	switch op {
	case algo.Check:
		m.Peek = req.Peek
	case algo.Refund:
		m.AtUnixNs = UnixNano(req.At)
	case algo.Reset:
		m.Name = append(m.Name, req.Name...)
	}
	if needsCost(op) || req.Cost != 0 && req.Cost != 1 {
		m.Cost = new(req.Cost)
	}
	for _, l := range req.Limits {
		m.Limits = append(m.Limits, limitMessage(l))
	}
}

// Batch reads the checks of a batch. Its errors name the check at fault.
func Batch[M any](checks []M, read func(M) (api.Request, error)) ([]api.Request, error) {
	if err := CheckBatchSize(len(checks)); err != nil {
		return nil, err
	}
	reqs := make([]api.Request, len(checks))
	for i, m := range checks {
		var err error
		if reqs[i], err = read(m); err != nil {
			return nil, fmt.Errorf("checks[%d]: %w", i, err)
		}
	}
	return reqs, nil
}

// CheckBatchSize refuses a batch of n checks if that is too many.
func CheckBatchSize(n int) error {
	if n > api.MaxBatch {
		return fmt.Errorf("%w: the batch has %d checks; send at most %d at a time", api.ErrInvalid, n, api.MaxBatch)
	}
	return nil
}

func needsCost(op algo.Op) bool { return op == algo.Charge || op == algo.Refund }

// complete sets the fields of req that take more than copying.
func complete(req *api.Request, op algo.Op, cost *int64, limits []*weirv1.Limit) error {
	if err := fits(req, op, cost); err != nil {
		return err
	}
	if cost != nil {
		req.Cost = *cost
		req.Peek = req.Peek || *cost == 0 && op == algo.Check
	}
	if len(limits) > algo.MaxLimits {
		return fmt.Errorf("%w: limits has %d entries; give at most %d", api.ErrInvalid, len(limits), algo.MaxLimits)
	}
	for i, m := range limits {
		l, err := limit(m)
		if err != nil {
			return fmt.Errorf("%w: limits[%d]: %w", api.ErrInvalid, i, err)
		}
		req.Limits = append(req.Limits, l)
	}
	return nil
}

// fits refuses a field that op would ignore, to its sender's surprise.
func fits(req *api.Request, op algo.Op, cost *int64) error {
	switch {
	case cost == nil && needsCost(op):
		return errNoCost
	case req.Name != "" && op != algo.Reset:
		return errName
	case req.Peek && op != algo.Check && op != algo.Peek:
		return errPeek
	case req.At.IsZero():
		return nil
	case op != algo.Refund:
		return errAt
	case req.At.UnixNano() < 0:
		return errBadAt
	}
	return nil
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
