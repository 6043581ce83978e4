// Package admin holds what an operator asks a cluster about keys, and what the
// cluster reports: the types of the admin API, and the reasoning behind them.
package admin

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/front/route"
)

// Match says how a stored key relates to the one that an operator gave.
type Match uint8

// The matches, from the weakest.
const (
	// None means that the keys are unrelated.
	None Match = iota
	// Part means that the stored key is a route's or Envoy's, of several parts,
	// or that one of the two is a range and the other lies within it.
	Part
	// Whole means the same key, raw or digested, or the same client.
	Whole
)

// Matcher finds the stored keys that stand for one given key.
type Matcher struct {
	forms  []string // the given key comes first
	digest string   // the given key, if it looks like a digest
	// If the given key is an address or a range: that, and the range that routes
	// take for the same client.
	given, client netip.Prefix
	// trimmed is set if the match is loose: it is for the key without the white space around it.
	trimmed *Matcher
}

// NewMatcher returns a Matcher for a key as its owner knows it, as it is
// stored, or as a log shows it.
func NewMatcher(key string, routes *route.Table) *Matcher {
	digest := route.Digest(key)
	m := &Matcher{forms: []string{key, digest, route.Digest("Bearer " + key), strconv.Quote(key), "[" + digest + "]"}}
	if prefix, ok := address.Parse(key); ok {
		if m.given, m.client = prefix, prefix; prefix.IsSingleIP() {
			m.client = routes.Network(prefix.Addr())
		}
		m.forms = append(m.forms, address.Key(m.given), address.Key(m.client))
	}
	if strings.HasPrefix(key, route.DigestPrefix) {
		m.digest = key
	}
	return m
}

// Matcher returns the Matcher for the query's key.
func (q *Query) Matcher(routes *route.Table) *Matcher {
	m := NewMatcher(q.Key, routes)
	if key := strings.TrimSpace(q.Key); q.Loose && key != "" {
		m.trimmed = NewMatcher(key, routes)
	}
	return m
}

// Match compares a stored key with the given one.
func (m *Matcher) Match(stored string) Match {
	if slices.Contains(m.forms, stored) || m.digest != "" && route.Digest(stored) == m.digest {
		return Whole
	}
	if m.given.IsValid() {
		switch prefix, _ := address.Parse(stored); {
		case prefix == m.given:
			return Whole
		case prefix.Overlaps(m.given):
			return Part
		}
	}
	if strings.Contains(stored, ",") && slices.ContainsFunc(m.forms, func(form string) bool { return hasPart(stored, form) }) {
		return Part
	}
	if t := m.trimmed; t != nil && (t.Match(stored) != None || strings.EqualFold(strings.TrimSpace(stored), t.forms[0])) {
		return Part
	}
	return None
}

// hasPart looks for part in a key such as "[part,b]" or Envoy's "a=part,MINUTE".
func hasPart(key, part string) bool {
	for from := 1; from < len(key); from++ {
		i := strings.Index(key[from:], part)
		if i < 0 {
			return false
		}
		from += i
		if end := from + len(part); end < len(key) && strings.IndexByte("[,=", key[from-1]) >= 0 && (key[end] == ',' || key[end] == ']') {
			return true
		}
	}
	return false
}
