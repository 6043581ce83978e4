package envoy

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/yamlfile"
)

func parse(data []byte) (map[string]*domain, error) {
	root, err := yamlfile.Parse("f.yaml", data)
	if err != nil {
		return nil, err
	}
	byName := map[string]*domain{}
	return byName, readDomain(root, "f.yaml", byName)
}

const head = "domain: d\ndescriptors:\n  - key: k\n"

var badFiles = map[string]string{
	"descriptors: []":                                                  "f.yaml:1: domain: is missing",
	"domain: " + strings.Repeat("d", 123):                              "f.yaml:1: domain: is longer",
	"domain: d\nlimits: []":                                            "f.yaml:2: limits: unknown field",
	head + "  - value: v":                                              "f.yaml:4: descriptors[1].key: is missing",
	head + "  - key: k":                                                "f.yaml:4: descriptors[1]: has the same key and value as the descriptor on line 3",
	head + "    value: 1\n  - {key: k, value: '1'}":                    "f.yaml:5: descriptors[1]: has the same",
	head + "    descriptors: [{key: k, shadow: true}]":                 "descriptors[0].descriptors[0].shadow: unknown field",
	head + "    detailed_metric: maybe":                                "neither true nor false",
	head + "    rate_limit: {requests_per_unit: 1}":                    "f.yaml:4: descriptors[0].rate_limit.unit: is missing",
	head + "    rate_limit: {unit: unknown}":                           `"unknown" is not a unit`,
	head + "    rate_limit: {unit: day, unlimited: true}":              "has no unit",
	head + "    rate_limit: {unit: day, requests_per_unit: -1}":        "out of range",
	head + "    rate_limit: {unit: day, requests_per_unit: 5e9}":       "out of range",
	head + "    rate_limit: {unit: day, replaces: [{name: ''}]}":       "must name another limit",
	head + "    rate_limit: {unit: day, name: n, replaces: [name: n]}": "must name another limit",
	"domain: d\ndescriptors: &a [{key: k, descriptors: *a}]":           "inside its own anchor",
}

func TestBadFiles(t *testing.T) {
	for file, want := range badFiles {
		if _, err := parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", file, err, want)
		}
	}
}

func TestFieldsThatDoNothingLoadWithAWarning(t *testing.T) {
	for file, want := range map[string]string{
		"name: n\n" + head:     "f.yaml:1: name: is ignored here; it belongs in a rate_limit",
		head + "    unit: day": "f.yaml:4: descriptors[0].unit: is ignored here",
		head + "    rate_limit: {unit: day, shadow_mode: true}":             "rate_limit.shadow_mode: is ignored here; it belongs in a descriptor",
		head + "    rate_limit: {unit: day, replaces: [{name: n, key: k}]}": "replaces[0].key: is ignored here",
		head + "    rate_limit: {unlimited: true, unit: unknown}":           "unit: is ignored",
		head + "    rate_limit: {unlimited: true, requests_per_unit: 5}":    "requests_per_unit: is ignored",
		head + "    shadow_mode: true":                                      "do not inherit it",
	} {
		path := filepath.Join(t.TempDir(), "f.yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		var domains Domains
		warnings, err := domains.Load(path)
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Fatalf("%s\n got %q, %v\nwant %s", file, warnings, err, want)
		}
		if r := domains.find("d").top.find(entry{key: "k"}).rule; r != nil && r.shadow {
			t.Errorf("%s: the ignored field took effect", file)
		}
	}
}

func TestKeysAndValuesThatOnlyLookAlikeMayCoexist(t *testing.T) {
	if _, err := parse([]byte("{domain: d, descriptors: [{key: a_b, value: c}, {key: a, value: b_c}, {key: a_b_c}]}")); err != nil {
		t.Error(err)
	}
}

func TestLoadingADirectory(t *testing.T) {
	dir := t.TempDir()
	var domains Domains
	put := func(name, domain string) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("domain: "+domain), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	link := func(name, to string) {
		if err := os.Symlink(to, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	fails := func(want string) {
		t.Helper()
		if _, err := domains.Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	fails("has no files")

	put("..2027_01_01/a.yaml", "a") // as Kubernetes mounts a ConfigMap
	link("..data", "..2027_01_01")
	link("a.yaml", "..data/a.yaml")
	put("a.yaml~", "a")
	put("team/b", "b")
	if _, err := domains.Load(dir); err != nil {
		t.Fatal(err)
	}
	put("c.yml", "a")
	fails("is also the domain of " + filepath.Join(dir, "a.yaml"))
	link("loop", ".")
	fails("leads back")
	if domains.find("a") == nil || domains.find("b") == nil {
		t.Error("a failed load dropped a domain")
	}
}

func TestWildcardsAgreeWithARegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, value := rapid.StringMatching(`[ab]{0,2}\*[ab*]{0,4}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,6}`).Draw(t, "value")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(value)
		if got := matches(strings.Split(pattern, "*"), value); got != want {
			t.Fatalf("got %v", got)
		}
	})
}

// Whatever loads must give limits that the node accepts.
func FuzzFile(f *testing.F) {
	sample, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	for file := range badFiles {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		byName, err := parse(data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f.yaml") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for _, d := range byName {
			checkLevel(t, &d.top)
		}
	})
}

func checkLevel(t *testing.T, l *level) {
	for e, d := range l.exact {
		if e.value != "" && l.find(e) != d {
			t.Fatalf("%+v does not match itself", e)
		}
		if d.rule != nil && d.rule.rate != nil {
			if _, err := algo.NewLimits([]algo.Limit{window(d.rule.rate, true)}, false); err != nil {
				t.Fatal(err)
			}
		}
		checkLevel(t, &d.below)
	}
}
