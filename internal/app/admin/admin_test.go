package admin

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/internal/test/testkit"
)

var routes = route.NewTable(nil, route.DefaultClients())

func TestMatch(t *testing.T) {
	digest := route.Digest("ann")
	for _, c := range []struct {
		given, stored string
		want          Match
	}{
		{"ann", "ann", Whole},
		{"ann", digest, Whole},
		{digest, "ann", Whole},
		{"ann", route.Digest("Bearer ann"), Whole},
		{"2001:db8::7", "2001:db8::/64", Whole},
		{"ann", "[" + digest + ",7]", Part},
		{"ann", "[anna,ann]", Part},
		{"a,b", `[7,"a,b"]`, Part},
		{"ann", "user=ann,MINUTE", Part},
		{"[::FFFF:10.0.0.1]:80", "10.0.0.1", Whole},
		{"10.0.0.1", "::ffff:10.0.0.1", Whole},
		{"10.1.2.3/8", "10.0.0.0/8", Whole},
		{"10.0.0.1", "10.0.0.0/8", Part},
		{"10.0.0.0/8", "10.0.0.1", Part},
		{"2001:db8::7", "2001:db8::/32", Part},
		{"2001:DB8::7", "[login,2001:db8::/64]", Part},
		{"10.0.0.0/8", "11.0.0.1", None},
		{"ann", "anna", None},
		{"ann", "[joann,anna]", None},
		{"10.0.0.1", "[10.0.0.11,7]", None},
	} {
		if got := NewMatcher(c.given, routes).Match(c.stored); got != c.want {
			t.Errorf("%q in %q: %d; want %d", c.given, c.stored, got, c.want)
		}
	}
}

var awkward = []string{"plain", "", "a b", "it's", "$(x) `y` !z *", "a;b", "\x1b[2J\n", "\xff", "\u202e", "é", `\"`}

func TestAShellReadsAQuotedWordBack(t *testing.T) {
	bash := testkit.Tool(t, "bash")
	for _, text := range awkward {
		if out, err := exec.Command(bash, "-c", "printf %s "+Quote(text)).Output(); err != nil || string(out) != text {
			t.Errorf("%q came back as %q, %v", text, out, err)
		}
	}
}

func FuzzKeysStayText(f *testing.F) {
	for _, text := range awkward {
		f.Add(text, "["+text+",7]")
	}
	f.Fuzz(func(t *testing.T, key, other string) {
		if m := NewMatcher(key, routes); m.Match(key) != Whole || m.Match(other) > Whole {
			t.Errorf("%q does not match itself", key)
		}
		if shown := Visible(key) + Quote(key); strings.ContainsFunc(shown, unicode.IsControl) || !utf8.ValidString(shown) {
			t.Errorf("%q is shown as %q", key, shown)
		}
	})
}
