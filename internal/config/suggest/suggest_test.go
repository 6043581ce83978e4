package suggest

import (
	"strings"
	"testing"
)

func TestRemedy(t *testing.T) {
	for _, c := range []struct{ given, known, want string }{
		{"limt", "limit burst", `did you mean "limit"?`},
		{"pre", "name per", `did you mean "per"?`},
		{"On-Failure", "on_failure", `did you mean "on_failure"?`},
		{"rate", "limit", "use limit"},
		{"rate", "limit burst per", "use limit, burst or per"},
		{"rate", "a b c d e f g h i j k l", "use a, b, c, d, e, f, g, h, i, j or one of the 2 others"},
	} {
		if got := Remedy(c.given, strings.Fields(c.known)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.given, got, c.want)
		}
	}
}
