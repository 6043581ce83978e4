package route

import (
	"net/http"
	"strings"
)

// tree finds the route that a ServeMux would. Asking a ServeMux takes several
// allocations, which replaying a log cannot afford.
type tree struct {
	// A node is keyed by host, then by method, then by each segment. A pattern
	// without a host or a method is under "".
	hosts node
	depth int // of the deepest route
}

type node struct {
	literals map[string]*node
	wildcard *node
	// end is the route of a path that ends here, below that of any longer one.
	end, below *route
}

func (n *node) literal(name string) *node {
	if n.literals == nil {
		n.literals = map[string]*node{}
	}
	if n.literals[name] == nil {
		n.literals[name] = &node{}
	}
	return n.literals[name]
}

// slot returns the place of r, whose literal segments it passes through spell.
// The caller must see that it is filled.
func (t *tree) slot(r *route, spell func(string) string) **route {
	t.depth = max(t.depth, len(r.segments))
	n := t.hosts.literal(r.pattern.host).literal(r.pattern.method)
	for _, segment := range r.segments {
		switch segment {
		case anyRest:
			return &n.below
		case anySegment:
			if n.wildcard == nil {
				n.wildcard = &node{}
			}
			n = n.wildcard
		default:
			n = n.literal(spell(segment))
		}
	}
	return &n.end
}

// find returns the route of a reading, or nil. Where a ServeMux would redirect
// /search to /search/, that is the route at the redirect's end.
func (t *tree) find(method, host, reading string) *route {
	r := t.search(method, host, reading, false, nil)
	depth := strings.Count(reading, "/") + 1
	if (r == nil || r.subtree) && depth <= t.depth && !strings.HasSuffix(reading, "/") {
		if other := t.search(method, host, reading, true, nil); other != nil && len(other.segments) == depth {
			return other
		}
	}
	return r
}

// search tries the most specific patterns first. With slash it reads the path
// as if a slash followed. It passes over the routes that accept, if given, refuses.
func (t *tree) search(method, host, path string, slash bool, accept func(*route) bool) *route {
	for _, host := range [...]string{host, ""} {
		methods := t.hosts.literals[host]
		if methods == nil {
			continue
		}
		r := methods.literals[method].search(path, slash, accept)
		if r == nil && method == http.MethodHead {
			r = methods.literals[http.MethodGet].search(path, slash, accept)
		}
		if r == nil {
			r = methods.literals[""].search(path, slash, accept)
		}
		if r != nil {
			return r
		}
	}
	return nil
}

func (n *node) search(path string, slash bool, accept func(*route) bool) *route {
	switch {
	case n == nil:
		return nil
	case path == "" && slash:
		return n.search("/", false, accept)
	case path == "":
		return n.end.ifAccepted(accept)
	}
	segment, _, _ := strings.Cut(path[1:], "/")
	rest := path[1+len(segment):]
	if r := n.literals[segment].search(rest, slash, accept); r != nil {
		return r
	}
	if segment != "" {
		if r := n.wildcard.search(rest, slash, accept); r != nil {
			return r
		}
	}
	return n.below.ifAccepted(accept)
}

func (r *route) ifAccepted(accept func(*route) bool) *route {
	if r == nil || accept == nil || accept(r) {
		return r
	}
	return nil
}
