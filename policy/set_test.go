package policy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/route"
)

func sample(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/sample.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parse(t testing.TB, text string) *Set {
	t.Helper()
	s, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// show describes the rule that applies.
func show(t *testing.T, s *Set, policy, tier, key string) string {
	t.Helper()
	rule, err := s.Resolve(policy, tier, key)
	if err != nil {
		t.Fatal(err)
	}
	var limits []string
	for i := range rule.Limits.Len() {
		limits = append(limits, rule.Limits.At(i).String())
	}
	return rule.Tier + ": " + strings.Join(limits, "; ")
}

func TestResolve(t *testing.T) {
	const base, pro = ": 5 per 1s, burst 50; 100000 per month", "pro: 50 per 1s, burst 500; 5000000 per month"
	s := parse(t, sample(t))
	for _, c := range []struct{ tier, key, want string }{
		{"", "alice", base},
		{"pro", "alice", pro},
		{"", "acme", pro},
		{"", "open sesame", pro},
		{"", route.Digest("open sesame"), pro},
		{"", route.Digest("acme"), base},
		{"", strings.Repeat("k", api.MaxKeyBytes), base},
	} {
		if got := show(t, s, "api", c.tier, c.key); got != c.want {
			t.Errorf("tier %q, key %.80q: got %q, want %q", c.tier, c.key, got, c.want)
		}
		if n := testing.AllocsPerRun(10, func() { _, _ = s.Resolve("api", c.tier, c.key) }); n != 0 {
			t.Errorf("tier %q, key %.80q: %v allocations", c.tier, c.key, n)
		}
	}
}

func TestRuleCarriesItsPolicysSettings(t *testing.T) {
	s := parse(t, sample(t))
	if got := s.Names(); !slices.Equal(got, []string{"api", "billing", "search"}) || !s.Has("api") || s.Has("API") {
		t.Errorf("names: %q", got)
	}
	if got := s.Tiers("api"); !slices.Equal(got, []string{"pro"}) {
		t.Errorf("tiers: %q", got)
	}
	if r, _ := s.Resolve("billing", "", "k"); r.Index != 1 || !r.Limits.Strict() || r.OnFailure != Deny || r.Shadow {
		t.Errorf("billing: %+v", r)
	}
	if r, _ := s.Resolve("search", "", "k"); r.Index != 2 || r.Limits.Strict() || r.OnFailure != Local || !r.Shadow {
		t.Errorf("search: %+v", r)
	}
	if got := show(t, Default(), "default", "", "k"); got != ": 60 per 1m" {
		t.Errorf("default: %s", got)
	}
}

func TestResolveErrors(t *testing.T) {
	s := parse(t, sample(t))
	for _, c := range []struct {
		policy, tier string
		kind         error
		want         string
	}{
		{"serach", "", api.ErrUnknownPolicy, `did you mean "search"?`},
		{"nothing", "", api.ErrUnknownPolicy, "use api, billing or search"},
		{"api", "Pro", api.ErrInvalid, `did you mean "pro"?`},
		{"search", "pro", api.ErrInvalid, "has no tiers; leave the tier out to get the base limits"},
		{"api", "free", api.ErrInvalid, "leave the tier out to get the base limits, or use pro"},
	} {
		if _, err := s.Resolve(c.policy, c.tier, "k"); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s/%s: got %v, want %s", c.policy, c.tier, err, c.want)
		}
	}
}

func TestTierNumbers(t *testing.T) {
	for _, c := range []struct{ base, numbers, wantBase, want string }{
		{"limit: 5", "limit: 9", "5 per 1s", "9 per 1s"},
		{"limit: 5, burst: 50", "limit: 9", "5 per 1s, burst 50", "9 per 1s, burst 50"},
		{"limit: 5", "burst: 9", "5 per 1s", "5 per 1s, burst 9"},
		{"limit: 5, burst: 50", "limit: 0", "5 per 1s, burst 50", "0 per 1s"},
		{"limit: 5", "burst: 0", "5 per 1s", "0 per 1s"},
		{"limit: 5, burst: 0", "burst: 9", "0 per 1s", "5 per 1s, burst 9"},
		{"limit: 5, burst: 0", "limit: 9", "0 per 1s", "0 per 1s"},
	} {
		s := parse(t, fmt.Sprintf("policies: {p: {limits: [{per: 1s, %s}], tiers: {t: {default: {%s}}}}}", c.base, c.numbers))
		if base, tier := show(t, s, "p", "", "k"), show(t, s, "p", "t", "k"); base != ": "+c.wantBase || tier != "t: "+c.want {
			t.Errorf("{%s} with {%s}: got %q and %q", c.base, c.numbers, base, tier)
		}
	}
}

func TestGoValuesMeanTheSameAsTheFile(t *testing.T) {
	credential := []string{"header:x-api-key"}
	s, err := New(File{
		Policies: map[string]Policy{
			"api": {
				Limits: []Limit{
					{Name: "rate", Limit: 5, Per: time.Second, Burst: 50},
					{Name: "monthly", Limit: 100_000, Calendar: Month, Timezone: "Europe/Paris"},
				},
				Tiers: map[string]Tier{"pro": {"rate": {new(int64(50)), new(int64(500))}, "monthly": {Limit: new(int64(5_000_000))}}},
				Keys:  map[string]string{"acme": "pro", strings.ToUpper(route.Digest("open sesame")): "pro"},
			},
			"search":  {Limits: []Limit{{Algorithm: SlidingWindow, Limit: 60, Per: time.Minute}}, Shadow: true},
			"billing": {Limits: []Limit{{Algorithm: SlidingLog, Limit: 1000, Per: time.Hour}}, Strict: true, OnFailure: Deny},
		},
		Routes: []Route{{Match: "GET /search/", Checks: []Check{
			{Policy: "search", Key: credential, Cost: 5},
			{Policy: "search", Key: []string{"ip"}},
		}}},
		EveryRequest:   []Check{{Policy: "api", Key: credential, Tier: "id-header:X-Tier"}},
		TrustedProxies: []string{"127.0.0.0/8"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if s.Fingerprint() != parse(t, sample(t)).Fingerprint() {
		t.Error("the fingerprints differ")
	}
	_, err = New(File{Policies: map[string]Policy{"api": {Limits: []Limit{{Limit: 5}}}}})
	if err == nil || !strings.HasPrefix(err.Error(), "policies.api.limits[0].per: ") {
		t.Errorf("without a period: %v", err)
	}
}

func TestFingerprintFollowsEveryChange(t *testing.T) {
	text := sample(t)
	seen := map[string]string{parse(t, text).Fingerprint(): "nothing"}
	for old, changed := range map[string]string{
		"limit: 5,": "limit: 6,", "burst: 500": "burst: 501", "Europe/Paris": "Europe/Rome", "acme:": "apex:",
		"shadow: true": "shadow: false", "strict: true": "strict: false", "on_failure: deny": "on_failure: allow",
		"billing:": "bills:", "GET /search/": "PUT /search/", "cost: 5": "cost: 4", "key: ip": "key: [ip, const:a]",
		"X-Tier": "X-Plan", "127.0.0.0/8": "127.0.0.0/9",
	} {
		fingerprint := parse(t, strings.Replace(text, old, changed, 1)).Fingerprint()
		if other, ok := seen[fingerprint]; ok {
			t.Errorf("%q has the same fingerprint as %q", changed, other)
		}
		seen[fingerprint] = changed
	}
}

func large(keys, routes int) string {
	var b strings.Builder
	b.WriteString("policies:\n  api:\n    limits: [{limit: 5, per: 1s}]\n    tiers: {pro: {default: {limit: 9}}}\n    keys:\n")
	for i := range keys {
		fmt.Fprintf(&b, "      customer-%d: pro\n", i)
	}
	b.WriteString("routes:\n")
	for i := range routes {
		fmt.Fprintf(&b, "  - {match: GET /api/v%d/, checks: [{policy: api, key: ip, cost: %d}]}\n", i, i+1)
	}
	return b.String()
}

func TestLargeFile(t *testing.T) {
	s := parse(t, large(100_000, 1000))
	if got := show(t, s, "api", "", "customer-99999"); got != "pro: 9 per 1s" {
		t.Errorf("the last key: %s", got)
	}
	var m route.Match
	if s.Routes().Match(&route.Request{Method: "GET", URI: "/api/v999/x"}, &m); len(m.Checks) != 1 || m.Checks[0].Cost != 1000 {
		t.Errorf("the last route: %+v", m)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, size := range [][2]int{{10_000, 0}, {100_000, 0}, {0, 100}, {0, 1000}, {0, 10_000}} {
		text := large(size[0], size[1])
		b.Run(fmt.Sprintf("keys=%d,routes=%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				parse(b, text)
			}
		})
	}
}

func BenchmarkResolve(b *testing.B) {
	for name, text := range map[string]string{"keys=0": large(0, 0), "keys=100000": large(100_000, 1000), "digests": sample(b)} {
		s := parse(b, text)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := s.Resolve("api", "", "customer-5"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestBounds(t *testing.T) {
	one := map[string]Policy{"p": {Limits: []Limit{{Limit: 1, Per: time.Second}}}}
	tiers := map[string]Tier{}
	for i := range maxLimits {
		tiers[fmt.Sprint(i)] = nil
	}
	for want, file := range map[string]File{
		"100000 limits":       {Policies: map[string]Policy{"p": {Limits: one["p"].Limits, Tiers: tiers}}},
		"use at most 10000":   {Policies: one, Routes: make([]Route, maxRoutes+1)},
		"use at most 32":      {Policies: one, EveryRequest: make([]Check, maxChecks+1)},
		"17 parts; give 1 to": {Policies: one, EveryRequest: []Check{{Policy: "p", Key: make([]string, maxParts+1)}}},
	} {
		if _, err := New(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
