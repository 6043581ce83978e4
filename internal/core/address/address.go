// Package address knows how an IP address or range is spelled as a key. A
// single address is a range of one, so both are a netip.Prefix here.
package address

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Parse reads an address or a CIDR range in any of its forms: with spaces
// around it, brackets, a port or a zone, in either case, or as IPv4 inside IPv6.
// It is quick to say no to other text, so it may be asked about every key.
func Parse(text string) (netip.Prefix, bool) {
	text, length, isRange := strings.Cut(strings.TrimSpace(text), "/")
	if text = bare(text); !plausible(text) {
		return netip.Prefix{}, false
	}
	addr, err := netip.ParseAddr(text)
	bits := uint64(addr.BitLen())
	if isRange && err == nil {
		bits, err = strconv.ParseUint(length, 10, 8)
	}
	if err != nil || int(bits) > addr.BitLen() {
		return netip.Prefix{}, false
	}
	prefix := netip.PrefixFrom(addr, int(bits)).Masked()
	if inner := Plain(prefix.Addr()); inner.Is4() && addr.Is6() && bits >= wrapperBits {
		prefix = netip.PrefixFrom(inner, int(bits-wrapperBits))
	}
	return prefix, true
}

// bare removes an address's brackets, port and zone.
func bare(text string) string {
	if colon := strings.LastIndexByte(text, ':'); colon > 0 && (text[colon-1] == ']' || strings.IndexByte(text, ':') == colon) {
		if port := text[colon+1:]; port != "" && strings.Trim(port, "0123456789") == "" {
			text = text[:colon]
		}
	}
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' {
		text = text[1 : len(text)-1]
	}
	if zone := strings.IndexByte(text, '%'); zone > 0 && strings.Contains(text[:zone], ":") {
		text = text[:zone]
	}
	return text
}

// plausible reports whether text has the shape of an address. Asking netip
// would cost an allocation for each error.
func plausible(text string) bool {
	dots, colons := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '.':
			dots++
		case c == ':':
			colons++
		case '0' <= c && c <= '9', 'a' <= c && c <= 'f', 'A' <= c && c <= 'F':
		default:
			return false
		}
	}
	return dots == 3 || colons == 7 || strings.Contains(text, "::")
}

// wrapperBits is the length of the IPv6 prefixes that hold an IPv4 address.
const wrapperBits = 96

// nat64 is the prefix under which IPv4 clients reach an IPv6-only network (RFC 6052).
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Plain gives an address its one form: no zone, and IPv4 as IPv4.
func Plain(addr netip.Addr) netip.Addr {
	if addr = addr.Unmap().WithZone(""); nat64.Contains(addr) {
		// The RFC forbids other addresses there, and they might pass for trusted ones.
		bytes := addr.As16()
		if inner := netip.AddrFrom4([4]byte(bytes[12:])); inner.IsGlobalUnicast() && !inner.IsPrivate() {
			return inner
		}
	}
	return addr
}

// Key returns the one spelling of a range: 10.0.0.0/8, or 10.0.0.5 for one address.
func Key(prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return prefix.Addr().String()
	}
	return prefix.String()
}

// Canonical returns a key in its one spelling if it is an address or a range,
// and as it is otherwise.
func Canonical(key string) string {
	if prefix, ok := Parse(key); ok {
		return Key(prefix)
	}
	return key
}

// Require is Parse for text that has to be an address or a range.
func Require(text string) (netip.Prefix, error) {
	prefix, ok := Parse(text)
	if !ok {
		return prefix, fmt.Errorf("%.64q is not an IP address or range; write one such as 10.0.0.5 or 10.0.0.0/8, with no leading zeros", text)
	}
	return prefix, nil
}

var lookalike = regexp.MustCompile(`^(\d{1,3}(\.(\d{1,3}|\*)){3}( *[/-] *[\d.]*)?|\d{1,3}(\.\d{1,3}){1,2}/\d\d?|[[:xdigit:]:]*::[[:xdigit:]:]*/\d*)$`)

// CheckTypo returns an error for a key that a person must have meant as an
// address or a range, and that is neither: 10.0.0.0/33, 10.0.*.* or 010.0.0.1.
// Taken as plain text, it would never match anything.
func CheckTypo(key string) error {
	if !lookalike.MatchString(key) {
		return nil
	}
	_, err := Require(key)
	return err
}
