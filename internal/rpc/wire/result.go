package wire

import (
	"cmp"
	"fmt"
	"time"
	"unsafe"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The fields of Result and StreamResult.
const (
	resultAllowed    = 1<<3 | varint
	resultDegraded   = 2<<3 | varint
	resultWouldDeny  = 3<<3 | varint
	resultReason     = 4<<3 | varint
	resultName       = 5<<3 | delimited
	resultLimit      = 6<<3 | varint
	resultRemaining  = 7<<3 | varint
	resultResetAfter = 8<<3 | varint
	resultRetryAfter = 9<<3 | varint
	resultAt         = 10<<3 | varint
	resultLimits     = 11<<3 | delimited
	resultUsed       = 13<<3 | varint
	resultRepeated   = 14<<3 | varint
	resultTicket     = 15<<3 | delimited
)

func appendResult(b []byte, res *api.Result) []byte {
	b = putBool(b, resultAllowed, res.Allowed)
	b = putBool(b, resultDegraded, res.Degraded)
	b = putBool(b, resultWouldDeny, res.WouldDeny)
	b = putInt(b, resultReason, int64(res.Reason))
	b = putText(b, resultName, res.Name)
	b = putInt(b, resultLimit, res.Limit)
	b = putInt(b, resultRemaining, res.Remaining)
	b = putInt(b, resultResetAfter, int64(res.ResetAfter))
	b = putInt(b, resultRetryAfter, int64(res.RetryAfter))
	b = putInt(b, resultAt, unixNano(res.At))
	b = putInt(b, resultUsed, res.Used)
	b = putBool(b, resultRepeated, res.Repeated)
	b = putText(b, resultTicket, res.Ticket)
	for i := range res.Limits {
		l := &res.Limits[i]
		b = putMessage(b, resultLimits, &weirv1.LimitResult{
			Definition: limitMessage(l.Definition), Allowed: l.Allowed, Limit: l.Limit, Remaining: l.Remaining, Used: l.Used,
			ResetAfterNs: int64(l.ResetAfter), RetryAfterNs: int64(l.RetryAfter), MoreAfterNs: int64(l.MoreAfter),
		})
	}
	return b
}

// readResult fills in a zero result from part of an EncodedReply. That never changes,
// so the name may share its memory.
func readResult(res *api.Result, data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case resultAllowed:
			res.Allowed = f.bool()
		case resultDegraded:
			res.Degraded = f.bool()
		case resultWouldDeny:
			res.WouldDeny = f.bool()
		case resultReason:
			res.Reason = api.Reason(f.number)
		case resultName:
			res.Name = unsafe.String(unsafe.SliceData(f.bytes), len(f.bytes))
		case resultLimit:
			res.Limit = f.int()
		case resultRemaining:
			res.Remaining = f.int()
		case resultResetAfter:
			res.ResetAfter = time.Duration(f.int())
		case resultRetryAfter:
			res.RetryAfter = time.Duration(f.int())
		case resultAt:
			res.At = Time(f.int())
		case resultUsed:
			res.Used = f.int()
		case resultRepeated:
			res.Repeated = f.bool()
		case resultTicket:
			res.Ticket = string(f.bytes)
		case resultLimits:
			f.err = addLimitResult(res, f.bytes)
		}
	}
	if f.err != nil {
		return unreadable(f.err)
	}
	return nil
}

func unreadable(cause error) error {
	return fmt.Errorf("this client cannot read the node's answer; upgrade the client: %w", cause)
}

func addLimitResult(res *api.Result, data []byte) error {
	var m weirv1.LimitResult
	if m.UnmarshalVT(data) != nil || len(res.Limits) == algo.MaxLimits {
		return errMalformed
	}
	definition, err := limit(cmp.Or(m.Definition, &weirv1.Limit{}))
	res.Limits = append(res.Limits, api.LimitResult{
		Definition: definition, Allowed: m.Allowed, Limit: m.Limit, Remaining: m.Remaining, Used: m.Used,
		ResetAfter: time.Duration(m.ResetAfterNs), RetryAfter: time.Duration(m.RetryAfterNs), MoreAfter: time.Duration(m.MoreAfterNs),
	})
	return err
}
