package replay

import (
	"bytes"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/weir/weir/internal/front/route"
)

// maxLine is far above what a server accepts in a request's line and headers.
const maxLine = 1 << 20

// The causes for which a line is unreadable. None quotes the line, which may
// hold a secret.
var (
	errTooLong   = errors.New("the line is longer than 1 MiB")
	errFormat    = errors.New("neither the combined or common format nor Caddy's JSON")
	errCutOff    = errors.New("the line is cut off")
	errReturn    = errors.New("the line has a carriage return inside; end lines with LF or CRLF")
	errTime      = errors.New("the time is not like 02/Jan/2006:15:04:05 -0700 or RFC 3339")
	errTimeRange = errors.New("the time is not between 1971 and 2100")
	errClient    = errors.New("the client is not an IP address")
	errJSON      = errors.New("the JSON is not valid")
	errNotCaddy  = errors.New("the JSON lacks Caddy's ts, or its request with method and uri")

	// errNoRequest marks a sound line that no limiter would have seen.
	errNoRequest = errors.New("not a request")
)

const forwardedFor = "X-Forwarded-For"

// parser reads lines, each in whichever format it has.
type parser struct {
	// The last line's request and Unix time in nanoseconds.
	request route.Request
	at      int64
	// vouched says that the server itself took the client from a proxy's header.
	vouched bool

	// slots has room for the values of each header that the routes read. No
	// other header is kept.
	slots map[string]*slot

	stamp   []byte // the last time that was text, which the next line often repeats
	stamped int64

	caddyState
}

type slot struct {
	name   string
	values []string
}

func newParser(headers []string) *parser {
	p := &parser{request: route.Request{Header: http.Header{}}, slots: map[string]*slot{forwardedFor: {name: forwardedFor}}}
	for _, name := range headers {
		p.slots[name] = &slot{name: name}
	}
	for name := range p.slots {
		p.names = append(p.names, []byte(name))
	}
	return p
}

var byteOrderMark = []byte("\uFEFF")

func (p *parser) parse(line []byte) error {
	if len(line) > maxLine {
		return errTooLong
	}
	// Files that were joined have their marks inside, and rotation by
	// copytruncate leaves zeros before a line.
	line = bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimLeft(line, "\x00"), byteOrderMark))
	clear(p.request.Header)
	p.request, p.at, p.vouched = route.Request{Header: p.request.Header}, 0, false
	switch {
	case len(line) == 0:
		return errNoRequest
	case bytes.IndexByte(line, '\r') >= 0: // servers escape it
		return errReturn
	case line[0] == '{':
		return p.parseCaddy(line)
	}
	return p.parseCombined(line)
}

func (p *parser) addHeader(s *slot, value string) {
	s.values = append(s.values[:len(p.request.Header[s.name])], value)
	p.request.Header[s.name] = s.values
}

// timeLayouts all have a zone, but for the last: Caddy's "wall", which is in UTC by default.
var timeLayouts = []string{"02/Jan/2006:15:04:05 -0700", time.RFC3339, "2006-01-02T15:04:05Z0700", "2006/01/02 15:04:05"}

func (p *parser) setTime(stamp []byte) error {
	if len(stamp) > 0 && bytes.Equal(stamp, p.stamp) {
		p.at = p.stamped
		return nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, string(stamp)); err == nil {
			if err = p.setInstant(t); err == nil {
				p.stamp, p.stamped = append(p.stamp[:0], stamp...), p.at
			}
			return err
		}
	}
	return errTime
}

// The years 1971 and 2100, in Unix seconds.
const earliest, latest = 31_536_000, 4_102_444_800

func (p *parser) setInstant(t time.Time) error {
	if t.Unix() < earliest || t.Unix() > latest {
		return errTimeRange
	}
	p.at = t.UnixNano()
	return nil
}

// address reads a client. One on a Unix socket is on that host, as it is to a live node.
func address(text []byte) netip.Addr {
	if string(text) == "unix:" || string(text) == "@" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if len(text) < len("::1") {
		return netip.Addr{}
	}
	return route.ParseAddr(string(text))
}
