package route

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTreeAgreesWithServeMux(t *testing.T) {
	draw := func(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	path := func(t *rapid.T, segments ...string) string {
		var p string
		for i := range rapid.IntRange(0, 3).Draw(t, "") {
			p += "/" + strings.Replace(draw(t, segments...), "}", string(rune('0'+i))+"}", 1)
		}
		return p
	}
	rapid.Check(t, func(t *rapid.T) {
		table, mux := NewTable(nil, DefaultClients()), http.NewServeMux()
		for range 12 {
			text := draw(t, "", "GET ", "HEAD ", "PUT ") + draw(t, "", "", "h") + path(t, "a", "b", "%2Fc%20", "{x}") + draw(t, "", "/", "/{$}", "/{y...}")
			if pattern, err := ParsePattern(text); err == nil {
				if err, want := table.Add(pattern, nil), accepts(mux, pattern); (err == nil) != want {
					t.Fatalf("%s: got %v, and a ServeMux accepts it: %t", pattern, err, want)
				}
			}
		}
		for range 50 {
			r := httptest.NewRequest(draw(t, http.MethodGet, http.MethodHead, http.MethodPut), "http://"+draw(t, "h", "i")+path(t, "a", "b", "%2Fc%20", "d")+draw(t, "/a", "/b", "/"), nil)
			_, want := mux.Handler(r)
			if got := table.exact.find(r.Method, r.Host, r.URL.EscapedPath()); got != table.routes[want] {
				t.Fatalf("%s %s: got %+v, want %q", r.Method, r.URL, got, want)
			}
		}
	})
}

func accepts(mux *http.ServeMux, p Pattern) (ok bool) {
	defer func() { ok = recover() == nil }()
	mux.Handle(p.String(), http.NotFoundHandler())
	return
}

func FuzzPlainPathsNeedNoRewrite(f *testing.F) {
	f.Add("/a.b/%20%3B%25/C:@/")
	f.Fuzz(func(t *testing.T, uri string) {
		p, _ := splitURI(uri)
		if !isPlain(p) {
			return
		}
		for i, rewrite := range append([]func(string) string{respell}, rewrites...) {
			if got := rewrite(p); got != p {
				t.Fatalf("rewrite %d turns %q into %q", i, p, got)
			}
		}
	})
}
