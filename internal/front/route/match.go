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
	// Exempt names the exemption that covers the request, if one does. There are
	// then no routes and no checks.
	Exempt string
	// Routes has the pattern of the route that matched, if one did. It has
	// several where servers disagree on what the path means.
	Routes []string
	// Checks is one atomic batch: the routes' checks, then those of every request.
	Checks []api.Request
}

// Skip is a check that does not apply to a request, and why.
type Skip struct {
	Policy string `json:"policy"`
	Reason string `json:"reason"`
}

// visit is a request while it is being matched.
type visit struct {
	*Request
	table                     *Table
	method, host, path, query string

	// What trace said of the client, and the client's key, once they are needed.
	addr          netip.Addr
	traced, named bool
	ip            string

	// waived says that a check was skipped because the request is a preflight.
	waived bool
	// skips is nil unless the request is being explained.
	skips *[]Skip
}

func (t *Table) visit(req *Request) visit {
	path, query := splitURI(req.URI)
	return visit{Request: req, table: t, method: strings.ToUpper(req.Method), host: hostName(req.Host), path: path, query: query}
}

func (v *visit) client() netip.Addr {
	if !v.traced {
		v.addr, v.named = v.table.trace(v.Request)
		v.traced = true
	}
	return v.addr
}

func (v *visit) ipKey() string {
	if v.ip == "" {
		v.ip = v.table.IPKey(v.client())
	}
	return v.ip
}

// Match overwrites m with what applies to req. The keys may share memory with req.
func (t *Table) Match(req *Request, m *Match) {
	v := t.visit(req)
	v.match(m)
}

// Explain is Match, and also returns the checks that do not apply.
func (t *Table) Explain(req *Request, m *Match) []Skip {
	v := t.visit(req)
	v.skips = &[]Skip{}
	v.match(m)
	return *v.skips
}

func (v *visit) match(m *Match) {
	if m.Exempt, m.Routes, m.Checks = v.exemption(), m.Routes[:0], m.Checks[:0]; m.Exempt != "" {
		return
	}
	if len(v.table.routes) > 0 {
		var scratch [1]string
		for _, reading := range readings(scratch[:0], v.path) {
			v.matchReading(m, reading)
		}
	}
	v.addChecks(m, v.table.every, "", 0)
	if v.waived {
		check := PreflightCheck()
		check.Key = v.ipKey()
		m.Checks = append(m.Checks, check)
	}
}

// found holds the routes of a reading, of which any may be nil: as it is,
// without its final slash, and the same two for servers that ignore case.
type found [4]*route

func (v *visit) findAll(reading string) (f found) {
	f[0], f[1] = v.find(&v.table.exact, reading)
	if lower := strings.ToLower(reading); lower != reading || v.table.capitals {
		if folded, bare := v.find(&v.table.folded, lower); folded != f[0] || bare != f[1] {
			f[2], f[3] = folded, bare
		}
	}
	return f
}

// matchReading adds the routes of a reading, and those that it has without a
// format suffix. A pattern that spells out the suffix settles the matter.
func (v *visit) matchReading(m *Match, reading string) {
	routes := v.findAll(reading)
	for i, r := range routes {
		v.addRoute(m, r, reading[:len(reading)-i%2])
	}
	stem, format, ok := cutFormat(reading)
	if !ok || routes[0] != nil && routes[0].spellsOut(stem) {
		return
	}
	for _, r := range v.findAll(stem) {
		// A route that matched already can only gain a key. /users/42.json is user
		// 42, but /users/john.doe is not john, and /files/a.txt is not /files/a.
		if r != nil && (!slices.Contains(routes[:], r) || !r.subtree && isUsualFormat(format)) {
			v.addRoute(m, r, stem)
		}
	}
}

// find returns the route of path, and any other that it has without its final
// slash. A pattern that spells out that slash settles the matter.
func (v *visit) find(in *tree, path string) (r, bare *route) {
	r = in.find(v.method, v.host, path)
	if cut, slash := strings.CutSuffix(path, "/"); slash && cut != "" && (r == nil || len(r.segments) < strings.Count(path, "/")) {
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
		if !v.applies(c, reading) {
			continue
		}
		first, last := c.keys(v, reading)
		req := api.Request{Policy: c.Policy, Key: first, Cost: c.Cost, Tier: v.tier(c)}
		m.add(&req, rivals)
		if req.Key = last; last != first {
			m.add(&req, rivals)
		}
	}
}

// applies reports whether the request gets a check. Where it repeats a part,
// with and without a value, it both has and lacks it.
func (v *visit) applies(c *Check, reading string) bool {
	if IsPreflight(v.method, v.Header) && v.needsCredential(c) {
		v.waived = true
		return v.skip(c, "a preflight cannot carry the credential", nil)
	}
	if c.If != nil {
		if first, last := c.If.values(v, reading); first == "" && last == "" {
			return v.skip(c, "the request lacks ", c.If)
		}
	}
	if c.Unless != nil {
		if first, last := c.Unless.values(v, reading); first != "" && last != "" {
			return v.skip(c, "the request has ", c.Unless)
		}
	}
	return true
}

// skip notes why a check does not apply, and returns false.
func (v *visit) skip(c *Check, reason string, part *Part) bool {
	if v.skips != nil {
		if s := (Skip{c.Policy, reason + part.String()}); !slices.Contains(*v.skips, s) {
			*v.skips = append(*v.skips, s)
		}
	}
	return false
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
