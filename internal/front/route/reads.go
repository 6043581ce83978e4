package route

import (
	"maps"
	"slices"
)

// Reads says what a table reads of a request, beyond its method, URI and client.
type Reads struct {
	// KeyHeaders has the headers in each route's keys and conditions, by its pattern. Those of
	// every request are under "".
	KeyHeaders map[string][]string
	// TierHeaders has those that name a tier.
	TierHeaders []string
	// OtherHeaders has those that tell who the client is, and what is a preflight.
	OtherHeaders []string
	// Hosts says that some route names a host.
	Hosts bool
}

// Reads returns what the table reads.
func (t *Table) Reads() Reads {
	reads := Reads{KeyHeaders: map[string][]string{}}
	reads.add("", t.every)
	for _, pattern := range slices.Sorted(maps.Keys(t.routes)) {
		r := t.routes[pattern]
		reads.Hosts = reads.Hosts || r.pattern.host != ""
		reads.add(pattern, r.checks)
	}
	if len(reads.KeyHeaders) > 0 {
		reads.OtherHeaders = preflightHeaders[:]
	}
	if t.clients.Header != ForwardedFor {
		reads.OtherHeaders = append(reads.OtherHeaders, t.clients.Header)
	}
	return reads
}

func (r *Reads) add(pattern string, checks []Check) {
	for _, c := range checks {
		if c.TierHeader != "" {
			r.TierHeaders = append(r.TierHeaders, c.TierHeader)
		}
		for _, part := range c.parts() {
			if name := part.header(); name != "" && !slices.Contains(r.KeyHeaders[pattern], name) {
				r.KeyHeaders[pattern] = append(r.KeyHeaders[pattern], name)
			}
		}
	}
}
