package policy

import (
	"cmp"
	"math"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/yamlfile"
)

// Load reads the policy file at path. A fault in its contents is an *Error.
func Load(path string) (*Set, error) {
	root, err := yamlfile.Load(path)
	if err != nil {
		return nil, err
	}
	return read(path, root)
}

// Parse reads the contents of a policy file, in YAML or JSON. The error is an *Error.
func Parse(data []byte) (*Set, error) {
	root, err := yamlfile.Parse("", data)
	if err != nil {
		return nil, err
	}
	return read("", root)
}

func read(path string, root yamlfile.Value) (*Set, error) {
	file := readFile(root)
	if err := root.Err(); err != nil {
		return nil, err
	}
	s, f := compile(file)
	if f != nil {
		err := f.error()
		err.File, err.Line = path, root.Find(f.way...).Line()
		return nil, err
	}
	return s, nil
}

func readFile(v yamlfile.Value) File {
	fields := v.Fields("policies", "routes", "every_request", "exempt", "trusted_proxies", "client_ip")
	file := File{Policies: map[string]Policy{}}
	for name, policy := range fields["policies"].Entries() {
		file.Policies[name] = readPolicy(policy)
	}
	for _, item := range fields["routes"].List() {
		file.Routes = append(file.Routes, readRoute(item))
	}
	file.EveryRequest = readChecks(fields["every_request"])
	file.TrustedProxies = readTexts(fields["trusted_proxies"])
	for _, item := range fields["exempt"].List() {
		file.Exempt = append(file.Exempt, readExemption(item))
	}
	file.ClientIP = readClientIP(fields["client_ip"])
	return file
}

// readExemption refuses an empty field, which would exempt more than was meant.
func readExemption(v yamlfile.Value) Exemption {
	if v.Present() && !v.IsMap() {
		v.Failf("say what this is; write {from: 10.0.0.0/8} or {match: /healthz}")
	}
	for _, field := range v.Entries() {
		if !field.Present() {
			field.Failf("is empty; give it a value, or remove it")
		}
	}
	fields := v.Fields("from", "match")
	return Exemption{From: readTexts(fields["from"]), Match: readFilled(fields["match"])}
}

func readClientIP(v yamlfile.Value) ClientIP {
	fields := v.Fields("header", "ipv6_prefix")
	bits := fields["ipv6_prefix"].Int()
	if fields["ipv6_prefix"].Present() {
		report(fields["ipv6_prefix"], checkIPv6Prefix(bits))
	}
	return ClientIP{Header: readFilled(fields["header"]), IPv6Prefix: int(bits)}
}

// readFilled reads a text that may be absent, but not empty.
func readFilled(v yamlfile.Value) string {
	text := v.Text()
	if v.Present() && text == "" {
		v.Failf("is empty; give it a value, or remove it")
	}
	return text
}

func readPolicy(v yamlfile.Value) Policy {
	fields := v.Fields("limits", "tiers", "keys", "shadow", "strict", "on_failure", "penalty")
	p := Policy{Tiers: map[string]Tier{}, Keys: map[string]string{}, Notify: map[string][]int{}, Shadow: fields["shadow"].Bool(), Strict: fields["strict"].Bool()}
	written := Tier{}
	for _, item := range fields["limits"].List() {
		spec, notify := readSpec(item)
		limit, f := spec.parse()
		report(item, f)
		p.Limits = append(p.Limits, limit)
		if notify != nil {
			p.Notify[cmp.Or(limit.Name, algo.DefaultName)] = notify
		}
		written[cmp.Or(limit.Name, algo.DefaultName)] = Numbers{Limit: spec.Limit, Burst: spec.Burst}
	}
	for name, tier := range fields["tiers"].Entries() {
		p.Tiers[name] = readTier(tier, written)
	}
	for key, tier := range fields["keys"].Private().Entries() {
		if tier.IsMap() {
			tier.Failf("%s", numbersUnderKeys)
		}
		p.Keys[key] = tier.Text()
	}
	if mode := fields["on_failure"]; mode.Present() {
		i, f := keyword(mode.Text(), failureNames)
		report(mode, f)
		p.OnFailure = Failure(i)
	}
	if fields["penalty"].Present() {
		p.Penalty = readPenalty(fields["penalty"])
	}
	return p
}

func readPenalty(v yamlfile.Value) *Penalty {
	fields := v.Fields("block", "forget_after")
	p := new(Penalty)
	for _, text := range readTexts(fields["block"]) {
		d, f := optionalDuration(text)
		report(fields["block"], f)
		p.Block = append(p.Block, d)
	}
	forget, f := optionalDuration(fields["forget_after"].Text())
	if f == nil && forget == 0 && fields["forget_after"].Present() {
		f = faultf("is zero; give a time such as 24h, or just one block if they are not to grow")
	}
	report(fields["forget_after"], f)
	p.ForgetAfter = forget
	return p
}

// report records a fault, if there is one, whose way starts at v.
func report(v yamlfile.Value, f *fault) {
	if f != nil {
		v.Find(f.way...).Failf("%s", f.problem)
	}
}

func readSpec(v yamlfile.Value) (_ Spec, notify []int) {
	fields := v.Fields("name", "algorithm", "limit", "burst", "per", "calendar", "timezone", "starts_on", "unit", "lease", "notify")
	day := fields["starts_on"].Int()
	if fields["starts_on"].Present() && (day < 1 || day > math.MaxInt32) {
		fields["starts_on"].Failf("%d is not a day of the month; use 1 to 31", day)
	}
	return Spec{
		Name:      fields["name"].Text(),
		Algorithm: fields["algorithm"].Text(),
		Limit:     readNumber(fields["limit"]),
		Burst:     readNumber(fields["burst"]),
		Per:       fields["per"].Text(),
		Calendar:  fields["calendar"].Text(),
		Timezone:  fields["timezone"].Text(),
		StartsOn:  int(day),
		Unit:      readFilled(fields["unit"]),
		Lease:     fields["lease"].Text(),
	}, readPercentages(fields["notify"])
}

func readNumber(v yamlfile.Value) *int64 {
	if !v.Present() {
		return nil
	}
	return new(v.Int())
}

// readTier fills in the numbers that the base limits were written with: a Limit
// whose burst was 0 has lost them.
func readTier(v yamlfile.Value, base Tier) Tier {
	tier := Tier{}
	for name, numbers := range v.Entries() {
		if numbers.Present() && !numbers.IsMap() {
			numbers.Failf("a tier gives numbers under a limit's name; write {NAME: {limit: 100}}, where a lone limit's NAME is default")
		}
		fields := numbers.Fields("limit", "burst")
		tier[name] = Numbers{
			Limit: cmp.Or(readNumber(fields["limit"]), base[name].Limit),
			Burst: cmp.Or(readNumber(fields["burst"]), base[name].Burst),
		}
	}
	return tier
}

func readRoute(v yamlfile.Value) Route {
	fields := v.Fields("match", "checks")
	if !fields["checks"].Present() {
		fields["checks"].Failf("is missing; list the route's checks, or write checks: [] for none")
	}
	return Route{Match: fields["match"].Text(), Checks: readChecks(fields["checks"])}
}

func readChecks(v yamlfile.Value) []Check {
	var checks []Check
	for _, item := range v.List() {
		fields := item.Fields("policy", "key", "tier", "cost", "if", "unless")
		check := Check{Policy: fields["policy"].Text(), Key: readTexts(fields["key"]), Tier: fields["tier"].Text(), Cost: fields["cost"].Int()}
		check.If, check.Unless = readFilled(fields["if"]), readFilled(fields["unless"])
		if fields["cost"].Present() && check.Cost == 0 {
			fields["cost"].Failf("0 would limit nothing; use 1 or more, or remove the check")
		}
		checks = append(checks, check)
	}
	return checks
}

// readTexts reads a list of values, or one alone. It is nil only if v is absent.
func readTexts(v yamlfile.Value) []string {
	if !v.Present() {
		return nil
	}
	if !v.IsList() {
		return []string{v.Text()}
	}
	texts := []string{}
	for _, item := range v.List() {
		texts = append(texts, item.Text())
	}
	return texts
}
