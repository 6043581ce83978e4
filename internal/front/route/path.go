package route

import (
	"encoding/hex"
	"net/url"
	"path"
	"slices"
	"strings"
)

// splitURI returns the path and the query of a request's target. It accepts
// anything: a proxy may have let through what net/url would refuse.
func splitURI(uri string) (path, query string) {
	path, query, _ = strings.Cut(uri, "?")
	query, _, _ = strings.Cut(query, "#")
	if strings.HasPrefix(path, "/") {
		return path, query
	}
	if _, rest, absolute := strings.Cut(path, "://"); absolute {
		_, path, _ = strings.Cut(rest, "/")
	}
	return "/" + path, query
}

// rewrites are what some servers do to a path before they route it, and others
// do not. Their order is that in which servers apply them.
var rewrites = []func(string) string{
	func(p string) string { p, _, _ = strings.Cut(p, "#"); return p },
	strings.NewReplacer(`\`, "/").Replace, // as a WHATWG URL parser does
	strings.NewReplacer(`\`, "/", "%5C", "/", "%5c", "/").Replace,
	dropParameters,
	strings.NewReplacer("%2F", "/", "%2f", "/").Replace,
	resolveDots,
	func(p string) string { return resolveDots(decodeDots.Replace(p)) },
	// A servlet container may come after a proxy that has done some of the above.
	func(p string) string { return resolveDots(decodeDots.Replace(dropParameters(p))) },
}

var decodeDots = strings.NewReplacer("%2E", ".", "%2e", ".")

// readings appends the paths that a server might take raw for, each in its one
// spelling. Nearly every path has one reading.
//
// Choosing one would not do. To nginx /search/..%2Ffree is /free, and to a Go
// server it is under /search/: whichever we chose, the other would be a way
// round a limit.
func readings(dst []string, raw string) []string {
	if isPlain(raw) {
		return append(dst, raw)
	}
	paths := []string{raw}
	for _, rewrite := range rewrites {
		for _, p := range paths {
			if p = rewrite(p); !slices.Contains(paths, p) {
				paths = append(paths, p)
			}
		}
	}
	for _, p := range paths {
		if p = respell(p); !slices.Contains(dst, p) {
			dst = append(dst, p)
		}
	}
	return dst
}

// cutFormat turns /login.json into /login and json, as Rails and Django REST
// framework do.
func cutFormat(reading string) (stem, format string, ok bool) {
	reading = strings.TrimSuffix(reading, "/")
	last := reading[strings.LastIndexByte(reading, '/')+1:]
	dot := strings.LastIndexByte(last, '.')
	if dot <= 0 {
		return "", "", false
	}
	return reading[:len(reading)-len(last)+dot], last[dot+1:], true
}

// isUsualFormat reports whether a suffix is far more likely a format than the
// end of a name, as in john.doe or example.com.
func isUsualFormat(suffix string) bool {
	switch strings.ToLower(suffix) {
	case "json", "xml", "html", "csv", "txt", "js", "yaml", "yml", "atom", "rss", "pdf", "api":
		return true
	}
	return false
}

// isPlain reports whether p has one reading, and is already spelled as it.
func isPlain(p string) bool {
	for i := 1; i < len(p); i++ {
		switch c := p[i]; {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', 'A' <= c && c <= 'Z':
		case c == '/', c == '.':
			if p[i-1] == '/' {
				return false
			}
		case c == '%':
			if len(p) < i+3 || !plainEscapes[p[i:i+3]] {
				return false
			}
		case strings.IndexByte("-_~:@$&+=", c) < 0:
			return false
		}
	}
	return true
}

// plainEscapes are those that respell writes, and that no rewrite touches.
var plainEscapes = func() map[string]bool {
	escapes := map[string]bool{}
	for c := range 256 {
		if escaped := url.PathEscape(string([]byte{byte(c)})); len(escaped) > 1 && c != '/' && c != '\\' {
			escapes[escaped] = true
		}
	}
	return escapes
}()

// respell merges slashes and escapes each segment in one way.
func respell(p string) string {
	out := make([]byte, 0, len(p)+1)
	for segment := range strings.SplitSeq(mergeSlashes(p), "/") {
		out = append(append(out, url.PathEscape(unescape(segment))...), '/')
	}
	return string(out[:len(out)-1])
}

func mergeSlashes(p string) string {
	for strings.Contains(p, "//") {
		p = strings.ReplaceAll(p, "//", "/")
	}
	return p
}

// resolveDots is path.Clean, but keeps the slash that marks a directory.
func resolveDots(p string) string {
	clean := path.Clean(p)
	if clean != "/" && (strings.HasSuffix(p, "/") || strings.HasSuffix(p, "/.") || strings.HasSuffix(p, "/..")) {
		return clean + "/"
	}
	return clean
}

// dropParameters turns /a;x=1/b into /a/b, as Java's servlet containers do.
func dropParameters(p string) string {
	if !strings.Contains(p, ";") {
		return p
	}
	segments := strings.Split(p, "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
}

// unescape decodes each %XX, and leaves any other % as it is. Package url
// refuses the whole text for one of those.
func unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	in, out := []byte(s), make([]byte, 0, len(s))
	for i := 0; i < len(in); i++ {
		out = append(out, in[i])
		if in[i] == '%' && i+2 < len(in) {
			if _, err := hex.Decode(out[len(out)-1:], in[i+1:i+3]); err == nil {
				i += 2
			}
		}
	}
	return string(out)
}

// segment returns the decoded segment at an index of a reading, or all from there on.
func segment(reading string, index int, rest bool) string {
	for range index + 1 {
		_, reading, _ = strings.Cut(reading, "/")
	}
	if !rest {
		reading, _, _ = strings.Cut(reading, "/")
	}
	return unescape(strings.TrimSuffix(reading, "/"))
}
