package replay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

// maxSeparate bounds the policies of a file that has no routes.
const maxSeparate = 32

// plan says how requests become checks.
type plan struct {
	policies *policy.Set
	routes   *route.Table
	format   *Format // nil: any that is built in
	// separate names the policies of a file that has no routes. Each is tried by
	// itself on every request.
	separate []string

	// headers has those that checks read. needs has the ones in the keys of each route,
	// as indexes; those of every request are under "".
	headers []string
	needs   map[string][]int
	// Whether some check takes its tier from a header, and some route names a host.
	tierHeaders, hosts bool
}

func newPlan(set *policy.Set, format *Format) (*plan, error) {
	p := &plan{policies: set, routes: set.Routes(), format: format, needs: map[string][]int{}}
	if p.routes.Empty() {
		p.separate = set.Names()
	}
	if names := p.separate; len(names) > maxSeparate {
		return nil, fmt.Errorf("the policy file has no routes, and %d policies are too many to try on every request; "+
			"name the ones to try under every_request, such as [{policy: %q, key: ip}]", len(names), names[0])
	}
	p.survey()
	return p, nil
}

// survey notes what the routes read of a request.
func (p *plan) survey() {
	reads := p.routes.Reads()
	p.tierHeaders, p.hosts = len(reads.TierHeaders) > 0, reads.Hosts
	for _, pattern := range slices.Sorted(maps.Keys(reads.KeyHeaders)) {
		for _, name := range reads.KeyHeaders[pattern] {
			p.needs[pattern] = append(p.needs[pattern], p.kept(name))
		}
	}
	for _, name := range slices.Concat(reads.TierHeaders, reads.OtherHeaders) {
		p.kept(name)
	}
}

// kept makes parsers keep a header, and returns its index.
func (p *plan) kept(name string) int {
	if !slices.Contains(p.headers, name) {
		p.headers = append(p.headers, name)
	}
	return slices.Index(p.headers, name)
}
