package policy

import (
	"net/netip"
	"slices"

	"github.com/weir/weir/internal/config/yamlfile"
	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/front/route"
)

func compileClients(file File) (clients route.Clients, f *fault) {
	clients = route.DefaultClients()
	if file.TrustedProxies != nil {
		if clients.Proxies, f = parseRanges(file.TrustedProxies); f != nil {
			return clients, f.in("trusted_proxies")
		}
	}
	if header := file.ClientIP.Header; header != "" {
		var err error
		if clients.Header, err = route.ParseHeader(header); err != nil {
			return clients, faultf("%v; write one such as X-Real-IP", err).in("client_ip", "header")
		}
		if len(clients.Proxies) == 0 {
			return clients, faultf("counts only from a trusted proxy, and trusted_proxies is empty; list your proxy there").in("client_ip", "header")
		}
	}
	if bits := file.ClientIP.IPv6Prefix; bits != 0 {
		if f := checkIPv6Prefix(int64(bits)); f != nil {
			return clients, f.in("client_ip", "ipv6_prefix")
		}
		clients.IPv6Prefix = bits
	}
	return clients, nil
}

func checkIPv6Prefix(bits int64) *fault {
	if bits < 1 || bits > 128 {
		return faultf("%d is out of range; use 1 to 128, such as 56 or 64", bits)
	}
	return nil
}

func parseRanges(texts []string) ([]netip.Prefix, *fault) {
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		var err error
		if ranges[i], err = address.Require(text); err != nil {
			return nil, faultf("%v", err).in(yamlfile.Index(i))
		}
	}
	return ranges, nil
}

// addRange gives a tier to the keys that are addresses within a range.
func (p *compiled) addRange(prefix netip.Prefix, rule *Rule) *fault {
	if other, ok := p.ranges.Get(prefix); ok && other != rule {
		return faultf("%s is listed twice, in two spellings and with different tiers; remove one", address.Key(prefix))
	}
	p.ranges.Insert(prefix, rule)
	return nil
}

// checkClientTiers refuses two tiers for one IPv6 client under a policy that
// routes use. Its whole network has one key there, so one tier would do nothing.
func (s *Set) checkClientTiers(file File) *fault {
	checks := slices.Clone(file.EveryRequest)
	for _, r := range file.Routes {
		checks = append(checks, r.Checks...)
	}
	seen := map[string]bool{}
	for _, c := range checks {
		if seen[c.Policy] {
			continue
		}
		seen[c.Policy] = true
		ranges := &s.policies[c.Policy].ranges
		for prefix, rule := range ranges.All() {
			client := s.routes.Network(prefix.Addr())
			if winner, other, _ := ranges.Lookup(client); prefix.Bits() > client.Bits() && other != rule {
				return faultf("%s and %s have different tiers, but to routes both are the client %s; give them one tier, or raise client_ip.ipv6_prefix",
					address.Key(winner), address.Key(prefix), client).in("policies", c.Policy, "keys")
			}
		}
	}
	return nil
}
