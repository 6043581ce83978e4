package envoy

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/internal/config/yamlfile"
)

// policyPrefix and a domain make the name of the policy that counts its usage.
const policyPrefix = "envoy:"

// maxDirDepth stops a link that leads back into its own directory.
const maxDirDepth = 8

// Domains holds what the configuration files last said. The zero value has none.
type Domains struct {
	byName atomic.Pointer[map[string]*domain]
}

// Load reads the file at path, or all the files in and below that directory. If
// one of them is wrong, nothing changes. The warnings are of fields that do nothing.
func (d *Domains) Load(path string) (warnings []string, err error) {
	files, err := list(path, 0)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no files; name the directory that holds the YAML files", path)
	}
	byName := map[string]*domain{}
	for _, file := range files {
		root, err := yamlfile.Load(file)
		if err != nil {
			return nil, err
		}
		if err := readDomain(root, file, byName); err != nil {
			return nil, err
		}
		for _, w := range root.Warnings() {
			warnings = append(warnings, w.Error())
		}
	}
	d.byName.Store(&byName)
	return warnings, nil
}

// Recognize reports whether path is meant for Load: a directory, or a file that
// has a domain or descriptors.
func Recognize(path string) bool {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return true
	}
	root, err := yamlfile.Load(path)
	if err != nil {
		return false
	}
	for name := range root.Entries() {
		if name = suggest.Fold(name); name == "domain" || name == "descriptors" {
			return true
		}
	}
	return false
}

// Policies returns the names under which the domains' usage is kept.
func (d *Domains) Policies() (names []string) {
	if byName := d.byName.Load(); byName != nil {
		for _, domain := range *byName {
			names = append(names, domain.policy)
		}
	}
	return names
}

func (d *Domains) find(name string) *domain {
	if byName := d.byName.Load(); byName != nil {
		return (*byName)[name]
	}
	return nil
}

// list leaves out editors' backups and hidden names, among which a Kubernetes
// ConfigMap keeps a second copy of every file.
func list(path string, depth int) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []string{path}, nil
	case depth > maxDirDepth:
		return nil, errors.New(path + " is nested too deep; look for a link that leads back to its own directory")
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
			below, err := list(filepath.Join(path, name), depth+1)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}

// places says where each field belongs. envoyproxy/ratelimit holds the fields of
// a whole file to one list, so it loads a file with a field in the wrong place,
// and ignores the field.
var places = map[string]string{
	"domain": "at the top of the file", "descriptors": "at the top of the file or in a descriptor",

	"key": inDescriptor, "value": inDescriptor, "rate_limit": inDescriptor, "shadow_mode": inDescriptor, "quota_mode": inDescriptor,
	"share_threshold": inDescriptor, "detailed_metric": inDescriptor, "value_to_metric": inDescriptor, "metadata": inDescriptor,

	"unit": inRule, "requests_per_unit": inRule, "unlimited": inRule, "name": inRule, "replaces": inRule,
}

const inDescriptor, inRule = "in a descriptor, beside its key", "in a rate_limit"

// readDomain adds the domain of one file to byName.
func readDomain(root yamlfile.Value, file string, byName map[string]*domain) error {
	fields := root.FieldsIgnoring(places, "domain", "descriptors")
	name := fields["domain"].Text()
	switch longest := api.MaxPolicyBytes - len(policyPrefix); {
	case name == "":
		fields["domain"].Failf("is missing; give the domain that Envoy's rate limit filter sends")
	case len(name) > longest:
		fields["domain"].Failf("is longer than %d bytes; shorten it here and in Envoy", longest)
	case byName[name] != nil:
		fields["domain"].Failf("%q is also the domain of %s; join the two files", name, byName[name].file)
	}
	byName[name] = &domain{file: file, policy: policyPrefix + name, top: readLevel(fields["descriptors"])}
	return root.Err()
}

func readLevel(v yamlfile.Value) level {
	var l level
	lines := map[entry]int{}
	for _, item := range v.List() {
		d := readDescriptor(item)
		if first, repeated := lines[d.entry]; repeated {
			item.Failf("has the same key and value as the descriptor on line %d; join the two", first)
		}
		lines[d.entry] = item.Line()
		l.add(d)
	}
	return l
}

func readDescriptor(v yamlfile.Value) *descriptor {
	fields := v.FieldsIgnoring(places, "key", "value", "rate_limit", "descriptors", "shadow_mode", "share_threshold", "quota_mode",
		"detailed_metric", "value_to_metric", "metadata")
	d := &descriptor{
		entry:  entry{fields["key"].Text(), fields["value"].Text()},
		shared: fields["share_threshold"].Bool(),
		below:  readLevel(fields["descriptors"]),
	}
	if d.key == "" {
		fields["key"].Failf("is missing; give the key of the descriptor entry that Envoy sends")
	}
	// These two must be booleans, and change nothing: no key is ever a metric's label.
	fields["detailed_metric"].Bool()
	fields["value_to_metric"].Bool()
	shadow, quota := fields["shadow_mode"].Bool(), fields["quota_mode"].Bool()
	if fields["rate_limit"].Present() {
		d.rule = readRule(fields["rate_limit"])
		d.rule.shadow, d.rule.quota = shadow, quota
	} else if shadow {
		fields["shadow_mode"].Warnf("is ignored, since the descriptors below do not inherit it; set it beside each rate_limit")
	}
	return d
}

func readRule(v yamlfile.Value) *rule {
	fields := v.FieldsIgnoring(places, "unit", "requests_per_unit", "unlimited", "name", "replaces")
	r := &rule{name: fields["name"].Text()}
	for _, item := range fields["replaces"].List() {
		name := item.FieldsIgnoring(places, "name")["name"].Text()
		if name == "" || name == r.name {
			item.Failf("must name another limit; write {name: OTHER}")
		}
		r.replaces = append(r.replaces, name)
	}
	requests := fields["requests_per_unit"].Int()
	if requests < 0 || requests > math.MaxUint32 {
		fields["requests_per_unit"].Failf("%d is out of range; use 0 to %d", requests, uint32(math.MaxUint32))
	}
	word := fields["unit"].Text()
	u := unit(rlsv3.RateLimitResponse_RateLimit_Unit_value[strings.ToUpper(word)])
	switch unlimited := fields["unlimited"].Bool(); {
	case unlimited && periods[u] != 0:
		fields["unit"].Failf("an unlimited rate_limit has no unit; remove one of the two")
	case unlimited && word != "":
		fields["unit"].Warnf("is ignored, since the rate_limit is unlimited; remove it")
	case unlimited && requests > 0:
		fields["requests_per_unit"].Warnf("is ignored, since the rate_limit is unlimited; remove one of the two")
	case unlimited:
	case word == "":
		fields["unit"].Failf("is missing; use second, minute, hour, day, week, month or year, or set unlimited: true")
	case periods[u] == 0:
		fields["unit"].Failf("%.64q is not a unit; use second, minute, hour, day, week, month or year", word)
	default:
		r.rate = &rate{Name: r.name, RequestsPerUnit: uint32(requests), Unit: u}
	}
	return r
}
