package policy

import (
	"net/netip"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/internal/config/yamlfile"
	"github.com/weir/weir/internal/front/route"
)

const (
	// maxRoutes bounds the time spent on finding conflicts.
	maxRoutes = 10_000
	// maxChecks and maxParts keep a request's batch well within a batch's size.
	maxChecks = 32
	maxParts  = 16
)

func (s *Set) compileRoutes(file File) *fault {
	s.routed = make(map[string]bool)
	clients, f := compileClients(file)
	if f != nil {
		return f
	}
	every, f := s.compileChecks(file.EveryRequest, route.Pattern{})
	if f != nil {
		return f.in("every_request")
	}
	if len(file.Routes) > maxRoutes {
		return faultf("there are %d; use at most %d, with wildcards", len(file.Routes), maxRoutes).in("routes")
	}
	s.routes = route.NewTable(every, clients)
	for i, r := range file.Routes {
		if f := s.addRoute(r); f != nil {
			return f.in("routes", yamlfile.Index(i))
		}
	}
	for i, e := range file.Exempt {
		if f := s.addExemption(e); f != nil {
			return f.in("exempt", yamlfile.Index(i))
		}
	}
	return s.checkClientTiers(file)
}

func (s *Set) addExemption(e Exemption) *fault {
	ranges, f := parseRanges(e.From)
	switch {
	case f != nil:
		return f.in("from")
	case e.From != nil && len(ranges) == 0:
		return faultf("is empty; list addresses or ranges, or remove the exemption").in("from")
	case e.From == nil && e.Match == "":
		return faultf("this would exempt every request; give from, match or both")
	case e.From == nil:
		ranges = []netip.Prefix{{}}
	}
	var pattern route.Pattern
	if e.Match != "" {
		var err error
		if pattern, err = route.ParsePattern(e.Match); err != nil {
			return faultf("%v", err).in("match")
		}
	}
	for _, from := range ranges {
		s.routes.Exempt(from, pattern)
	}
	return nil
}

func (s *Set) addRoute(r Route) *fault {
	pattern, err := route.ParsePattern(r.Match)
	if err != nil {
		return faultf("%v", err).in("match")
	}
	checks, f := s.compileChecks(r.Checks, pattern)
	if f != nil {
		return f.in("checks")
	}
	if err := s.routes.Add(pattern, checks); err != nil {
		return faultf("%v", err).in("match")
	}
	return nil
}

func (s *Set) compileChecks(checks []Check, pattern route.Pattern) ([]route.Check, *fault) {
	if len(checks) > maxChecks {
		return nil, faultf("there are %d checks; use at most %d", len(checks), maxChecks)
	}
	out := make([]route.Check, len(checks))
	for i, c := range checks {
		var f *fault
		if out[i], f = s.compileCheck(c, pattern); f != nil {
			return nil, f.in(yamlfile.Index(i))
		}
	}
	return out, nil
}

func (s *Set) compileCheck(c Check, pattern route.Pattern) (route.Check, *fault) {
	out := route.Check{Cost: max(c.Cost, 1)}
	p := s.policies[c.Policy]
	switch {
	case c.Policy == "":
		return out, faultf("is missing; %s", suggest.Remedy("", s.names)).in("policy")
	case p == nil:
		return out, faultf("no policy is called %.128q; %s", c.Policy, suggest.Remedy(c.Policy, s.names)).in("policy")
	case c.Cost < 0 || c.Cost > algo.MaxAmount:
		return out, faultf("%d is out of range; use 1 to %d", c.Cost, int64(algo.MaxAmount)).in("cost")
	case len(c.Key) == 0 || len(c.Key) > maxParts:
		return out, faultf(`has %d parts; give 1 to %d, such as ip or "header:X-API-Key"`, len(c.Key), maxParts).in("key")
	}
	s.routed[c.Policy] = true
	out.Policy = p.base.Policy // one copy of the name for all routes
	for _, text := range c.Key {
		part, err := route.ParsePart(text, pattern)
		if err != nil {
			return out, faultf("%v", err).in("key")
		}
		out.Key = append(out.Key, part)
	}
	var f *fault
	if out.If, f = compileCondition(c.If, pattern); f != nil {
		return out, f.in("if")
	}
	if out.Unless, f = compileCondition(c.Unless, pattern); f != nil {
		return out, f.in("unless")
	}
	if out.If != nil && out.If.String() == out.Unless.String() {
		return out, faultf("is the same as if, so the check would never apply; remove one of them").in("unless")
	}
	switch {
	case c.Tier == "" || p.tiers[c.Tier] != nil:
		out.Tier = c.Tier
	case strings.Contains(c.Tier, ":"):
		var err error
		if out.TierHeader, err = route.ParseTierHeader(c.Tier); err != nil {
			return out, faultf("%v", err).in("tier")
		}
		out.Tiers = p.tierNames
	default:
		return out, faultf("%s", p.unknownTier(c.Tier, "tier")).in("tier")
	}
	return out, nil
}

func compileCondition(text string, pattern route.Pattern) (*route.Part, *fault) {
	if text == "" {
		return nil, nil
	}
	part, err := route.ParseCondition(text, pattern)
	if err != nil {
		return nil, faultf("%v", err)
	}
	return part, nil
}
