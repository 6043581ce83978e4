package route

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Loopback returns the proxies that are trusted by default.
func Loopback() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
}

// ParseProxy reads an address or a CIDR range.
func ParseProxy(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return prefix, fmt.Errorf("%.64q is not an IP address or range; write one such as 10.0.0.5 or 10.0.0.0/8", text)
	}
	const mappedBits = 96
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix, nil
}

// ParseAddr reads an IP address, with or without brackets and a port. The
// result is not valid if text is anything else.
func ParseAddr(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if bracketed, ok := strings.CutPrefix(text, "["); ok {
		text, _, _ = strings.Cut(bracketed, "]")
	} else if strings.Count(text, ":") == 1 {
		text, _, _ = strings.Cut(text, ":")
	}
	addr, _ := netip.ParseAddr(text)
	return plain(addr)
}

// plain gives an address one form. A zone is free text, and prefixes never
// contain an address that has one.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// Trusts reports whether addr is a trusted proxy's.
func (t *Table) Trusts(addr netip.Addr) bool {
	addr = plain(addr)
	return slices.ContainsFunc(t.proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Client returns the address of the client that made req: the rightmost one in
// X-Forwarded-For that is not a trusted proxy's. Everything to its left is the
// client's own word. At an entry that is no address, the proxy that wrote it
// stands for the client.
func (t *Table) Client(req *Request) netip.Addr {
	client := plain(req.Peer)
	for _, line := range slices.Backward(req.Header[forwardedFor]) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			entry := strings.TrimSpace(line[comma+1:])
			if line = line[:max(comma, 0)]; entry == "" {
				continue
			}
			if !t.Trusts(client) {
				return client
			}
			next := ParseAddr(entry)
			if !next.IsValid() {
				return client
			}
			client = next
		}
	}
	return client
}

const forwardedFor = "X-Forwarded-For"

// IPKey returns the key of a client's address. An IPv6 client has a whole /64
// to itself, so that is one key. Clients with no address share 0.0.0.0.
func IPKey(addr netip.Addr) string {
	switch addr = plain(addr); {
	case addr.Is4():
		return addr.String()
	case addr.Is6():
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return "0.0.0.0"
}
