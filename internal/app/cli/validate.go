package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/front/envoy"
	"github.com/weir/weir/policy"
)

type validateCommand struct {
	File string `arg:"" help:"The policy file; or Envoy's rate limit file, or a directory of them."`
	format
}

func (validateCommand) Help() string {
	return "Reads the file as a node would, and lists its limits. It needs no node. Exits with 1 if the file would be refused."
}

type validation struct {
	Valid bool   `json:"valid"`
	Error string `json:"error,omitempty"`
	// Fingerprint is what nodes that run this file show in their status.
	Fingerprint string       `json:"fingerprint,omitempty"`
	Rules       []ruleReport `json:"rules,omitempty"`
	// EnvoyPolicies has one for each domain of Envoy's files.
	EnvoyPolicies []string `json:"envoy_policies,omitempty"`
	Warnings      []string `json:"warnings,omitempty"`
}

// ruleReport is a policy in one of its tiers.
type ruleReport struct {
	Policy  string        `json:"policy"`
	Tier    string        `json:"tier,omitempty"`
	Shadow  bool          `json:"shadow"`
	Strict  bool          `json:"strict"`
	Limits  []policy.Spec `json:"limits"`
	Penalty string        `json:"penalty,omitempty"`
	text    string
}

func reportRule(rule *policy.Rule) ruleReport {
	r := ruleReport{Policy: rule.Policy, Tier: rule.Tier, Shadow: rule.Shadow, Strict: rule.Limits.Strict()}
	var texts []string
	for i := range rule.Limits.Len() {
		l := rule.Limits.At(i)
		text := l.String()
		if l.Name != algo.DefaultName {
			text = l.Name + ": " + text
		}
		r.Limits, texts = append(r.Limits, policy.SpecOf(*l)), append(texts, text)
	}
	if penalty := rule.Limits.Penalty(); penalty != nil {
		r.Penalty = penalty.String()
		texts = append(texts, r.Penalty)
	}
	if r.text = strings.Join(texts, "; "); r.Strict {
		r.text += " (strict)"
	}
	if r.Shadow {
		r.text += " (shadow)"
	}
	return r
}

func (cmd *validateCommand) Run(c *console) error {
	set, err := policy.Load(cmd.File)
	if err != nil && envoy.Recognize(cmd.File) {
		return cmd.validateEnvoy(c)
	} else if err != nil {
		return cmd.refuse(c, err)
	}
	v := validation{Valid: true, Fingerprint: set.Fingerprint(), Warnings: set.Warnings()}
	for _, name := range set.Names() {
		for _, tier := range append([]string{""}, set.Tiers(name)...) {
			rule, _ := set.Resolve(name, tier, "") // the set has its own names
			v.Rules = append(v.Rules, reportRule(rule))
		}
	}
	return cmd.print(c, v, func(p *page) {
		p.linef("%s is valid. Its fingerprint is %.8s.", cmd.File, v.Fingerprint)
		p.row("POLICY", "TIER", "LIMITS")
		for _, r := range v.Rules {
			p.row(r.Policy, cmp.Or(r.Tier, "-"), r.text)
		}
		v.warn(p)
	})
}

func (cmd *validateCommand) refuse(c *console, err error) error {
	return cmp.Or(cmd.print(c, validation{Error: err.Error()}, func(*page) {}), err)
}

func (cmd *validateCommand) validateEnvoy(c *console) error {
	var domains envoy.Domains
	warnings, err := domains.Load(cmd.File)
	if err != nil {
		return cmd.refuse(c, err)
	}
	v := validation{Valid: true, EnvoyPolicies: domains.Policies(), Warnings: warnings}
	slices.Sort(v.EnvoyPolicies)
	return cmd.print(c, v, func(p *page) {
		p.linef("%s is valid for --envoy-config. Its usage is kept under %s.", cmd.File, strings.Join(v.EnvoyPolicies, ", "))
		v.warn(p)
	})
}

func (v *validation) warn(p *page) {
	for _, warning := range v.Warnings {
		p.linef("Warning: %s", warning)
	}
}
