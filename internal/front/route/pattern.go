package route

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Pattern is a ServeMux pattern. The zero value stands for every request.
type Pattern struct {
	method, host, path string
}

// ParsePattern reads "[METHOD ][HOST]/PATH".
func ParsePattern(text string) (Pattern, error) {
	const remedy = `write [METHOD ][HOST]/PATH, such as "GET /users/{id}" or "/search/"`
	var p Pattern
	words := strings.Fields(text)
	if len(words) == 2 {
		p.method, words = strings.ToUpper(words[0]), words[1:]
	}
	if len(words) != 1 || !strings.Contains(words[0], "/") {
		return p, fmt.Errorf("%.128q is not a pattern; %s", text, remedy)
	}
	slash := strings.IndexByte(words[0], '/')
	host := words[0][:slash]
	p.host, p.path = hostName(host), words[0][slash:]
	switch {
	case strings.Contains(host, "*"):
		return p, fmt.Errorf("%.128q has a * in its host; name one host, or none to match all", text)
	case !strings.EqualFold(p.host, strings.TrimSuffix(host, ".")):
		return p, fmt.Errorf("%.128q has a scheme or a port, which are never compared; %s", text, remedy)
	case strings.ContainsAny(p.path, "*?#") || strings.Contains(p.path, "/:"):
		return p, fmt.Errorf("%.128q would match only that very text; write {name} for one segment, end with / for all below, and leave out the query", text)
	case p.path != resolveDots(mergeSlashes(p.path)):
		return p, fmt.Errorf("%.128q can never match; remove its //, . and .. segments", text)
	}
	if err := p.checkSyntax(); err != nil {
		return p, fmt.Errorf("%.128q is not a pattern (%w); %s", text, err, remedy)
	}
	return p, nil
}

// String returns the pattern in its one spelling.
func (p Pattern) String() string { return strings.TrimSpace(p.method + " " + p.host + p.path) }

// wildcard returns the index of the segment that has this name, and whether it
// takes the rest of the path.
func (p Pattern) wildcard(name string) (index int, rest, ok bool) {
	for i, segment := range strings.Split(p.path, "/")[1:] {
		if rest = segment == "{"+name+"...}"; rest || segment == "{"+name+"}" && name != "$" {
			return i, rest, true
		}
	}
	return 0, false, false
}

// The wildcards, as segments returns them. No literal segment has a brace.
const (
	anySegment = "{}"
	anyRest    = "{...}"
)

// segments returns those of the path. A final slash that nothing may follow is
// an empty segment.
func (p Pattern) segments() []string {
	segments := strings.Split(p.path, "/")[1:]
	for i, segment := range segments {
		switch {
		case segment == "{$}":
			segments[i] = ""
		case segment == "" || strings.HasSuffix(segment, "...}") && segment[0] == '{':
			segments[i] = anyRest
		case segment[0] == '{':
			segments[i] = anySegment
		}
	}
	return segments
}

// checkSyntax asks a ServeMux, which reports a bad pattern only by a panic.
func (p Pattern) checkSyntax() (err error) {
	defer func() {
		if refusal, ok := recover().(error); ok {
			err = cmp.Or(errors.Unwrap(refusal), refusal)
		}
	}()
	http.NewServeMux().Handle(p.String(), http.NotFoundHandler())
	return nil
}

// hostName returns a host without its port, capitals or final dot. Like nginx,
// it takes all from the first colon for the port.
func hostName(host string) string {
	name := strings.IndexByte(host, ']') + 1
	if !strings.HasPrefix(host, "[") {
		name = 0
	}
	if colon := strings.IndexByte(host[name:], ':'); colon >= 0 {
		host = host[:name+colon]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
