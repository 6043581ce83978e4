package replay

import (
	"bytes"
	"errors"
	"net/netip"
)

// People add X-Forwarded-For to the common formats wherever they like, and a line
// does not name its fields. This file holds every guess at them. Where two
// readings would give different clients, the line is refused.

var (
	errTwoAddresses = errors.New("the line starts with two addresses, and does not tell which is the proxy's; " +
		"list the proxy, and not the client, in trusted_proxies, or give --log-format")
	errWhichForwarded = errors.New("a field may be X-Forwarded-For, or a host's or upstream's address; give --log-format")
)

// setColumns reads the two that start a line of the common format:
//
//	client ident | vhost client | forwarded peer | peer forwarded
func (p *parser) setColumns(first, second []byte) error {
	if absent(second) {
		return p.setPeer(first)
	}
	first, second = bytes.Trim(first, `"()`), bytes.Trim(second, `"()`)
	switch {
	case !endsWithAddress(second):
		return p.setPeer(first)
	case absent(first):
	case isList(first):
		p.addHeader(p.forwardedFor, string(first))
	case !isBareAddress(first):
		p.request.Host = reuse(&p.host, first)
	case isList(second) || p.trusts(address(first)) && !p.trusts(address(second)):
		p.addHeader(p.forwardedFor, string(second))
		return p.setPeer(first)
	case p.trusts(address(second)) && !p.trusts(address(first)) || bytes.Equal(first, second):
		p.addHeader(p.forwardedFor, string(first))
	default:
		return errTwoAddresses
	}
	return p.setPeer(second)
}

// guessForwarded looks for X-Forwarded-For among fields of unknown meaning. A lone
// address with a port is as likely a host's or an upstream's. The peer must be set.
func (p *parser) guessForwarded(fields ...[]byte) error {
	var found []byte
	several, withPort := false, false
	for _, field := range fields {
		switch {
		case !endsWithAddress(field):
		case !isList(field) && !isBareAddress(field):
			withPort = true
		default:
			several = several || found != nil && lastAddress(found) != lastAddress(field)
			if len(field) > len(found) {
				found = field
			}
		}
	}
	switch {
	case found != nil && !several:
		p.addHeader(p.forwardedFor, string(found))
	case (several || withPort) && p.trusts(p.request.Peer): // from anyone else it would not count
		return errWhichForwarded
	}
	return nil
}

// capturedHeaders returns those that HAProxy puts between the first braces.
func capturedHeaders(text []byte) [][]byte {
	_, text, found := bytes.Cut(text, []byte("{"))
	if !found {
		return nil
	}
	text, _, _ = bytes.Cut(text, []byte("}"))
	return bytes.Split(text, []byte("|"))
}

func isList(text []byte) bool { return bytes.IndexByte(text, ',') >= 0 }

func lastAddress(list []byte) netip.Addr { return address(list[bytes.LastIndexByte(list, ',')+1:]) }

func endsWithAddress(list []byte) bool { return lastAddress(list).IsValid() }

// isBareAddress reports whether text is an address with no port.
func isBareAddress(text []byte) bool {
	return bytes.Count(text, []byte(":")) != 1 && !bytes.Contains(text, []byte("]:")) && address(text).IsValid()
}
