package wire

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/api"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// Reply is the outcome of a call on the stream. One result, the usual case,
// needs no slice.
type Reply struct {
	// Count is the number of results: Result if it is 1, and else Results.
	Count   int
	Result  api.Result
	Results []api.Result
	Routing *weirv1.RoutingResponse
	Err     error
}

// NewReply returns a reply with err, or else with the results.
func NewReply(results []api.Result, err error) Reply {
	if len(results) == 1 {
		return Reply{Count: 1, Result: results[0], Err: err}
	}
	return Reply{Count: len(results), Results: results, Err: err}
}

// Put fills m, which must be empty, and reuses its memory.
func (r *Reply) Put(m *weirv1.StreamReply) {
	switch {
	case r.Err != nil:
		code, text := Status(r.Err)
		m.Code, m.Error = uint32(code), text
	case r.Count == 1:
		putStreamResult(Extend(&m.Results), &r.Result)
	default:
		m.Routing = r.Routing
		for i := range r.Results {
			putStreamResult(Extend(&m.Results), &r.Results[i])
		}
	}
}

// ReadReply is the inverse of Put. The reply shares no memory with m's bytes,
// so m may be used again.
func ReadReply(m *weirv1.StreamReply, text *Text) (r Reply) {
	if code := codes.Code(m.Code); code != codes.OK {
		return Reply{Err: Error(code, m.Error)}
	}
	if r.Count = len(m.Results); r.Count == 1 {
		r.Err = readStreamResult(&r.Result, m.Results[0], text)
		return r
	}
	r.Results, r.Routing = make([]api.Result, r.Count), m.Routing
	for i := 0; i < r.Count && r.Err == nil; i++ {
		r.Err = readStreamResult(&r.Results[i], m.Results[i], text)
	}
	return r
}

func putStreamResult(m *weirv1.StreamResult, res *api.Result) {
	m.Allowed, m.Degraded, m.WouldDeny, m.Reason = res.Allowed, res.Degraded, res.WouldDeny, weirv1.Reason(res.Reason)
	m.Name, m.Limit, m.Remaining = append(m.Name, res.Name...), res.Limit, res.Remaining
	m.ResetAfterNs, m.RetryAfterNs, m.AtUnixNs = int64(res.ResetAfter), int64(res.RetryAfter), UnixNano(res.At)
	m.Limits = limitResults(res.Limits)
}

func readStreamResult(res *api.Result, m *weirv1.StreamResult, text *Text) error {
	*res = api.Result{
		Allowed: m.Allowed, Degraded: m.Degraded, WouldDeny: m.WouldDeny, Reason: api.Reason(m.Reason),
		Name: text.String(m.Name), Limit: m.Limit, Remaining: m.Remaining,
		ResetAfter: time.Duration(m.ResetAfterNs), RetryAfter: time.Duration(m.RetryAfterNs), At: Time(m.AtUnixNs),
	}
	for _, l := range m.Limits {
		definition, err := limit(cmp.Or(l.Definition, &weirv1.Limit{}))
		if err != nil {
			return fmt.Errorf("the node's answer has a limit that this client cannot read; upgrade the client: %w", err)
		}
		res.Limits = append(res.Limits, api.LimitResult{
			Definition: definition, Allowed: l.Allowed, Limit: l.Limit, Remaining: l.Remaining,
			ResetAfter: time.Duration(l.ResetAfterNs), RetryAfter: time.Duration(l.RetryAfterNs), MoreAfter: time.Duration(l.MoreAfterNs),
		})
	}
	return nil
}

func limitResults(limits []api.LimitResult) []*weirv1.LimitResult {
	var list []*weirv1.LimitResult
	for i := range limits {
		l := &limits[i]
		list = append(list, &weirv1.LimitResult{
			Definition: limitMessage(l.Definition), Allowed: l.Allowed, Limit: l.Limit, Remaining: l.Remaining,
			ResetAfterNs: int64(l.ResetAfter), RetryAfterNs: int64(l.RetryAfter), MoreAfterNs: int64(l.MoreAfter),
		})
	}
	return list
}
