package route

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/api"
)

// Request is what routes need to know of an HTTP request.
type Request struct {
	Method, Host string
	// URI is the path and the query, still escaped as they were sent.
	URI string
	// Header has its names in canonical form. It may be nil.
	Header http.Header
	// Peer is the address that the request came from.
	Peer netip.Addr
}

// Match is what applies to one request. Its zero value is ready for use, and
// reusing one saves its allocations.
type Match struct {
	// Routes has the pattern of the route that matched, if one did. It has
	// several where servers disagree on what the path means.
	Routes []string
	// Checks is one atomic batch: the routes' checks, then those of every request.
	Checks []api.Request
}

// visit is a request while it is being matched.
type visit struct {
	*Request
	table               *Table
	method, host, query string
	ip                  string // the client's key, once it is needed
}

func (v *visit) ipKey() string {
	if v.ip == "" {
		v.ip = IPKey(v.table.Client(v.Request))
	}
	return v.ip
}

// Match overwrites m with what applies to req. The keys may share memory with req.
func (t *Table) Match(req *Request, m *Match) {
	path, query := splitURI(req.URI)
	v := visit{Request: req, table: t, method: strings.ToUpper(req.Method), host: hostName(req.Host), query: query}
	m.Routes, m.Checks = m.Routes[:0], m.Checks[:0]
	if len(t.routes) > 0 {
		var scratch [1]string
		for _, reading := range readings(scratch[:0], path) {
			v.matchReading(m, reading)
		}
	}
	v.addChecks(m, t.every, "", 0)
}

// Ignores reports whether req has an X-Forwarded-For that does not count.
func (t *Table) Ignores(req *Request) bool {
	return len(req.Header[forwardedFor]) > 0 && !t.Trusts(req.Peer)
}

// matchReading adds the route of a reading, and those that it has for the many
// servers that ignore case or a final slash.
func (v *visit) matchReading(m *Match, reading string) {
	r, bare := v.find(&v.table.exact, reading)
	v.addRoute(m, r, reading)
	v.addRoute(m, bare, reading[:len(reading)-1])
	if lower := strings.ToLower(reading); lower != reading || v.table.capitals {
		if folded, foldedBare := v.find(&v.table.folded, lower); folded != r || foldedBare != bare {
			v.addRoute(m, folded, reading)
			v.addRoute(m, foldedBare, reading[:len(reading)-1])
		}
	}
}

// find returns the route of path, and any other that it has without its final
// slash. A pattern that spells out that slash settles the matter.
func (v *visit) find(in *tree, path string) (r, bare *route) {
	r = in.find(v.method, v.host, path)
	if cut, slash := strings.CutSuffix(path, "/"); slash && cut != "" && (r == nil || r.depth < strings.Count(path, "/")) {
		if bare = in.find(v.method, v.host, cut); bare != r {
			return r, bare
		}
	}
	return r, nil
}

func (v *visit) addRoute(m *Match, r *route, reading string) {
	if r == nil {
		return
	}
	if !slices.Contains(m.Routes, r.name) {
		m.Routes = append(m.Routes, r.name)
	}
	v.addChecks(m, r.checks, reading, len(m.Checks))
}

// addChecks appends checks to the batch. Its first few, up to rivals, are from
// other readings of the path. The request is served under only one reading, so
// a key that those share with this one is charged once, at the highest cost.
func (v *visit) addChecks(m *Match, checks []Check, reading string, rivals int) {
	for i := range checks {
		c := &checks[i]
		first, last := c.keys(v, reading)
		req := api.Request{Policy: c.Policy, Key: first, Cost: c.Cost, Tier: v.tier(c)}
		m.add(&req, rivals)
		if req.Key = last; last != first {
			m.add(&req, rivals)
		}
	}
}

func (m *Match) add(req *api.Request, rivals int) {
	for i := range rivals {
		if old := &m.Checks[i]; old.Policy == req.Policy && old.Key == req.Key && old.Tier == req.Tier {
			old.Cost = max(old.Cost, req.Cost)
			return
		}
	}
	m.Checks = append(m.Checks, *req)
}

// tier takes the header's last value, since a proxy that adds to a header in
// place of overwriting it writes after the visitor.
func (v *visit) tier(c *Check) string {
	if c.TierHeader == "" || !v.table.Trusts(v.Peer) {
		return c.Tier
	}
	_, name := v.header(c.TierHeader)
	if i, known := slices.BinarySearch(c.Tiers, name); known {
		return c.Tiers[i]
	}
	return ""
}
