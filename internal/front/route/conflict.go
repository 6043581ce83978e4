package route

import (
	"cmp"
	"net/http"
)

// relation says how a new pattern differs from an old one that it overlaps.
type relation uint8

const (
	narrower relation = 1 << iota // somewhere it matches less
	wider                         // somewhere it matches more
)

// ambiguous reports whether neither pattern is the more specific.
func (rel relation) ambiguous() bool { return rel == 0 || rel == narrower|wider }

// conflict returns a route that shares a request with r, and is no more and no
// less specific, or nil. A ServeMux would refuse the same pairs, but takes
// seconds to find them among thousands of routes.
func (t *tree) conflict(r *route) *route {
	methods := t.hosts.literals[r.pattern.host]
	if methods == nil {
		return nil
	}
	for method, n := range methods.literals {
		var rel relation
		switch {
		case method == r.pattern.method:
		case includes(method, r.pattern.method):
			rel = narrower
		case includes(r.pattern.method, method):
			rel = wider
		default:
			continue
		}
		if other := n.conflict(r.segments, rel); other != nil {
			return other
		}
	}
	return nil
}

// includes reports whether a pattern with one method also matches another.
func includes(method, other string) bool {
	return method == "" || method == http.MethodGet && other == http.MethodHead
}

// conflict follows the rest of the new pattern through every old one that it overlaps.
func (n *node) conflict(segments []string, rel relation) *route {
	switch {
	case n == nil:
		return nil
	case len(segments) == 0 && rel.ambiguous():
		return n.end
	case len(segments) == 0:
		return nil
	}
	segment, rest := segments[0], segments[1:]
	if segment == anyRest {
		return n.conflictBelow(rel)
	}
	if n.below != nil && (rel | narrower).ambiguous() {
		return n.below
	}
	if segment != anySegment {
		if r := n.literals[respell(segment)].conflict(rest, rel); r != nil || segment == "" {
			return r
		}
		return n.wildcard.conflict(rest, rel|narrower)
	}
	for literal, child := range n.literals {
		if r := child.conflict(rest, rel|wider); r != nil && literal != "" {
			return r
		}
	}
	return n.wildcard.conflict(rest, rel)
}

// conflictBelow is conflict for a pattern that takes all the rest of a path.
func (n *node) conflictBelow(rel relation) *route {
	if n.below != nil && rel.ambiguous() {
		return n.below
	}
	if rel&narrower == 0 {
		return nil
	}
	return n.anyLonger()
}

// anyLonger returns some route that goes on past n.
func (n *node) anyLonger() *route {
	child := n.wildcard
	for _, literal := range n.literals {
		child = literal
		break
	}
	if child == nil {
		return nil
	}
	return cmp.Or(child.end, child.below, child.anyLonger())
}
