package policy

import (
	"strings"
	"testing"
)

const tiered = `
policies:
  p:
    limits: [{limit: 2, per: 1h}]
    tiers: {office: {default: {limit: 100}}, lab: {default: {limit: 9}}}
`

func TestRangesUnderKeys(t *testing.T) {
	s := parse(t, tiered+`    keys: {10.0.0.0/8: office, "::ffff:10.9.0.0/112": lab, "2001:DB8::1": office}`)
	for key, want := range map[string]string{
		"10.1.2.3": "office", "::ffff:10.1.2.3": "office", "10.9.0.1": "lab", "11.0.0.1": "", `"10.1.2.3"`: "",
		"2001:db8::1": "office", "2001:db8::/64": "office", "2001:db8::2": "", "2001:db8:0:1::/64": "",
	} {
		var rule *Rule
		if allocations := testing.AllocsPerRun(5, func() { rule, _ = s.Resolve("p", "", key) }); rule.Tier != want || allocations > 0 {
			t.Errorf("%s: got %q with %v allocations, want %q", key, rule.Tier, allocations, want)
		}
	}
}

func TestNothingIsAcceptedThatWouldDoNothing(t *testing.T) {
	const twoTiers = `    keys: {"2001:db8::1": office, "2001:db8::2": lab}` + "\nevery_request: [{policy: p, key: ip}]"
	parse(t, tiered+twoTiers+"\nclient_ip: {ipv6_prefix: 128}")
	for text, want := range map[string]string{
		twoTiers:                          "both are the client 2001:db8::/64",
		"    keys: {10.0.0.0/33: office}": "not an IP address or range",
		"    keys: {10.0.0.0/8: office, 10.1.0.0/8: lab}":   "listed twice",
		"  weir:preflight: {limits: [{limit: 1, per: 1s}]}": "reserved",
		"exempt: [{}]":                                                          "would exempt every request",
		"exempt: [10.0.0.0/8]":                                                  "{from: 10.0.0.0/8}",
		"exempt: [{from: , match: /a}]":                                         "exempt[0].from: is empty",
		"exempt: [{from: [], match: /a}]":                                       "exempt[0].from: is empty",
		"exempt: [{from: 10.0.0.0/8, match: ''}]":                               "exempt[0].match: is empty",
		"exempt: [{from: office}]":                                              "not an IP address or range",
		"exempt: [{match: /static/*}]":                                          "only that very text",
		"client_ip: {header: X Real IP}":                                        "not a header's name",
		"client_ip: {ipv6_prefix: 0}":                                           "use 1 to 128",
		"client_ip: {header: X-Real-IP}\ntrusted_proxies: []":                   "trusted_proxies is empty",
		"every_request: [{policy: p, key: ip, unless: ip}]":                     "every request has",
		"every_request: [{policy: p, key: ip, if: ''}]":                         "is empty",
		"every_request: [{policy: p, key: ip, if: query:a=b}]":                  "never compared",
		"every_request: [{policy: p, key: ip, if: header:a, unless: header:A}]": "never apply",
		"every_request: [{policy: p, key: cookie:a=b}]":                         "not a cookie's name",
	} {
		if _, err := Parse([]byte(tiered + text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRulesAtTheEdgeChangeTheFingerprint(t *testing.T) {
	seen := map[string]string{}
	for _, text := range []string{
		"", "    keys: {10.0.0.0/8: lab}", "    keys: {10.0.0.0/9: lab}", "exempt: [{from: 10.0.0.0/8}]", "exempt: [{match: /a}]", "exempt: [{match: /a, from: 10.0.0.0/8}]",
		"client_ip: {header: Forwarded}", "client_ip: {ipv6_prefix: 56}", "every_request: [{policy: p, key: ip}]",
		"every_request: [{policy: p, key: ip, if: cookie:a}]", "every_request: [{policy: p, key: ip, unless: cookie:a}]",
	} {
		fingerprint := parse(t, tiered+text).Fingerprint()
		if other, ok := seen[fingerprint]; ok {
			t.Errorf("%q and %q have one fingerprint", text, other)
		}
		seen[fingerprint] = text
	}
}
