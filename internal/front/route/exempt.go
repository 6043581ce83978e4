package route

import (
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/internal/core/address"
)

// exemptions holds the requests that get no checks at all.
type exemptions struct {
	// anyPath has the clients that are exempt whatever they ask for.
	anyPath callers
	// paths has the exempt patterns, and byPath the clients that each is for.
	paths  tree
	byPath map[*route]*callers
	// names has every exemption's name.
	names []string
}

// callers holds the names of exemptions by the clients that they are for.
type callers struct {
	all    string
	ranges address.Table[string]
}

// Exempt frees from all checks the requests that come from a range and match a
// pattern. Either may be the zero value, which stands for any.
func (t *Table) Exempt(from netip.Prefix, pattern Pattern) {
	e := &t.exempt
	who, name := &e.anyPath, "any request"
	if pattern != (Pattern{}) {
		r := newRoute(pattern, nil)
		slot := e.paths.slot(r, respell)
		if *slot == nil {
			*slot, e.byPath[r] = r, new(callers)
		}
		who, name = e.byPath[*slot], r.name
	}
	if from.IsValid() {
		name += " from " + address.Key(from)
		who.ranges.Insert(from, name)
	} else {
		who.all = name
	}
	e.names = append(e.names, name)
}

func (e *exemptions) describe(w io.Writer) {
	for _, name := range slices.Sorted(slices.Values(e.names)) {
		fmt.Fprintf(w, "exempt %q\n", name)
	}
}

// Exempts reports whether req is to get no checks at all.
func (t *Table) Exempts(req *Request) bool {
	v := t.visit(req)
	return v.exemption() != ""
}

// exemption returns the name of the exemption that covers the request, or "".
//
// A limit applies if any reading of the path has it, so an exemption needs all
// of them: /healthz/../login is not a health check. Case and a final slash must
// be as in the pattern.
func (v *visit) exemption() (name string) {
	e := &v.table.exempt
	if len(e.names) == 0 {
		return ""
	}
	if name = v.among(&e.anyPath); name != "" || len(e.byPath) == 0 {
		return name
	}
	// Servers decode, drop parameters and resolve dots in any order, and each order
	// may climb to another place. Such a path is limited, not given more readings.
	if strings.ContainsAny(v.path, `;\%#`) && (strings.Contains(v.path, "..") || strings.Contains(strings.ToLower(v.path), "%2e")) {
		return ""
	}
	var scratch [1]string
	for _, reading := range readings(scratch[:0], v.path) {
		covers := func(r *route) bool {
			name = v.among(e.byPath[r])
			return name != ""
		}
		if e.paths.search(v.method, v.host, reading, false, covers) == nil {
			return ""
		}
	}
	return name
}

// among returns the name of the exemption that the client has among c, or "".
func (v *visit) among(c *callers) string {
	if c.all != "" || c.ranges.Len() == 0 {
		return c.all
	}
	client := v.client()
	if _, name, ok := c.ranges.Lookup(netip.PrefixFrom(client, client.BitLen())); ok && !v.standsIn() {
		return name
	}
	return ""
}

// standsIn reports whether the client's address is only that of a proxy, whose
// word on the real client was not taken. Proxies often lie in an exempt range,
// and that must not exempt everyone behind them.
func (v *visit) standsIn() bool {
	return !v.named && (v.client() == istioInbound || len(v.Header[v.table.clients.Header]) > 0 || addressHeaderOf(v.Request) != "")
}
