package answer

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/api"
)

// IETFDraft names the draft that the RateLimit and RateLimit-Policy fields
// follow. Their syntax has changed between drafts.
const IETFDraft = "draft-ietf-httpapi-ratelimit-headers-10"

// maxFieldInteger is the largest integer that a structured field can hold.
const maxFieldInteger = 999_999_999_999_999

// Headers sets X-RateLimit-Limit, -Remaining and -Reset, and Retry-After on a
// denial that has a retry time. With ietf it adds the fields of IETFDraft,
// which list every limit if res has its Limits.
//
// A result made without any limit, such as a client's when no node answers,
// gets none: zeros would tell the caller that nothing is allowed.
func Headers(h http.Header, res *api.Result, ietf bool) {
	if !res.Allowed && res.RetryAfter > 0 {
		h["Retry-After"] = []string{strconv.FormatInt(RoundUp(res.RetryAfter, time.Second), 10)}
	}
	if res.Name == "" && res.Limit == 0 {
		return
	}

	// Every answer pays for this, so the three values share one string and one
	// slice, and the names are already in net/http's canonical form.
	var scratch [3 * len("-9223372036854775808")]byte
	digits := strconv.AppendInt(scratch[:0], res.Limit, 10)
	first := len(digits)
	digits = strconv.AppendInt(digits, res.Remaining, 10)
	second := len(digits)
	text := string(strconv.AppendInt(digits, resetUnix(res), 10))
	values := []string{text[:first], text[first:second], text[second:]}
	h["X-Ratelimit-Limit"] = values[0:1:1]
	h["X-Ratelimit-Remaining"] = values[1:2:2]
	h["X-Ratelimit-Reset"] = values[2:3:3]

	if ietf {
		h["Ratelimit"] = []string{standingField(res)}
		h["Ratelimit-Policy"] = []string{policyField(res)}
	}
}

// NamedHeaders sets X-RateLimit-Limit-NAME, -Remaining-NAME and -Reset-NAME for
// each of the results' Limits, in the form that model APIs use: the reset is a
// wait, such as 1.5s. Of limits with one name, that with the least remaining is given.
func NamedHeaders(h http.Header, results []api.Result) {
	least := make(map[string]int64)
	for i := range results {
		for _, l := range results[i].Limits {
			name := strings.Map(headerRune, l.Definition.Name)
			if before, ok := least[name]; ok && before <= l.Remaining || results[i].WouldDeny {
				continue
			}
			least[name] = l.Remaining
			h.Set("X-Ratelimit-Limit-"+name, strconv.FormatInt(l.Limit, 10))
			h.Set("X-Ratelimit-Remaining-"+name, strconv.FormatInt(l.Remaining, 10))
			h.Set("X-Ratelimit-Reset-"+name, (l.ResetAfter + time.Millisecond - 1).Truncate(time.Millisecond).String())
		}
	}
}

// headerRune returns r as a header's name can have it.
func headerRune(r rune) rune {
	if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' {
		return '-'
	}
	return unicode.ToLower(r)
}

// resetUnix returns the first whole second at which usage is back at zero.
func resetUnix(res *api.Result) int64 {
	at := res.At
	if at.IsZero() {
		at = time.Now()
	}
	return at.Add(res.ResetAfter).Add(time.Second - 1).Unix()
}

// standingField is the RateLimit field, for the limit that binds. Its t is the
// wait until there is more, which on a denial is Retry-After.
func standingField(res *api.Result) string {
	wait := res.ResetAfter
	if limit := bindingLimit(res); limit != nil {
		wait = limit.MoreAfter
	}
	if !res.Allowed && res.RetryAfter > 0 {
		wait = res.RetryAfter
	}
	field := appendItem(nil, res.Name, ";r=", res.Remaining)
	return string(appendParameter(field, ";t=", RoundUp(wait, time.Second)))
}

// policyField is the RateLimit-Policy field. A limit has a window only if its
// capacity is what it allows in a whole number of seconds: a calendar limit or
// a bucket with its own burst has none.
func policyField(res *api.Result) string {
	if len(res.Limits) == 0 {
		return string(appendItem(nil, res.Name, ";q=", res.Limit))
	}
	var field []byte
	for i := range res.Limits {
		if i > 0 {
			field = append(field, ", "...)
		}
		capacity, limit := res.Limits[i].Limit, &res.Limits[i].Definition
		field = appendItem(field, limit.Name, ";q=", capacity)
		if capacity == limit.Limit && limit.Per > 0 && limit.Per%time.Second == 0 {
			field = appendParameter(field, ";w=", int64(limit.Per/time.Second))
		}
	}
	return string(field)
}

// appendItem appends a name as a structured field's string, which holds only
// printable ASCII, and its first parameter.
func appendItem(field []byte, name, parameter string, n int64) []byte {
	field = append(field, '"')
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' || b == '%' {
			field = fmt.Appendf(field, "%%%02x", b)
		} else {
			field = append(field, b)
		}
	}
	return appendParameter(append(field, '"'), parameter, n)
}

func appendParameter(field []byte, parameter string, n int64) []byte {
	return strconv.AppendInt(append(field, parameter...), min(n, maxFieldInteger), 10)
}
