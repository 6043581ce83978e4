package httpapi

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
)

// Results are appended field by field, because marshalling one by reflection
// costs more than all the rest of a check. Tests hold them to openapi.yaml.

func appendBatch(b []byte, allowed bool, results []api.Result) []byte {
	b = strconv.AppendBool(append(b, `{"allowed":`...), allowed)
	b = append(appendTicket(b, results[0].Ticket), `,"results":[`...)
	results[0].Ticket = ""
	for i := range results {
		b = appendResult(appendComma(b, i), &results[i])
	}
	return append(b, "]}"...)
}

func appendResult(b []byte, res *api.Result) []byte {
	b = strconv.AppendBool(append(b, `{"allowed":`...), res.Allowed)
	b = appendFigures(b, res.Limit, res.Remaining, res.Used, res.ResetAfter, res.RetryAfter)
	b = strconv.AppendBool(append(b, `,"degraded":`...), res.Degraded)
	if res.WouldDeny {
		b = append(b, `,"would_deny":true`...)
	}
	if res.Repeated {
		b = append(b, `,"repeated":true`...)
	}
	b = appendTicket(b, res.Ticket)
	if res.Reason != 0 {
		b = appendString(append(b, `,"reason":`...), res.Reason.String())
		b = appendString(append(b, `,"message":`...), answer.Message(res))
	}
	// Text, because JavaScript would round a count of nanoseconds.
	b = res.At.UTC().AppendFormat(append(b, `,"at":"`...), time.RFC3339Nano)
	b = append(b, `","limits":[`...)
	for i := range res.Limits {
		b = appendLimit(appendComma(b, i), &res.Limits[i])
	}
	return append(b, "]}"...)
}

func appendTicket(b []byte, ticket string) []byte {
	if ticket == "" {
		return b
	}
	return appendString(append(b, `,"ticket":`...), ticket)
}

func appendLimit(b []byte, l *api.LimitResult) []byte {
	b = appendString(append(b, `{"name":`...), l.Definition.Name)
	b = strconv.AppendBool(append(b, `,"allowed":`...), l.Allowed)
	return append(appendFigures(b, l.Limit, l.Remaining, l.Used, l.ResetAfter, l.RetryAfter), '}')
}

func appendFigures(b []byte, limit, remaining, used int64, resetAfter, retryAfter time.Duration) []byte {
	b = strconv.AppendInt(append(b, `,"limit":`...), limit, 10)
	b = strconv.AppendInt(append(b, `,"remaining":`...), remaining, 10)
	b = strconv.AppendInt(append(b, `,"used":`...), used, 10)
	b = strconv.AppendInt(append(b, `,"reset_after_ms":`...), answer.RoundUp(resetAfter, time.Millisecond), 10)
	return strconv.AppendInt(append(b, `,"retry_after_ms":`...), answer.RoundUp(retryAfter, time.Millisecond), 10)
}

func appendString(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // It replaces the invalid UTF-8 that it reports.
	return b
}

func appendComma(b []byte, index int) []byte {
	if index > 0 {
		return append(b, ',')
	}
	return b
}
