package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
)

func TestFilesAsPeopleWriteThem(t *testing.T) {
	text := sample(t)
	want := parse(t, text).Fingerprint()
	for _, c := range [][2]string{
		{"\n", "\r\n"},
		{"\n", "  \n\n"},
		{"policies:", "\uFEFFpolicies:"},
		{"policies:", "---\nPolicies:"},
		{"/8]\n", "/8]\n---\n"},
		{"token_bucket", "Token_Bucket"},
		{"token_bucket", "token-bucket"},
		{"sliding_log", "' Sliding Log '"},
		{"calendar: month", "algorithm: fixed_window, calendar: MONTH, starts_on: 01"},
		{"limit: 1000\n", "limit: 1_000\n"},
		{"limit: 1000\n", "limit: \" 1000 \"\n"},
		{"limit: 1000\n", "limit: 1e3\n"},
		{"limit: 1000\n", "limit: 1000.0\n"},
		{"limit: 60", "limit: 060"},
		{"per: 1h", "per: 60 Minutes"},
		{"on_failure: deny", "On-Failure : Deny"},
		{"true", "'Yes'"},
		{"acme: pro", "' acme ': 'pro '"},
		{"GET /search/", "get   /search/"},
		{`"header:X-API-Key"`, `["Header: x-api-key"]`},
		{"id-header", "id_header"},
		{"[127.0.0.0/8]", "127.0.0.1/8"},
		{"[127.0.0.0/8]", "['::ffff:127.0.0.0/104']"},
		{"{policy: search, key: ip}", "{<<: {policy: search, key: const:x}, key: ip, cost: 1}"},
	} {
		if !strings.Contains(text, c[0]) {
			t.Fatalf("the sample has no %q", c[0])
		}
		if s, err := Parse([]byte(strings.ReplaceAll(text, c[0], c[1]))); err != nil || s.Fingerprint() != want {
			t.Errorf("with %q the meaning changed (error: %v)", c[1], err)
		}
	}
}

func TestJSON(t *testing.T) {
	s := parse(t, "{\n\t\"policies\":{\n\t\t\"a\\/b\":{\"limits\":[{\"limit\":5,\"per\":\"1s\"}],\"tiers\":null}}}")
	if got := show(t, s, "a/b", "", "k"); got != ": 5 per 1s" {
		t.Error(got)
	}
}

// Each case changes the sample in one place.
func TestErrorsGiveLineAndRemedy(t *testing.T) {
	text := sample(t)
	for _, c := range []struct {
		old, changed string
		line         int
		want         string
	}{
		{"policies:", "polices:", 1, `did you mean "policies"?`},
		{"    shadow:", "    colour:", 14, "use limits, tiers, keys, shadow, strict, on_failure or penalty"},
		{"  billing:", "  api:", 15, "duplicate of the entry on line 2"},
		{"  billing:", "  " + strings.Repeat("b", 129) + ":", 15, "use 1 to 128"},
		{"  billing:", `  "a\e[31m":`, 15, "control characters"},
		{"per: 1h", "per: 1h\n        Per: 2h", 20, "duplicate of the field on line 19"},
		{"per: 1h", "per: 60", 19, "has no unit; write 60s"},
		{"per: 1h", "per: 0", 19, "limits[0].per: is missing or zero"},
		{"per: 1h", "per: 4000d", 19, "10 years"},
		{"per: 1h", "per: 1M", 19, "minutes or months"},
		{"per: 1h", "Per: 1us", 19, "use 1ms"},
		{"per: 1h", "burst: 0", 19, "only a token_bucket has a burst"},
		{"per: 1m", "per:1m", 13, "space after the colon"},
		{"limit: 1000\n", "limit: 1000001\n", 18, "at most 1000000"},
		{"limit: 1000\n", "limit: -1\n", 18, "out of range"},
		{"limit: 1000\n", "limit: 1.5\n", 18, "not a whole number"},
		{"limit: 1000\n", "limit: 1.000\n", 18, "not a whole number"},
		{"limit: 1000\n", "limit: 1,000\n", 18, "1_000"},
		{"limit: 60", "limit: 60,000", 13, "1_000"},
		{"limit: 1000\n", "limit: 99999999999999999999\n", 18, "out of range"},
		{"limit: 1000\n", "limit:\n", 18, "limit: is missing"},
		{"limit: 5, per: 1s, burst: 50", "limit: 9007199254740992, per: 1s, burst: 0", 4, "out of range"},
		{"sliding_log", "slidinglog", 17, `did you mean "sliding_log"?`},
		{"calendar: month", "calendar: monthly", 5, `did you mean "month"?`},
		{"calendar: month", "calendar: month, algorithm: token_bucket", 5, "cannot follow a calendar"},
		{"calendar: month", "calendar: month, starts_on: 0", 5, "use 1 to 31"},
		{"calendar: month", "calendar: month, starts_on: 32", 5, "use 1 to 31"},
		{"Europe/Paris", "Paris", 5, "IANA"},
		{"name: monthly", "name: rate", 5, "used twice"},
		{"[{algorithm: sliding_window, limit: 60, per: 1m}]", "[]", 13, "give 1 to 16"},
		{"[{algorithm: sliding_window, limit: 60, per: 1m}]", "{limit: 60}", 13, "write a list"},
		{"pro: {rate:", "pro: {rat:", 7, `did you mean "rate"?`},
		{"pro: {rate:", "pro: {limit: 5, rate:", 7, "under a limit's name"},
		{"{limit: 5000000}", "{limit: -5}", 7, "tiers.pro.monthly.limit: -5 is out of range"},
		{"{limit: 5000000}", "{burst: 5}", 7, "only a token_bucket"},
		{"acme: pro", "acme: por", 9, `did you mean "pro"?`},
		{"acme: pro", "acme: free", 9, "leave the key out to get the base limits, or use pro"},
		{"acme: pro", "acme: 1_000", 9, "put the numbers under tiers"},
		{"acme: pro", "acme: {rate: {limit: 9}}", 9, `"weir assign KEY`},
		{`"sha256:`, `"sha256:0`, 11, "64 hex digits"},
		{"shadow: true", "shadow: maybe", 14, "neither true nor false"},
		{"on_failure: deny", "on_failure: open", 21, "use local, allow or deny"},
		{"GET /search/", "search", 24, "[METHOD ][HOST]/PATH"},
		{"GET /search/", "/search/*", 24, "end with /"},
		{"GET /search/", "/users/:id", 24, "{name}"},
		{"GET /search/", "/a/{b", 24, "must end with '}'"},
		{"GET /search/", "/a//b", 24, "can never match"},
		{"GET /search/", "https://a.test/b", 24, "scheme or a port"},
		{"GET /search/", "a.test:80/b", 24, "scheme or a port"},
		{"every_request:", "  - {match: '/{x}/y', checks: []}\nevery_request:", 28, `conflicts with "GET /search/"`},
		{"every_request:", "  - {match: /x}\nevery_request:", 28, "checks: is missing"},
		{"policy: search, key: ip", "policy: serach, key: ip", 27, `did you mean "search"?`},
		{", key: ip", "", 27, "key: has 0 parts"},
		{"key: ip", "key: 'heder:X'", 27, `did you mean "header"?`},
		{"key: ip", "key: header", 27, "needs a name"},
		{"key: ip", "key: 'header:X, ip'", 27, "several parts as a list"},
		{"key: ip", "key: 'path:id'", 27, "no wildcard"},
		{"key: ip", "key: 'id-header:authorization'", 27, `write "header:Authorization"`},
		{"cost: 5", "cost: 0", 26, "use 1 or more"},
		{"cost: 5", "cost: -1", 26, "out of range"},
		{`"id-header:X-Tier"`, "gold", 29, "leave the tier out to get the base limits, or use pro"},
		{`"id-header:X-Tier"`, `"query:tier"`, 29, "id-header:NAME"},
		{"127.0.0.0/8", "localhost", 30, "10.0.0.0/8"},
		{"    strict", "\tstrict", 20, "indent with spaces"},
	} {
		_, err := Parse([]byte(strings.Replace(text, c.old, c.changed, 1)))
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Line != c.line || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want line %d and %q", c.changed, err, c.line, c.want)
		}
	}
}

func TestErrorsNeverShowAKey(t *testing.T) {
	for _, changed := range []string{"acme: gold", "acme: [pro]", "acme: {limit: 9}", "acme: pro\n      acme: pro"} {
		_, err := Parse([]byte(strings.Replace(sample(t), "acme: pro", changed, 1)))
		if err == nil || strings.Contains(err.Error(), "acme") {
			t.Errorf("%q: %v", changed, err)
		}
	}
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policies.yaml")
	if _, err := Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	for text, want := range map[string]string{
		"":                        ": the file is empty",
		"# to do\n":               ": the file is empty",
		"policies:\n":             ":1: policies: there are none",
		"\npolicies: {a: {b: 1}}": ":2: policies.a.b: unknown field",
		"policies:\n  a:\n":       ":2: policies.a.limits: there are 0",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path+want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	f.Add("policies: {a: &a {limits: [{limit: 1, per: 1d}]}, b: {<<: *a, shadow: yes}}\nroutes: [{match: '/{x...}', checks: [{policy: a, key: [path:x, ip]}]}]")
	f.Add("policies: {a: {limits: [{name: t, unit: t, limit: 9, calendar: day, notify: [80%]}, {name: s, algorithm: concurrency, limit: 1, lease: 9s}], penalty: {block: [1m]}}}")
	f.Add("a: &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse([]byte(text))
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("%T: %q", err, err)
			}
			return
		}
		for _, name := range s.Names() {
			if _, err := s.Resolve(name, "", "k"); err != nil {
				t.Fatal(err)
			}
		}
		if parse(t, text).Fingerprint() != s.Fingerprint() {
			t.Fatal("the fingerprint is not stable")
		}
	})
}
