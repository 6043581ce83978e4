// Package wire is the encoding of weir.v1.Limiter, for the server and the client
// alike. It writes and reads the api types as protobuf directly, since a detour
// through the generated messages costs about as much as deciding a check. Tests
// hold the two to the same meaning.
package wire

import (
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/policy"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The fields of Request and StreamRequest.
const (
	requestPolicy   = 1<<3 | delimited
	requestKey      = 2<<3 | delimited
	requestCost     = 3<<3 | varint
	requestTier     = 4<<3 | delimited
	requestLimits   = 5<<3 | delimited
	requestStartsOn = 6<<3 | varint
	requestAt       = 7<<3 | varint
	requestName     = 8<<3 | delimited
	requestDetail   = 9<<3 | varint
	requestPeek     = 10<<3 | varint
	requestID       = 11<<3 | delimited
	requestAmount   = 12<<3 | varint
	requestCosts    = 13<<3 | delimited
	requestReserve  = 14<<3 | varint
	requestTicket   = 15<<3 | delimited
	requestWait     = 16<<3 | varint
	// Those of an entry of costs.
	costUnit   = 1<<3 | delimited
	costAmount = 2<<3 | varint
)

func appendRequest(b []byte, op algo.Op, req *api.Request) []byte {
	b = putText(b, requestPolicy, req.Policy)
	b = putText(b, requestKey, req.Key)
	// Where a cost is optional, Go's 0 means 1, and so does none.
	if req.Cost != 0 || op.Traits().Needs&algo.FieldCost != 0 {
		b = putOptional(b, requestCost, req.Cost)
	}
	b = putText(b, requestTier, req.Tier)
	for _, l := range req.Limits {
		b = putMessage(b, requestLimits, limitMessage(l))
	}
	b = putInt(b, requestStartsOn, int64(day(req.StartsOn)))
	b = putInt(b, requestAt, unixNano(req.At))
	b = putText(b, requestName, req.Name)
	b = putBool(b, requestDetail, req.Detail)
	b = putText(b, requestID, req.ID)
	b = putInt(b, requestAmount, req.Amount)
	for unit, cost := range req.Costs {
		var start int
		b, start = begin(b, requestCosts)
		b = end(putInt(putText(b, costUnit, unit), costAmount, cost), start)
	}
	b = putBool(b, requestReserve, req.Reserve)
	b = putText(b, requestTicket, req.Ticket)
	b = putInt(b, requestWait, int64(req.Wait))
	return putBool(b, requestPeek, req.Peek)
}

// readRequest fills in a zero request. What it lets through, the node validates.
func readRequest(req *api.Request, op algo.Op, data []byte, text *textPool) error {
	var cost *int64
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case requestPolicy:
			req.Policy = text.String(f.bytes)
		case requestKey:
			req.Key = text.String(f.bytes)
		case requestCost:
			req.Cost, cost = f.int(), &req.Cost
		case requestTier:
			req.Tier = text.String(f.bytes)
		case requestLimits:
			f.err = addLimit(req, f.bytes)
		case requestStartsOn:
			req.StartsOn = int(int32(f.number))
		case requestAt:
			req.At = Time(f.int())
		case requestName:
			req.Name = text.String(f.bytes)
		case requestDetail:
			req.Detail = f.bool()
		case requestPeek:
			req.Peek = f.bool()
		case requestID:
			req.ID = text.String(f.bytes)
		case requestAmount:
			req.Amount = f.int()
		case requestCosts:
			f.err = addCost(req, f.bytes, text)
		case requestReserve:
			req.Reserve = f.bool()
		case requestTicket:
			req.Ticket = text.String(f.bytes)
		case requestWait:
			req.Wait = time.Duration(f.int())
		}
	}
	if f.err != nil {
		return fmt.Errorf("%w: %w", api.ErrInvalid, f.err)
	}
	return request.SetCost(op, req, cost)
}

func addCost(req *api.Request, data []byte, text *textPool) error {
	if len(req.Costs) == api.MaxCosts {
		return fmt.Errorf("costs: has too many entries; give at most %d", api.MaxCosts)
	}
	unit, cost, f := "", int64(0), fields{rest: data}
	for f.next() {
		switch f.tag {
		case costUnit:
			unit = text.String(f.bytes)
		case costAmount:
			cost = f.int()
		}
	}
	if req.Costs == nil {
		req.Costs = make(map[string]int64)
	}
	req.Costs[unit] = cost
	return f.err
}

func addLimit(req *api.Request, data []byte) error {
	if len(req.Limits) == algo.MaxLimits {
		return fmt.Errorf("limits: has too many entries; give at most %d", algo.MaxLimits)
	}
	var m weirv1.Limit
	if m.UnmarshalVT(data) != nil {
		return errMalformed
	}
	l, err := limit(&m)
	if err != nil {
		return fmt.Errorf("limits[%d]: %w", len(req.Limits), err)
	}
	req.Limits = append(req.Limits, l)
	return nil
}

func limit(m *weirv1.Limit) (algo.Limit, error) {
	return policy.Spec{
		Name: m.Name, Algorithm: m.Algorithm, Limit: m.Limit, Burst: m.Burst,
		Per: m.Per, Calendar: m.Calendar, Timezone: m.Timezone, StartsOn: int(m.StartsOn), Unit: m.Unit, Lease: m.Lease,
	}.Parse()
}

func limitMessage(l algo.Limit) *weirv1.Limit {
	s := policy.SpecOf(l)
	return &weirv1.Limit{
		Name: s.Name, Algorithm: s.Algorithm, Limit: s.Limit, Burst: s.Burst,
		Per: s.Per, Calendar: s.Calendar, Timezone: s.Timezone, StartsOn: day(s.StartsOn), Unit: s.Unit, Lease: s.Lease,
	}
}

// day narrows a day of the month so that a bad one stays bad.
func day(n int) int32 { return int32(max(min(n, math.MaxInt32), math.MinInt32)) }

// Time reads a time in Unix nanoseconds, where 0 is the zero time.
func Time(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

// unixNano is the inverse of Time. A time out of range becomes the nearest in
// range, which the node refuses, and does not wrap into one that it accepts.
func unixNano(t time.Time) int64 {
	switch seconds := t.Unix(); {
	case t.IsZero():
		return 0
	case seconds <= 0:
		return 1
	case seconds >= math.MaxInt64/int64(time.Second):
		return math.MaxInt64
	}
	return t.UnixNano()
}
