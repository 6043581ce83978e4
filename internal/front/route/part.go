package route

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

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
	fromCookie
)

var sourceNames = []string{"ip", "header", "id-header", "path", "query", "const", "cookie"}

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
		var err error
		if p.name, err = ParseHeader(p.name); err != nil {
			return p, fmt.Errorf("%w; write one such as X-API-Key, and several parts as a list", err)
		}
		if p.source == fromIDHeader && slices.Contains(credentialHeaders, p.name) {
			return p, fmt.Errorf(`%s holds a credential, and id-header would store it; write "header:%[1]s"`, p.name)
		}
	case p.source == fromCookie && strings.ContainsAny(p.name, "=;, \t"):
		return p, fmt.Errorf("%.64q is not a cookie's name; write one such as session, and several parts as a list", p.name)
	case p.source == fromPath:
		var ok bool
		if p.index, p.rest, ok = pattern.wildcard(p.name); !ok {
			return p, fmt.Errorf("there is no wildcard called %.64q; use path:NAME in a route whose match has {NAME}", p.name)
		}
	}
	return p, nil
}

// ParseCondition reads a part that a request may have or lack.
func ParseCondition(text string, pattern Pattern) (*Part, error) {
	p, err := ParsePart(text, pattern)
	switch {
	case err != nil:
		return nil, err
	case p.source == fromIP || p.source == fromConst || p.source == fromPath && !p.rest:
		return nil, fmt.Errorf(`every request has %.64q; name a part that may be missing, such as "header:X-API-Key"`, text)
	case p.source == fromQuery && strings.Contains(p.name, "="):
		return nil, fmt.Errorf(`%.64q has a value, which is never compared; write just the name`, text)
	}
	return &p, nil
}

// String returns the part as a policy file spells it, and "" for none.
func (p *Part) String() string {
	if p == nil {
		return ""
	}
	return strings.TrimSuffix(sourceNames[p.source]+":"+p.name, ":")
}

// header returns the header that the part is taken from, or "".
func (p *Part) header() string {
	switch p.source {
	case fromHeader, fromIDHeader:
		return p.name
	case fromCookie:
		return "Cookie"
	}
	return ""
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
	case fromCookie:
		return cookieValues(v.Header["Cookie"], p.name)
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

// cookieValues reads one cookie. Many servers remove quotes and decode %XX, so
// those spellings are one value here. net/http would drop a cookie that has a
// byte it dislikes, though other servers accept it.
func cookieValues(lines []string, name string) (first, last string) {
	found := false
	for _, line := range lines {
		for pair := range strings.SplitSeq(line, ";") {
			if key, value, _ := strings.Cut(pair, "="); strings.TrimSpace(key) == name {
				if last = unescape(strings.Trim(value, " \t\"")); !found {
					first, found = last, true
				}
			}
		}
	}
	return first, last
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
