package route

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/config/suggest"
)

// Part is one part of a key.
type Part struct {
	source source
	name   string
	// For a wildcard: its segment, and whether it takes the rest of the path.
	index int
	rest  bool
}

type source uint8

const (
	fromIP source = iota
	fromHeader
	fromIDHeader
	fromPath
	fromQuery
	fromConst
)

var sourceNames = []string{"ip", "header", "id-header", "path", "query", "const"}

// credentialHeaders are never stored as they are, whatever the file asks.
var credentialHeaders = []string{"Authorization", "Proxy-Authorization", "Cookie"}

// ParsePart reads one part of a key, for the requests that match pattern.
func ParsePart(text string, pattern Pattern) (Part, error) {
	word, name, _ := strings.Cut(text, ":")
	i := slices.Index(sourceNames, strings.ReplaceAll(suggest.Fold(word), "_", "-"))
	if i < 0 {
		return Part{}, fmt.Errorf("%.64q is no kind of key part; %s", word, suggest.Remedy(word, sourceNames))
	}
	p := Part{source: source(i), name: strings.TrimSpace(name)}
	switch {
	case p.source == fromIP && p.name != "":
		return p, errors.New("ip takes no name; write just ip")
	case p.source != fromIP && p.name == "":
		return p, fmt.Errorf(`%s needs a name; write "%[1]s:NAME"`, sourceNames[i])
	case p.source == fromHeader || p.source == fromIDHeader:
		if !httpguts.ValidHeaderFieldName(p.name) {
			return p, fmt.Errorf("%.64q is not a header's name; write one such as X-API-Key, and several parts as a list", p.name)
		}
		p.name = http.CanonicalHeaderKey(p.name)
		if p.source == fromIDHeader && slices.Contains(credentialHeaders, p.name) {
			return p, fmt.Errorf(`%s holds a credential, and id-header would store it; write "header:%[1]s"`, p.name)
		}
	case p.source == fromPath:
		var ok bool
		if p.index, p.rest, ok = pattern.wildcard(p.name); !ok {
			return p, fmt.Errorf("there is no wildcard called %.64q; use path:NAME in a route whose match has {NAME}", p.name)
		}
	}
	return p, nil
}

// ParseTierHeader reads "id-header:NAME", and returns the header's name.
func ParseTierHeader(text string) (string, error) {
	p, err := ParsePart(text, Pattern{})
	if err != nil || p.source != fromIDHeader {
		return "", fmt.Errorf(`%.64q is not a tier; write a tier's name, or "id-header:NAME" for a header that a trusted proxy sets`, text)
	}
	return p.name, nil
}

// values returns the first and the last value that the request gives the part.
// They are empty where it is missing.
func (p *Part) values(v *visit, reading string) (first, last string) {
	switch p.source {
	case fromHeader, fromIDHeader:
		return v.header(p.name)
	case fromQuery:
		return queryValues(v.query, p.name)
	case fromPath:
		first = segment(reading, p.index, p.rest)
	case fromConst:
		first = p.name
	}
	return first, first
}

func (v *visit) header(name string) (first, last string) {
	if name == "Host" { // which net/http takes out of the headers
		return v.host, v.host
	}
	values := v.Header[name]
	if len(values) == 0 {
		return "", ""
	}
	first, last = strings.TrimSpace(values[0]), strings.TrimSpace(values[len(values)-1])
	if name == "Authorization" {
		return respellScheme(first), respellScheme(last)
	}
	return first, last
}

// respellScheme turns "bearer  abc" into "Bearer abc": servers take them for
// one credential, so they must be one key.
func respellScheme(authorization string) string {
	space := strings.IndexAny(authorization, " \t")
	if space < 0 {
		return authorization
	}
	return http.CanonicalHeaderKey(authorization[:space]) + " " + strings.TrimSpace(authorization[space:])
}

// queryValues reads one parameter. Unlike url.ParseQuery it builds no map, and
// drops nothing for a stray % or semicolon, or for being one of too many.
func queryValues(query, name string) (first, last string) {
	found := false
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); unescapeQuery(key) == name {
			if last = unescapeQuery(value); !found {
				first, found = last, true
			}
		}
	}
	return first, last
}

func unescapeQuery(s string) string { return unescape(strings.ReplaceAll(s, "+", " ")) }
