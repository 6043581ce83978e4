package resp

import (
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
)

// resultBytes is about the length of an allowed check's answer.
const resultBytes = 64

// A record is an array being written: some integers, then names and values. A field
// that is empty or false is left out, so that the usual answer stays short.
type record struct {
	b             []byte
	start, length int
}

// newRecord starts with the six integers that every result has.
func newRecord(b []byte, allowed bool, limit, remaining int64, retryAfter, resetAfter time.Duration, used int64) record {
	r := record{start: len(b), length: 6}
	b = appendInt(appendInt(appendBool(append(b, "*0\r\n"...), allowed), limit), remaining)
	b = appendInt(appendInt(b, answer.RoundUp(retryAfter, time.Millisecond)), answer.RoundUp(resetAfter, time.Millisecond))
	r.b = appendInt(b, used)
	return r
}

// field adds a name, after which the caller appends one value to r.b.
func (r *record) field(name string) []byte {
	r.length += 2
	return appendString(r.b, name)
}

func (r *record) flag(name string, set bool) {
	if set {
		r.b = appendBool(r.field(name), true)
	}
}

func (r *record) text(name, text string) {
	if text != "" {
		r.b = appendString(r.field(name), text)
	}
}

// end puts the length in place of the zero with which the array began.
func (r *record) end() []byte {
	var digits [2]byte
	return slices.Replace(r.b, r.start+1, r.start+2, strconv.AppendInt(digits[:0], int64(r.length), 10)...)
}

// resultRecord lists the limits only with detail. The message uses them either way.
func resultRecord(b []byte, res *api.Result, detail bool) record {
	r := newRecord(b, res.Allowed, res.Limit, res.Remaining, res.RetryAfter, res.ResetAfter, res.Used)
	r.flag("degraded", res.Degraded)
	r.flag("would_deny", res.WouldDeny)
	r.flag("repeated", res.Repeated)
	r.text("reason", res.Reason.String())
	r.text("message", answer.Message(res))
	r.text("ticket", res.Ticket)
	if detail && len(res.Limits) > 0 {
		r.text("name", res.Name)
		r.text("at", res.At.UTC().Format(time.RFC3339Nano))
		r.b = appendArray(r.field("limits"), len(res.Limits))
		for i := range res.Limits {
			r.b = appendLimit(r.b, &res.Limits[i])
		}
	}
	return r
}

func appendResult(b []byte, res *api.Result, detail bool) []byte {
	r := resultRecord(b, res, detail)
	return r.end()
}

func appendLimit(b []byte, l *api.LimitResult) []byte {
	r := newRecord(b, l.Allowed, l.Limit, l.Remaining, l.RetryAfter, l.ResetAfter, l.Used)
	r.text("name", l.Definition.Name)
	return r.end()
}

// appendBatch answers with the result that binds, the batch's ticket, and all the
// results as a field.
func appendBatch(b []byte, checks []api.Request, results []api.Result) []byte {
	binding := *answer.Binding(results) // the node refuses an empty batch
	binding.Degraded = slices.ContainsFunc(results, func(res api.Result) bool { return res.Degraded })
	binding.Ticket, results[0].Ticket = results[0].Ticket, ""
	r := resultRecord(b, &binding, slices.ContainsFunc(checks, func(c api.Request) bool { return c.Detail }))
	r.b = appendArray(r.field("results"), len(results))
	for i := range results {
		r.b = appendResult(r.b, &results[i], checks[i].Detail)
	}
	return r.end()
}
