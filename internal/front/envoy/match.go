package envoy

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"

	"github.com/weir/weir/api"
)

// A domain is one configuration file.
type domain struct {
	file, policy string
	top          level
}

// An entry is a key and a value. In a file, an empty value stands for any.
type entry struct{ key, value string }

// A level is one list of descriptors in a file.
type level struct {
	exact     map[entry]*descriptor
	wildcards map[string][]*descriptor // by key, in the file's order
}

type descriptor struct {
	entry
	parts  []string // of a value with wildcards: the text around them
	shared bool     // all values that match the wildcards have one counter
	rule   *rule    // nil: no limit at this level
	below  level
}

// A rule is a rate_limit.
type rule struct {
	rate          *rate // nil: unlimited. Answers share it, so it is never modified.
	name          string
	replaces      []string
	shadow, quota bool
}

func (l *level) add(d *descriptor) {
	if l.exact == nil {
		l.exact, l.wildcards = map[entry]*descriptor{}, map[string][]*descriptor{}
	}
	// A pattern is an exact value too. Otherwise a request that spells it out
	// could match an earlier pattern, and yet spend this one's shared counter.
	l.exact[d.entry] = d
	if strings.Contains(d.value, "*") {
		d.parts = strings.Split(d.value, "*")
		l.wildcards[d.key] = append(l.wildcards[d.key], d)
	}
}

// find prefers the exact value, then wildcards, then the bare key.
func (l *level) find(e entry) *descriptor {
	if d := l.exact[e]; d != nil && e.value != "" {
		return d
	}
	for _, d := range l.wildcards[e.key] {
		if matches(d.parts, e.value) {
			return d
		}
	}
	return l.exact[entry{key: e.key}]
}

// matches reports whether value is the parts, of which there are at least two,
// with anything between them.
func matches(parts []string, value string) bool {
	last := len(parts) - 1
	rest, ok := strings.CutPrefix(value, parts[0])
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, parts[i])
	}
	return ok && strings.HasSuffix(rest, parts[last])
}

type entries = []*commonv3.RateLimitDescriptor_Entry

// match returns the rule at the last of the entries, or nil, and appends to key
// the name of their counter. It never backtracks.
func (d *domain) match(list entries, key []byte) (*rule, []byte) {
	var r *rule
	at := &d.top
	for _, e := range list {
		found := at.find(entry{e.GetKey(), e.GetValue()})
		if found == nil {
			return nil, key
		}
		value := e.GetValue()
		if found.shared && found.parts != nil {
			value = found.value
		}
		r, at, key = found.rule, &found.below, appendEntry(key, e.GetKey(), value)
	}
	return r, key
}

// appendEntry writes "key=value,". Escaping keeps two lists of entries from
// ever running together into one key.
func appendEntry(key []byte, k, v string) []byte {
	key = append(appendEscaped(key, k), '=')
	return append(appendEscaped(key, v), ',')
}

func appendEscaped(key []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c == '=' || c == ',' || c == '\\' {
			key = append(key, '\\')
		}
		key = append(key, text[i])
	}
	return key
}

// finishKey adds the period, so that the same entries can be limited both by
// the second and by the day. A key that is too long becomes its digest.
func finishKey(key []byte, r *rate) string {
	key = appendPeriod(key, r)
	if len(key) > api.MaxKeyBytes {
		digest := sha256.Sum256(key)
		return "sha256:" + hex.EncodeToString(digest[:])
	}
	return string(key)
}
