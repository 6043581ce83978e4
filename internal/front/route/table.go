// Package route turns an HTTP request into the checks that limit it. It needs
// no connection, so live traffic and access logs go through the same code.
package route

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Check says how to make one check from a request.
type Check struct {
	Policy string
	Key    []Part
	Cost   int64
	// Tier is a fixed tier. In its place TierHeader may name the header in
	// which a trusted proxy gives one of Tiers, which are sorted.
	Tier, TierHeader string
	Tiers            []string
}

type route struct {
	pattern Pattern
	name    string
	checks  []Check
	depth   int  // the pattern's number of slashes
	subtree bool // it also matches longer paths
}

// Table holds the routes. Once they are added it is safe for concurrent use.
type Table struct {
	every   []Check
	proxies []netip.Prefix
	routes  map[string]*route // by name
	// conflicts refuses a pattern that is no more and no less specific than another.
	conflicts http.ServeMux
	// exact has the patterns as they are, and folded in lower case. They differ
	// if capitals is set.
	exact, folded tree
	capitals      bool
}

// NewTable returns a table with the checks of every request, and no routes.
func NewTable(every []Check, proxies []netip.Prefix) *Table {
	return &Table{every: every, proxies: proxies, routes: map[string]*route{}}
}

// Add adds a route, unless its pattern conflicts with another.
func (t *Table) Add(pattern Pattern, checks []Check) error {
	if err := register(&t.conflicts, pattern); err != nil {
		return err
	}
	r := &route{pattern: pattern, name: pattern.String(), checks: checks, depth: strings.Count(pattern.path, "/")}
	t.routes[r.name] = r
	t.exact.add(r, respell)
	// Of routes that differ only in case the last one stays. They belong to a
	// server that heeds case, and for that the exact match is enough.
	t.folded.add(r, func(segment string) string {
		exact := respell(segment)
		lower := strings.ToLower(exact)
		t.capitals = t.capitals || lower != exact
		return lower
	})
	return nil
}

// Empty reports whether the table has no routes and no checks for every request.
func (t *Table) Empty() bool { return len(t.routes) == 0 && len(t.every) == 0 }

// Describe writes the table's meaning, for a fingerprint.
func (t *Table) Describe(w io.Writer) {
	fmt.Fprintln(w, "proxies", slices.SortedFunc(slices.Values(t.proxies), netip.Prefix.Compare))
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
	}
}
