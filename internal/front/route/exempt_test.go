package route_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/front/route"
)

const exempting = `
trusted_proxies: [10.0.0.1, 127.0.0.0/8]
exempt:
  - {from: [10.0.0.0/8, 127.0.0.0/24, "2001:db8::1"]}
  - {match: GET /healthz}
  - {match: /robots.txt}
  - {match: /static/}
  - {match: /static/admin, from: 198.51.100.1}
  - {match: "/hooks/{a}", from: 198.51.100.0/24}
  - {match: "/hooks/{b}", from: 203.0.113.0/24}
every_request: [{policy: p, key: ip}]
`

func TestExemptions(t *testing.T) {
	routes := table(t, exempting)
	for _, c := range []struct{ peer, line, header, want string }{
		{"10.1.2.3", "GET h /", "", "any request from 10.0.0.0/8"},
		{"[::ffff:10.1.2.3]:80", "GET h /", "", "any request from 10.0.0.0/8"},
		{"10.0.0.1", "GET h /", "X-Forwarded-For: 10.1.2.3", "any request from 10.0.0.0/8"},
		{"2001:db8::1", "GET h /", "", "any request from 2001:db8::1"},
		{"2001:db8::2", "GET h /", "", ""},
		// A proxy in an exempt range does not exempt its visitors.
		{"10.0.0.1", "GET h /", "X-Forwarded-For: 10.1.2.3, 192.0.2.1", ""},
		{"10.0.0.1", "GET h /", "X-Forwarded-For: unknown", ""},
		{"10.0.0.1", "GET h /", "X-Real-IP: 192.0.2.1", ""},
		{"10.0.0.2", "GET h /", "X-Forwarded-For: 192.0.2.1", ""},
		{"127.0.0.6", "GET h /", "", ""},

		{"192.0.2.1", "HEAD h /healthz?full=1", "", "GET /healthz"},
		{"192.0.2.1", "GET h //%68ealthz", "", "GET /healthz"},
		{"192.0.2.1", "GET h /robots.txt", "", "/robots.txt"},
		{"192.0.2.1", "GET h /static/a/../app.js", "", "/static/"},
		{"192.0.2.1", "GET h /static/admin", "", "/static/"},
		{"192.0.2.1", "POST h /healthz", "", ""},
		{"192.0.2.1", "GET h /healthz/", "", ""},
		{"192.0.2.1", "GET h /HEALTHZ", "", ""},
		{"192.0.2.1", "GET h /healthz.json", "", ""},
		{"192.0.2.1", "GET h /login/../healthz", "", ""},
		{"192.0.2.1", "GET h /static/..;/login", "", ""},

		{"198.51.100.7", "POST h /hooks/x", "", "/hooks/{a} from 198.51.100.0/24"},
		{"203.0.113.7", "POST h /hooks/x", "", "/hooks/{b} from 203.0.113.0/24"},
		{"198.51.100.7", "POST h /", "", ""},
		{"192.0.2.1", "POST h /hooks/x", "", ""},
	} {
		if m := match(routes, request(c.peer, c.line, c.header)); m.Exempt != c.want || (len(m.Checks) == 0) != (c.want != "") {
			t.Errorf("%+v: got %+v", c, m)
		}
	}
}

// The servers are modelled apart from the package's own readings: each does some
// of these steps, in any order.
func TestNoSpellingOfAPathIsExempt(t *testing.T) {
	routes := table(t, exempting)
	parameter := regexp.MustCompile(`;[^/]*`) // servlet containers drop it, up to the segment's end
	steps := []func(string) string{
		func(p string) string { p, _, _ = strings.Cut(p, "#"); return p },
		strings.NewReplacer(`\`, "/").Replace,
		strings.NewReplacer("%2f", "/", "%2e", ".", "%5c", `\`).Replace,
		func(p string) string { return parameter.ReplaceAllString(p, "") },
		path.Clean,
		strings.ToLower,
	}
	pieces := []string{"/", "/", "/static/", "static", "healthz", "login", "..", "/../", ".", "%2e", "%2f", "%5c", `\`, ";x", "#", ".json"}
	exempt := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			raw := rapid.SampledFrom([]string{"/", "/static/", "/healthz"}).Draw(t, "") + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, ""), "")
			if match(routes, request("192.0.2.1", "GET h "+raw)).Exempt == "" {
				continue
			}
			exempt++
			served := raw
			for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(steps)-1), 0, -1, rapid.ID).Draw(t, "steps") {
				served = steps[i](served)
			}
			if served = "/" + strings.TrimLeft(served, "/"); served != "/healthz" && !strings.HasPrefix(served+"/", "/static/") {
				t.Fatalf("%q is exempt, and a server takes it for %q", raw, served)
			}
		}
	})
	if exempt < 100 {
		t.Errorf("only %d paths were exempt", exempt)
	}
}

// spelling draws one of the forms of an address.
func spelling(t *rapid.T, addr netip.Addr) string {
	wide := netip.AddrFrom16(addr.As16())
	forms := []string{addr.String(), netip.AddrPortFrom(addr, 4711).String(), "[" + wide.String() + "]:80", strings.ToUpper(wide.StringExpanded()), wide.String() + "%eth0"}
	return rapid.SampledFrom(forms).Draw(t, "form")
}

func TestNothingThatAVisitorSendsChangesItsAddress(t *testing.T) {
	headers := []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Cf-Connecting-Ip"}
	tables := map[string]*route.Table{}
	for _, name := range headers {
		tables[name] = table(t, exempting+"client_ip: {header: "+name+"}")
	}
	pieces := []string{"10.1.2.3", "10.0.0.1", "::ffff:10.1.2.3", "127.0.0.1", "for=", ",", ";", `"`, `\`, " ", "[", "]", "unknown"}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(headers).Draw(t, "client header")
		visitor := netip.MustParseAddr(rapid.SampledFrom([]string{"192.0.2.1", "11.0.0.0", "2001:db8:1::1", "::a01:203"}).Draw(t, "visitor"))
		forged := http.Header{}
		for _, name := range headers {
			forged.Add(name, strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, name), ""))
		}
		direct := request(spelling(t, visitor), "GET h /")
		direct.Header = forged

		// A proxy adds its word to the visitor's.
		proxied, entry := request(spelling(t, netip.MustParseAddr("10.0.0.1")), "GET h /"), spelling(t, visitor)
		if name == "Forwarded" {
			entry = fmt.Sprintf("for=%q;host=%q", entry, forged.Get("X-Real-Ip")+".")
		}
		proxied.Header = forged.Clone()
		proxied.Header[name][0] += ", " + entry

		for _, req := range []*route.Request{direct, proxied} {
			if got, want := keys(match(tables[name], req)), tables[name].IPKey(visitor); !slices.Equal(got, []string{want}) {
				t.Fatalf("%+v: got %q, want %s", req, got, want)
			}
		}
	})
}
