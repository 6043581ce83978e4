package replay

import (
	"bytes"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/front/route"
)

// A role is what a field of a line says about its request.
type role uint8

const (
	ignored role = iota
	user         // not read, but a visitor chooses it
	instant
	requestLine
	method
	target // a path, with or without its query
	query
	host
	header
	peer          // an address, or a list that ends with it
	peerAndPort   // an IPv6 address here may lack brackets
	vouchedClient // what the server made of the proxies that it trusts
	forwarded     // X-Forwarded-For under another name

	// The line does not say what these are. See guess.go.
	firstColumn
	secondColumn
	unnamed
	captures
)

// A variable names a role in a template, as nginx does. Beside these,
// $http_NAME is a header, and any other is ignored.
type variable struct {
	name string
	role role
}

// variables has the better first, for a template with several of one role.
var variables = []variable{
	{"msec", instant}, {"time_iso8601", instant}, {"time_local", instant},
	{"request", requestLine}, {"request_method", method},
	{"request_uri", target}, {"uri", target}, {"document_uri", target}, {"args", query}, {"query_string", query},
	{"http_host", host}, {"host", host}, {"server_name", host},
	{"remote_addr", peer}, {"remote_addr_and_port", peerAndPort}, {"proxy_add_x_forwarded_for", forwarded},
	{"remote_user", user},
}

// guesses are the variables that only built-in templates have.
var guesses = []variable{{"first_column", firstColumn}, {"second_column", secondColumn}, {"unnamed", unnamed}, {"captures", captures}}

// absent reports whether a server wrote that it had no value.
func absent(value []byte) bool { return len(value) == 0 || len(value) == 1 && value[0] == '-' }

// set reads a field into the request. It keeps nothing of value.
func (p *parser) set(r role, value []byte) error {
	switch r {
	case instant:
		return p.setTime(value)
	case requestLine:
		p.setRequestLine(string(value))
	case method:
		p.request.Method = reuse(&p.method, value)
	case target:
		p.request.URI = string(value)
	case query:
		p.query = string(value)
	case host:
		p.request.Host = reuse(&p.host, value)
	case peer:
		return p.setPeer(value)
	case peerAndPort:
		return p.setPeer(value[:max(bytes.LastIndexByte(value, ':'), 0)])
	case vouchedClient:
		direct := p.request.Peer
		err := p.setPeer(value)
		p.vouched = p.request.Peer != direct
		return err
	case forwarded:
		p.addHeader(p.forwardedFor, string(value))
	default:
	}
	return nil
}

// reuse returns text as a string, with no allocation if it is the last one again.
func reuse(last *string, text []byte) string {
	if *last != string(text) {
		*last = string(text)
	}
	return *last
}

func (p *parser) setRequestLine(text string) {
	p.request.Method, text, _ = strings.Cut(text, " ")
	if space := strings.LastIndexByte(text, ' '); space >= 0 && strings.HasPrefix(text[space:], " HTTP/") {
		text = text[:space]
	}
	p.request.URI = text
}

// finish checks the request, once all its fields are set. Servers also log TLS
// handshakes, empty connections and the like, which are no requests.
func (p *parser) finish() error {
	r := &p.request
	if !strings.HasPrefix(r.URI, "/") {
		_, rest, absolute := strings.Cut(r.URI, "://")
		if !absolute {
			return errNoRequest
		}
		r.Host, _, _ = strings.Cut(rest, "/")
	}
	if r.Method == "-" || !httpguts.ValidHeaderFieldName(r.Method) { // both are tokens
		return errNoRequest
	}
	if p.query != "" && !strings.Contains(r.URI, "?") {
		r.URI += "?" + strings.TrimPrefix(p.query, "?")
	}
	// A server that logs the header as it sends it on has added its own peer.
	if lines := r.Header[forwardedFor]; len(lines) > 0 {
		list := lines[len(lines)-1]
		last := route.ParseAddr(list[strings.LastIndexByte(list, ',')+1:])
		if !r.Peer.IsValid() {
			r.Peer = last
		}
		p.vouched = p.vouched || r.Peer == last && len(lines) == 1 && !strings.Contains(list, ",")
	}
	switch {
	case p.at == 0:
		return errTime
	case !r.Peer.IsValid():
		return errNoClient
	}
	return nil
}

// setPeer takes an address, or X-Forwarded-For in its place.
func (p *parser) setPeer(list []byte) error {
	if isList(list) {
		p.addHeader(p.forwardedFor, string(list))
		list = list[bytes.LastIndexByte(list, ',')+1:]
	}
	if !bytes.Equal(list, p.peerText) {
		p.peerText, p.peer = append(p.peerText[:0], list...), address(list)
	}
	if p.request.Peer = p.peer; !p.request.Peer.IsValid() {
		return errClient
	}
	return nil
}

// address reads a client. One on a Unix socket is on that host, as it is to a live node.
func address(text []byte) netip.Addr {
	if string(text) == "unix:" || string(text) == "unix" || string(text) == "@" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if len(text) < len("::1") {
		return netip.Addr{}
	}
	return route.ParseAddr(string(text))
}

// A fraction may follow the seconds of any layout. The last two have no zone:
// they are HAProxy's, and Caddy's "wall".
var timeLayouts = []string{"02/Jan/2006:15:04:05 -0700", time.RFC3339, "2006-01-02T15:04:05Z0700", "02/Jan/2006:15:04:05", "2006/01/02 15:04:05"}

const zonedLayouts = 3

// stamp is a time that was text. The next lines often repeat one of the last two,
// since a server writes them a little out of order.
type stamp struct {
	text   []byte
	at     int64
	layout int
}

func (p *parser) setTime(text []byte) error {
	if !bytes.Equal(text, p.stamp.text) {
		p.stamp, p.older = p.older, p.stamp
	}
	if len(text) == 0 || !bytes.Equal(text, p.stamp.text) {
		if err := p.parseTime(text); err != nil {
			return err
		}
	}
	p.at, p.zoneless = p.stamp.at, p.stamp.layout >= zonedLayouts
	return nil
}

func (p *parser) parseTime(text []byte) error {
	if bytes.IndexByte(text, ':') < 0 {
		number, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return errTime
		}
		p.stamp = stamp{text: p.stamp.text[:0]}
		p.stamp.at, err = fromNumber(number)
		return err
	}
	for i := range timeLayouts {
		layout := (p.stamp.layout + i) % len(timeLayouts) // no text fits two in different ways
		if t, parseErr := time.Parse(timeLayouts[layout], string(text)); parseErr == nil {
			at, err := unixNano(t)
			if err == nil {
				p.stamp = stamp{append(p.stamp.text[:0], text...), at, layout}
			}
			return err
		}
	}
	return errTime
}

// The years 1971 and 2100, in Unix seconds.
const earliest, latest = 31_536_000, 4_102_444_800

// fromNumber takes seconds, milliseconds, microseconds or nanoseconds: only one
// of them gives a year that is in range.
func fromNumber(number float64) (int64, error) {
	if inRange := number >= 0 && number <= latest*1e9; !inRange {
		return 0, errTimeRange
	}
	for number > latest {
		number /= 1000
	}
	return unixNano(time.UnixMicro(int64(math.Round(number * 1e6))))
}

func unixNano(t time.Time) (int64, error) {
	if t.Unix() < earliest || t.Unix() > latest {
		return 0, errTimeRange
	}
	return t.UnixNano(), nil
}
