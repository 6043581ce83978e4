// Package route turns an HTTP request into the checks that limit it. It needs
// no connection, so live traffic and access logs go through the same code.
package route

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/internal/core/address"
)

// Check says how to make one check from a request.
type Check struct {
	Policy string
	Key    []Part
	// If is a part that a request must have for the check to apply, and Unless one
	// that it must lack. Either may be nil.
	If, Unless *Part
	Cost       int64
	// Tier is a fixed tier. In its place TierHeader may name the header in
	// which a trusted proxy gives one of Tiers, which are sorted.
	Tier, TierHeader string
	Tiers            []string
}

// parts returns those of the key and of the conditions.
func (c *Check) parts() []Part {
	parts := slices.Clip(c.Key)
	for _, condition := range []*Part{c.If, c.Unless} {
		if condition != nil {
			parts = append(parts, *condition)
		}
	}
	return parts
}

type route struct {
	name     string
	checks   []Check
	subtree  bool // it also matches longer paths
	segments []string
	pattern  Pattern
}

func newRoute(pattern Pattern, checks []Check) *route {
	segments := pattern.segments()
	return &route{name: pattern.String(), checks: checks, subtree: segments[len(segments)-1] == anyRest, segments: segments, pattern: pattern}
}

// spellsOut reports whether the route has a literal at the last segment of path.
func (r *route) spellsOut(path string) bool {
	i := strings.Count(path, "/") - 1
	return i < len(r.segments) && r.segments[i] != anySegment && r.segments[i] != anyRest
}

// Table holds the routes. Once they are added it is safe for concurrent use.
type Table struct {
	clients Clients
	proxies address.Table[struct{}]
	exempt  exemptions
	every   []Check
	routes  map[string]*route // by name
	// exact has the patterns as they are, and folded in lower case. They differ
	// if capitals is set.
	exact, folded tree
	capitals      bool
}

// NewTable returns a table with the checks of every request, and no routes.
func NewTable(every []Check, clients Clients) *Table {
	t := &Table{clients: clients, every: every, routes: map[string]*route{}, exempt: exemptions{byPath: map[*route]*callers{}}}
	for _, proxy := range clients.Proxies {
		t.proxies.Insert(proxy, struct{}{})
	}
	return t
}

// Add adds a route, unless its pattern conflicts with another.
func (t *Table) Add(pattern Pattern, checks []Check) error {
	r := newRoute(pattern, checks)
	if other := t.exact.conflict(r); other != nil {
		return fmt.Errorf("%.128q conflicts with %.128q: both match some request, and neither is more specific; merge them, or narrow one", r.name, other.name)
	}
	t.routes[r.name] = r
	*t.exact.slot(r, respell) = r
	// Of routes that differ only in case the last one stays. They belong to a
	// server that heeds case, and for that the exact match is enough.
	*t.folded.slot(r, func(segment string) string {
		exact := respell(segment)
		lower := strings.ToLower(exact)
		t.capitals = t.capitals || lower != exact
		return lower
	}) = r
	return nil
}

// Empty reports whether the table has no routes and no checks for every request.
func (t *Table) Empty() bool { return len(t.routes) == 0 && len(t.every) == 0 }

// EachCheck visits the checks of every request, with no pattern, and then each route's.
func (t *Table) EachCheck(visit func(pattern string, c *Check)) {
	for i := range t.every {
		visit("", &t.every[i])
	}
	for _, pattern := range slices.Sorted(maps.Keys(t.routes)) {
		for i := range t.routes[pattern].checks {
			visit(pattern, &t.routes[pattern].checks[i])
		}
	}
}

// Describe writes the table's meaning, for a fingerprint.
func (t *Table) Describe(w io.Writer) {
	fmt.Fprintln(w, "proxies", slices.SortedFunc(slices.Values(t.clients.Proxies), netip.Prefix.Compare))
	if c, usual := t.clients, DefaultClients(); c.Header != usual.Header || c.IPv6Prefix != usual.IPv6Prefix {
		fmt.Fprintln(w, "client", c.Header, c.IPv6Prefix)
	}
	t.exempt.describe(w)
	describe(w, "", t.every)
	for _, pattern := range slices.Sorted(maps.Keys(t.routes)) {
		describe(w, pattern, t.routes[pattern].checks)
	}
}

func describe(w io.Writer, pattern string, checks []Check) {
	fmt.Fprintf(w, "route %q\n", pattern)
	for _, c := range checks {
		fmt.Fprintf(w, "check %q %d %q %q\n", c.Policy, c.Cost, c.Tier, c.TierHeader)
		for _, part := range c.Key {
			fmt.Fprintf(w, "part %d %q\n", part.source, part.name)
		}
		if c.If != nil || c.Unless != nil {
			fmt.Fprintf(w, "if %q unless %q\n", c.If, c.Unless)
		}
	}
}
