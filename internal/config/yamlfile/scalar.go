package yamlfile

import (
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Text returns a single value as it was written, less its outer spaces.
func (v Value) Text() string {
	if !v.is(yaml.ScalarNode, "a single value, in quotes if it holds { } [ ] or a colon and a space") {
		return ""
	}
	return strings.TrimSpace(v.node.Value)
}

// Bool reads true, yes or on, and false, no or off, in any case.
func (v Value) Bool() bool {
	text := v.Text()
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		v.Failf("%.64q is neither true nor false; write one of them", text)
	}
	return false
}

var (
	decimal = regexp.MustCompile(`^[-+]?\d[\d_]{0,40}(\.\d{1,20})?([eE]\+?\d\d?)?$`)
	// grouped is a thousand in much of the world, and one to YAML.
	grouped = regexp.MustCompile(`^[-+]?\d{1,3}\.\d{3}$`)
)

// Int reads a whole number in base 10, quoted or not: 1000, 1_000, 1000.0 or 1e3.
func (v Value) Int() int64 {
	text := v.Text()
	if !v.Present() {
		return 0
	}
	n, ok := new(big.Rat), decimal.MatchString(text) && !grouped.MatchString(text)
	if ok {
		_, ok = n.SetString(strings.ReplaceAll(text, "_", ""))
	}
	switch {
	case !ok || !n.IsInt():
		v.Failf("%.64q is not a whole number; write digits only, as in 1000 or 1_000", text)
	case !n.Num().IsInt64():
		v.Failf("%s is out of range; write a smaller number", text)
	default:
		return n.Num().Int64()
	}
	return 0
}
