package policy

import (
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/internal/config/yamlfile"
	"github.com/weir/weir/internal/front/route"
)

const (
	// maxRoutes bounds the time that ServeMux spends on finding conflicts.
	maxRoutes = 10_000
	// maxChecks and maxParts keep a request's batch well within a batch's size.
	maxChecks = 32
	maxParts  = 16
)

func (s *Set) compileRoutes(file File) *fault {
	proxies := route.Loopback()
	if file.TrustedProxies != nil {
		proxies = nil
	}
	for i, text := range file.TrustedProxies {
		prefix, err := route.ParseProxy(text)
		if err != nil {
			return faultf("%v", err).in("trusted_proxies", yamlfile.Index(i))
		}
		proxies = append(proxies, prefix)
	}
	every, f := s.compileChecks(file.EveryRequest, route.Pattern{})
	if f != nil {
		return f.in("every_request")
	}
	if len(file.Routes) > maxRoutes {
		return faultf("there are %d; use at most %d, with wildcards", len(file.Routes), maxRoutes).in("routes")
	}
	s.routes = route.NewTable(every, proxies)
	for i, r := range file.Routes {
		if f := s.addRoute(r); f != nil {
			return f.in("routes", yamlfile.Index(i))
		}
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
	out := route.Check{Policy: c.Policy, Cost: max(c.Cost, 1)}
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
	for _, text := range c.Key {
		part, err := route.ParsePart(text, pattern)
		if err != nil {
			return out, faultf("%v", err).in("key")
		}
		out.Key = append(out.Key, part)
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
		return out, faultf("%s", p.unknownTier(c.Tier)).in("tier")
	}
	return out, nil
}
