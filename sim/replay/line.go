package replay

import (
	"bytes"
	"errors"
	"net/http"
	"net/netip"

	"github.com/weir/weir/internal/front/route"
)

// maxLine is far above what a server accepts in a request's line and headers.
const maxLine = 1 << 20

// The causes for which a line is unreadable. None quotes the line, which may
// hold a secret.
var (
	errTooLong     = errors.New("the line is longer than 1 MiB")
	errFormat      = errors.New("the line is in no known format")
	errOwnFormat   = errors.New("the line does not fit --log-format")
	errCutOff      = errors.New("the line is cut off, or lacks a field")
	errQuotes      = errors.New("the line has more quoted fields than its format, so it does not tell which is which")
	errReturn      = errors.New("the line has a carriage return inside; end lines with LF or CRLF")
	errTime        = errors.New("the time is not like 02/Jan/2006:15:04:05 -0700, RFC 3339 or Unix time")
	errTimeRange   = errors.New("the time is not between 1971 and 2100")
	errClient      = errors.New("the client is not an IP address")
	errNoClient    = errors.New("the line has no client's address; have the server log it, or X-Forwarded-For (Envoy: use_remote_address)")
	errJSON        = errors.New("the JSON is not valid")
	errUnknownJSON = errors.New("the JSON lacks the keys for a request of Caddy, Traefik, Envoy Gateway and Istio")

	// errNoRequest marks a sound line that no limiter would have seen.
	errNoRequest = errors.New("not a request")
)

const forwardedFor = "X-Forwarded-For"

// parser reads lines, each in whichever format it has.
type parser struct {
	parsed

	formats []*Format
	own     bool  // formats is the user's one
	unknown error // for a line that fits none of them
	trusts  func(netip.Addr) bool

	// slots has room for the values of each header that the routes read. No
	// other header is kept.
	slots        []*slot
	forwardedFor *slot

	// These spare allocations and work from one line to the next.
	values       [][]byte
	stamp, older stamp
	method, host string
	peerText     []byte
	peer         netip.Addr
	jsonState
}

// parsed is what the last line said.
type parsed struct {
	request route.Request
	query   string // where it is a field of its own
	at      int64  // Unix time in nanoseconds
	// zoneless says that the time was taken to be in UTC.
	zoneless bool
	// vouched says that the server itself took the client from X-Forwarded-For, or put it there.
	vouched bool
}

type slot struct {
	name   string
	values []string
}

// newParser returns one that keeps these headers. Without a format of the user's
// own, it knows those of formats.go.
func newParser(own *Format, headers []string, trusts func(netip.Addr) bool) *parser {
	p := &parser{formats: textFormats, unknown: errFormat, trusts: trusts, slots: []*slot{{name: forwardedFor}}}
	if own != nil {
		p.formats, p.own, p.unknown = []*Format{own}, true, errOwnFormat
	}
	for _, name := range headers {
		if p.slot(name) == nil {
			p.slots = append(p.slots, &slot{name: name})
		}
	}
	p.request.Header, p.forwardedFor, p.jsonState = http.Header{}, p.slots[0], newJSONState(p.slots)
	return p
}

// slot returns nil for a header that is not kept. They are too few for a map.
func (p *parser) slot(name string) *slot {
	for _, s := range p.slots {
		if s.name == name {
			return s
		}
	}
	return nil
}

var byteOrderMark = []byte("\uFEFF")

func (p *parser) parse(line []byte) error {
	if len(line) > maxLine {
		return errTooLong
	}
	// Files that were joined have their marks inside, and rotation by
	// copytruncate leaves zeros before a line.
	return p.read(bytes.TrimPrefix(bytes.TrimLeft(line, "\x00"), byteOrderMark), maxWrappers)
}

// read takes off up to that many wrappers, and reads what is left.
func (p *parser) read(line []byte, wrappers int) error {
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return errNoRequest
	}
	if bytes.IndexByte(line, '\r') >= 0 { // servers escape it
		return errReturn
	}
	if inner, wrapped := p.unwrap(line); wrapped && wrappers > 0 {
		// A user's format may itself start with what looks like a wrapper, such as a time.
		if err := p.read(inner, wrappers-1); !p.own || err == nil || errors.Is(err, errNoRequest) {
			return err
		}
	}
	if line[0] == '{' && !p.own {
		return p.readJSON(line)
	}
	return p.readText(line)
}

func (p *parser) reset() {
	clear(p.request.Header)
	p.parsed = parsed{request: route.Request{Header: p.request.Header}}
}

func (p *parser) addHeader(s *slot, value string) {
	s.values = append(s.values[:len(p.request.Header[s.name])], value)
	p.request.Header[s.name] = s.values
}
