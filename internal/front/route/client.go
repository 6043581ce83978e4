package route

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/core/address"
)

// Clients says how to tell who made a request.
type Clients struct {
	// Proxies may name the client, and its tier.
	Proxies []netip.Prefix
	// Header is where they name the client, in canonical form.
	Header string
	// IPv6Prefix is the length of the network that one IPv6 client has.
	IPv6Prefix int
}

// DefaultClients trusts the X-Forwarded-For of a proxy on loopback.
func DefaultClients() Clients {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	return Clients{Proxies: loopback, Header: ForwardedFor, IPv6Prefix: 64}
}

// ForwardedFor is the header in which most proxies name the client.
const ForwardedFor = "X-Forwarded-For"

const (
	forwarded  = "Forwarded"
	cloudFront = "Cloudfront-Viewer-Address"
)

// addressHeaders are the well-known headers in which a proxy names the client.
var addressHeaders = []string{
	ForwardedFor, forwarded, "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip", "X-Client-Ip", "Fastly-Client-Ip", "X-Envoy-External-Address", cloudFront,
}

// istioInbound is the address from which Istio's sidecar delivers the traffic of
// other pods. It is on loopback, but may be anyone.
var istioInbound = netip.AddrFrom4([4]byte{127, 0, 0, 6})

// ParseHeader reads a header's name, and returns it in canonical form.
func ParseHeader(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", fmt.Errorf("%.64q is not a header's name", name)
	}
	return http.CanonicalHeaderKey(name), nil
}

// ParseAddr reads one IP address in any of its forms. The result is not valid
// if text is anything else.
func ParseAddr(text string) netip.Addr {
	if prefix, ok := address.Parse(text); ok && prefix.IsSingleIP() {
		return prefix.Addr()
	}
	return netip.Addr{}
}

// Trusts reports whether addr is a trusted proxy's. Istio's is only if it is
// listed by itself.
func (t *Table) Trusts(addr netip.Addr) bool {
	if addr = address.Plain(addr); addr == istioInbound {
		_, listed := t.proxies.Get(netip.PrefixFrom(addr, addr.BitLen()))
		return listed
	}
	return t.proxies.Contains(addr)
}

// ClientHeader returns the header in which trusted proxies name the client.
func (t *Table) ClientHeader() string { return t.clients.Header }

// Client returns the address of the client that made req: the rightmost one in
// the client header that is not a trusted proxy's. Everything to its left is the
// client's own word. At an entry that is no address, the proxy that wrote it
// stands in for the client.
func (t *Table) Client(req *Request) netip.Addr {
	client, _ := t.trace(req)
	return client
}

// trace is Client. It also reports whether the address is one that a trusted
// proxy gave as the client's, and so neither the peer's nor a stand-in.
func (t *Table) trace(req *Request) (client netip.Addr, named bool) {
	client = address.Plain(req.Peer)
	for _, line := range slices.Backward(req.Header[t.clients.Header]) {
		for line != "" {
			var entry string
			if line, entry = cutLast(line, ',', t.clients.Header == forwarded); entry == "" {
				continue
			}
			if !t.Trusts(client) {
				return client, named
			}
			next := ParseAddr(addressIn(t.clients.Header, entry))
			if !next.IsValid() {
				return client, false
			}
			client, named = next, true
		}
	}
	return client, named
}

// addressIn returns the address in one entry of a header.
func addressIn(header, entry string) (addr string) {
	switch header {
	case cloudFront: // which always ends in a port, with no brackets around IPv6
		addr, _ = cutLast(entry, ':', false)
	case forwarded: // RFC 7239
		for entry != "" {
			var pair string
			entry, pair = cutLast(entry, ';', true)
			if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "for") {
				if addr != "" { // the visitor wrote one of the two
					return ""
				}
				addr = strings.Trim(value, `"`)
			}
		}
	default:
		addr = entry
	}
	return addr
}

// cutLast takes the last item off a list. With quoting, a separator inside
// double quotes does not count. Reading from the right means that a quote which
// the visitor left open cannot swallow what a proxy wrote after it.
func cutLast(list string, separator byte, quoting bool) (rest, item string) {
	quoted := false
	for i := len(list) - 1; i >= 0; i-- {
		switch {
		case list[i] == separator && !quoted:
			return list[:i], strings.TrimSpace(list[i+1:])
		case list[i] == '"' && quoting:
			quoted = !quoted || strings.HasSuffix(list[:i], `\`)
		}
	}
	return "", strings.TrimSpace(list)
}

// Ignores reports whether req has the client header from a peer that is not trusted.
func (t *Table) Ignores(req *Request) bool {
	return len(req.Header[t.clients.Header]) > 0 && !t.Trusts(req.Peer)
}

// WrongHeader returns the well-known header in which a trusted proxy names the
// client in place of the configured one, or "".
func (t *Table) WrongHeader(req *Request) string {
	if len(req.Header[t.clients.Header]) > 0 || !t.Trusts(req.Peer) {
		return ""
	}
	return addressHeaderOf(req)
}

func addressHeaderOf(req *Request) string {
	for _, name := range addressHeaders {
		if len(req.Header[name]) > 0 {
			return name
		}
	}
	return ""
}

// Network returns the addresses that count as one client with addr.
func (t *Table) Network(addr netip.Addr) netip.Prefix {
	if addr = address.Plain(addr); addr.Is6() {
		return netip.PrefixFrom(addr, t.clients.IPv6Prefix).Masked()
	}
	return netip.PrefixFrom(addr, addr.BitLen())
}

// IPKey returns the key of a client. Those with no address share 0.0.0.0.
func (t *Table) IPKey(addr netip.Addr) string {
	if !addr.IsValid() {
		return "0.0.0.0"
	}
	return address.Key(t.Network(addr))
}
