package replay

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A template describes a text log, as nginx's log_format does.
type template struct {
	text string
	// optional follows text, and is read as far as a line fits it.
	optional string
	escapes  escapes
	// whole says that a line ends where the template does. Otherwise what follows
	// the last field that is read makes no difference.
	whole bool
}

// Format is the layout of a text log.
type Format struct {
	start    []byte // the text before the first field
	fields   []field
	required int // how many of the fields a line must have
	escapes  escapes
	whole    bool
	// quoteGaps counts the `" "` between fields.
	quoteGaps int
}

// A field is a variable, and the text that ends it.
type field struct {
	variable
	header string // for that role
	end    []byte // empty at the end of the line, and before a path
}

func builtIn(t template) *Format {
	f, err := t.compile(slices.Concat(variables, guesses))
	if err != nil {
		panic(err)
	}
	return f
}

var (
	variablePattern = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)
	// joined are the runs of variables that are read as one.
	joined = strings.NewReplacer(
		"${remote_addr}:${remote_port}", "${remote_addr_and_port}", // an IPv6 address has colons of its own
		"${uri}${is_args}${args}", "${request_uri}", "${uri}${is_args}${query_string}", "${request_uri}",
		"${uri}${query_string}", "${request_uri}",
	)
)

func (t template) compile(known []variable) (*Format, error) {
	f := &Format{escapes: t.escapes, whole: t.whole, quoteGaps: strings.Count(t.text, quoteGap)}
	f.add(t.text, known)
	f.required = len(f.fields)
	f.add(t.optional, known)
	f.keepBest(known)
	for !t.whole && len(f.fields) > 0 && f.fields[len(f.fields)-1].role == ignored {
		f.fields = f.fields[:len(f.fields)-1]
	}
	return f, f.checkEnds()
}

func (f *Format) add(text string, known []variable) {
	text = joined.Replace(variablePattern.ReplaceAllString(text, "$${$1$2}"))
	between := variablePattern.Split(text, -1)
	f.start = append(f.start, between[0]...)
	for i, match := range variablePattern.FindAllStringSubmatch(text, -1) {
		next := field{variable: variable{name: strings.ToLower(match[1])}, end: []byte(between[i+1])}
		if k := slices.IndexFunc(known, func(v variable) bool { return v.name == next.name }); k >= 0 {
			next.role = known[k].role
		} else if name, ok := strings.CutPrefix(next.name, "http_"); ok {
			next.role, next.header = header, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		}
		if last := len(f.fields) - 1; last >= 0 && len(f.fields[last].end) == 0 && f.fields[last].role == ignored && next.role == ignored {
			f.fields = f.fields[:last] // nothing needs to tell the two apart
		}
		f.fields = append(f.fields, next)
	}
}

func (f *Format) has(roles ...role) bool {
	return slices.ContainsFunc(f.fields, func(x field) bool { return slices.Contains(roles, x.role) })
}

// keepBest ignores the fields that say again what a better one does.
func (f *Format) keepBest(known []variable) {
	var taken []role
	for _, v := range known {
		for i := range f.fields {
			switch x := &f.fields[i]; {
			case x.name != v.name:
			case slices.Contains(taken, v.role):
				x.role = ignored
			case v.role == requestLine:
				taken = append(taken, requestLine, method, target, query)
			default:
				taken = append(taken, v.role)
			}
		}
	}
}

// checkEnds refuses a template in which the end of a field cannot be found.
func (f *Format) checkEnds() error {
	for i := range len(f.fields) - 1 {
		x, next := &f.fields[i], &f.fields[i+1]
		switch {
		case len(x.end) == 0 && next.role != target:
			return fmt.Errorf("nothing stands between $%s and $%s, so a line does not tell where the first ends", x.name, next.name)
		case string(x.end) == " " && x.holdsSpaces():
			return fmt.Errorf("$%s can hold spaces and has no quotes, so a line does not tell where it ends", x.name)
		}
	}
	return nil
}

// holdsSpaces reports whether the field commonly has spaces other than after a comma.
func (x *field) holdsSpaces() bool {
	return x.name == "request" || slices.Contains([]string{"User-Agent", "Authorization", "Cookie"}, x.header)
}

// checkComplete refuses a format that does not describe a request.
func (f *Format) checkComplete() error {
	switch {
	case !f.has(instant):
		return errors.New("it has no time; nginx writes one for $time_local, $time_iso8601 or $msec, and Apache for %t")
	case !f.has(requestLine) && (!f.has(method) || !f.has(target)):
		return errors.New("it has no request; nginx writes one for $request, or $request_method and $request_uri, and Apache for %r, or %m and %U")
	case !f.has(peer, peerAndPort, forwarded) && !slices.ContainsFunc(f.fields, func(x field) bool { return x.header == forwardedFor }):
		return errors.New("it has no client; write $remote_addr, or %a, for the field that has the client's address")
	}
	return nil
}
