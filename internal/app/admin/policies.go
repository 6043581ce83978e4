package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

// Policies describes a node's policies for people. It holds no key.
type Policies struct {
	Fingerprint string   `json:"fingerprint"`
	Policies    []Policy `json:"policies"`
}

// Policy describes one.
type Policy struct {
	Name      string `json:"name"`
	Shadow    bool   `json:"shadow"`
	Strict    bool   `json:"strict"`
	OnFailure string `json:"on_failure"`
	// PenaltySeconds has the length of the first block, the second, and so on.
	PenaltySeconds []float64 `json:"penalty_seconds"`
	// Tiers starts with the base limits, which have no name.
	Tiers  []Tier  `json:"tiers"`
	Routes []Route `json:"routes"`
}

// Tier is a policy's limits in one of its tiers.
type Tier struct {
	Name   string  `json:"name"`
	Limits []Limit `json:"limits"`
}

// Limit is a definition, and the same for people.
type Limit struct {
	Definition policy.Spec `json:"definition"`
	Text       string      `json:"text"`
}

// Route is a check that HTTP requests get.
type Route struct {
	// Match is empty for every request.
	Match string `json:"match"`
	// Text gives the key, and any cost, tier or condition.
	Text string `json:"text"`
}

// Describe lists every policy of a set, by name.
func Describe(set *policy.Set) Policies {
	routes := map[string][]Route{}
	set.Routes().EachCheck(func(match string, c *route.Check) {
		routes[c.Policy] = append(routes[c.Policy], Route{match, describeCheck(c)})
	})
	all := Policies{Fingerprint: set.Fingerprint()}
	for _, name := range set.Names() {
		base, _ := set.Resolve(name, "", "") // the set has its own names
		p := Policy{Name: name, Shadow: base.Shadow, Strict: base.Limits.Strict(), OnFailure: base.OnFailure.String(), Routes: routes[name]}
		if penalty := base.Limits.Penalty(); penalty != nil {
			for _, block := range penalty.Block {
				p.PenaltySeconds = append(p.PenaltySeconds, block.Seconds())
			}
		}
		for _, tierName := range append([]string{""}, set.Tiers(name)...) {
			rule, _ := set.Resolve(name, tierName, "")
			tier := Tier{Name: tierName}
			for i := range rule.Limits.Len() {
				l := rule.Limits.At(i)
				tier.Limits = append(tier.Limits, Limit{policy.SpecOf(*l), l.String()})
			}
			p.Tiers = append(p.Tiers, tier)
		}
		all.Policies = append(all.Policies, p)
	}
	return all
}

func describeCheck(c *route.Check) string {
	var parts []string
	for i := range c.Key {
		parts = append(parts, c.Key[i].String())
	}
	text := "by " + strings.Join(parts, " and ")
	if c.Cost > 1 {
		text += fmt.Sprintf(", cost %d", c.Cost)
	}
	if c.Tier != "" || c.TierHeader != "" {
		text += ", tier " + cmp.Or(c.Tier, "from "+c.TierHeader)
	}
	if c.If != nil {
		text += ", if it has " + c.If.String()
	}
	if c.Unless != nil {
		text += ", unless it has " + c.Unless.String()
	}
	return text
}
