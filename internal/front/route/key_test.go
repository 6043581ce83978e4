package route_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/route"
)

func TestClientAddress(t *testing.T) {
	routes := table(t, "every_request: [{policy: p, key: ip}]\ntrusted_proxies: [10.0.0.0/8, 'fe80::1']")
	for _, c := range []struct{ peer, forwarded, want string }{
		{"2001:db8::1", "", "2001:db8::/64"},
		{"[2001:db8::2]:80", "", "2001:db8::/64"},
		{"192.0.2.4:80", "", "192.0.2.4"},
		{"::ffff:192.0.2.4", "", "192.0.2.4"},
		{"::ffff:192.0.2.8", "", "192.0.2.8"},
		{"nonsense", "192.0.2.6", "0.0.0.0"},
		{"198.51.100.1", "192.0.2.6", "198.51.100.1"},
		{"127.0.0.1", "192.0.2.6", "127.0.0.1"},
		{"10.0.0.1", "192.0.2.6, 203.0.113.9", "203.0.113.9"},
		{"10.0.0.1", "192.0.2.6|203.0.113.9|10.0.0.2", "203.0.113.9"},
		{"::ffff:10.0.0.1", "192.0.2.6,203.0.113.9:4711 ,, ::ffff:10.0.0.2,", "203.0.113.9"},
		{"fe80::1%eth0", "[2001:db8::7%any]:80", "2001:db8::/64"},
		{"10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"10.0.0.1", "192.0.2.6, unknown, 10.0.0.2", "10.0.0.2"},
		{"10.0.0.1", "", "10.0.0.1"},
	} {
		req := request(c.peer, "GET h /")
		req.Header["X-Forwarded-For"] = strings.Split(c.forwarded, "|")
		if got := keys(match(routes, req)); got[0] != c.want {
			t.Errorf("%q from %s: got %s, want %s", c.forwarded, c.peer, got[0], c.want)
		}
	}
}

func TestOtherClientHeaders(t *testing.T) {
	for _, c := range []struct{ header, want string }{
		{"CF-Connecting-IP: 2001:db8:0:1ff::1", "2001:db8:0:100::/56"},
		{"X-Real-IP: 64:ff9b::192.0.2.1", "192.0.2.1"},
		{"CloudFront-Viewer-Address: 2001:db8::1:2:3:4:5:443", "2001:db8::/56"},
		{"CloudFront-Viewer-Address: 192.0.2.1:46532", "192.0.2.1"},
		{`Forwarded: for=192.0.2.6, proto=https; For="[2001:db8::1]:80", for=127.0.0.2`, "2001:db8::/56"},
		{`Forwarded: for=192.0.2.1;host="a,for=192.0.2.6;for=192.0.2.7"`, "192.0.2.1"},
		{`Forwarded: for=192.0.2.1;host=a;for=192.0.2.6`, "127.0.0.1"},
		{`Forwarded: for=192.0.2.6, for=_hidden`, "127.0.0.1"},
	} {
		name, _, _ := strings.Cut(c.header, ":")
		routes := table(t, "every_request: [{policy: p, key: ip}]\nclient_ip: {ipv6_prefix: 56, header: "+name+"}")
		req := request("127.0.0.1", "GET h /", c.header, "X-Forwarded-For: 192.0.2.9")
		if got := keys(match(routes, req)); got[0] != c.want || routes.WrongHeader(req) != "" {
			t.Errorf("%s: got %s, want %s", c.header, got[0], c.want)
		}
		if clear(req.Header); routes.WrongHeader(req) != "" || routes.WrongHeader(request("127.0.0.1", "GET h /", "X-Forwarded-For: 192.0.2.9")) != "X-Forwarded-For" {
			t.Errorf("%s: the wrong header went unnoticed, or none was taken for it", name)
		}
	}
}

func TestIstiosSidecarIsTrustedOnlyByName(t *testing.T) {
	for file, want := range map[string]bool{"": false, "trusted_proxies: 127.0.0.0/8": false, "trusted_proxies: 127.0.0.6": true} {
		if got := table(t, file).Trusts(route.ParseAddr("127.0.0.6")); got != want {
			t.Errorf("%q: got %t", file, got)
		}
	}
}

func TestWhoIsTrusted(t *testing.T) {
	forged := request("::1", "GET h /", "X-Forwarded-For: 192.0.2.6")
	if table(t, "").Ignores(forged) {
		t.Error("loopback is not trusted by default")
	}
	if none := table(t, "trusted_proxies: []"); !none.Ignores(forged) || none.Ignores(request("::1", "GET h /")) {
		t.Error("with no trusted proxy, the header and only the header must be ignored")
	}
}

func TestKeys(t *testing.T) {
	const ip = "192.0.2.1"
	for _, c := range []struct {
		key, query    string
		headers, want []string
	}{
		{"header:K", "", []string{"k: secret"}, []string{"sha256:2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b"}},
		{"header:K", "", nil, []string{ip}},
		{"header:K", "", []string{"K:  "}, []string{ip}},
		{"header:K", "", []string{"K: a", "K: b"}, []string{route.Digest("a"), route.Digest("b")}},
		{"header:Authorization", "", []string{"Authorization: bEARER   abc"}, []string{route.Digest("Bearer abc")}},
		{"id-header:K", "", []string{"K: auth0|Acme, Inc"}, []string{"auth0|Acme, Inc"}},
		{"id-header:K", "", []string{"K: 192.0.2.9"}, []string{`"192.0.2.9"`}},
		{"id-header:K", "", []string{"K: a\x1b\xff"}, []string{`"a\x1b\xff"`}},
		{"id-header:K", "", []string{"K: [::ffff:10.0.0.1]:80"}, []string{`"[::ffff:10.0.0.1]:80"`}},
		{"id-header:K", "", []string{"K: 10.0.0.1:80"}, []string{`"10.0.0.1:80"`}},
		{"cookie:s", "", []string{`Cookie: ss=1; s="%61b"`, "Cookie: x=é;s = ab"}, []string{route.Digest("ab")}},
		{"cookie:s", "", []string{"Cookie: s=a; s=b"}, []string{route.Digest("a"), route.Digest("b")}},
		{"cookie:s", "", []string{"Cookie: S=a; s="}, []string{ip}},
		{"id-header:Host", "", nil, []string{"h"}},
		{"query:q", "?%71=a+%62%&r=1", nil, []string{"a b%"}},
		{"query:q", "?q=a&q=a", nil, []string{"a"}},
		{"query:q", "?q=&q=b", nil, []string{ip, "b"}},
		{"query:q", "?qq=a", nil, []string{ip}},
		{"[const:login, query:q, id-header:K]", "?q=a,b", nil, []string{`[login,"a,b",192.0.2.1]`}},
	} {
		routes := table(t, "every_request: [{policy: p, key: "+c.key+"}]")
		if got := keys(match(routes, request(ip, "GET h /"+c.query, c.headers...))); !slices.Equal(got, c.want) {
			t.Errorf("%s of %q %q: got %q, want %q", c.key, c.query, c.headers, got, c.want)
		}
	}
}

// Keys of several shapes share a policy, and each is fed the others' keys and
// pieces of them. No two sets of parts may come to one key.
func TestKeysNeverCollide(t *testing.T) {
	routes := table(t, `every_request:
  - {policy: p, key: id-header:A}
  - {policy: p, key: [id-header:A, id-header:B]}
  - {policy: p, key: header:A}`)
	pieces := []string{"a", ",", `"`, "[", "]", `\`, "192.0.2.1", "2001:db8::/64", strings.Repeat("x", 600)}
	rapid.Check(t, func(t *rapid.T) {
		texts, partsOf := slices.Clone(pieces), map[string]string{}
		for range 30 {
			peer := rapid.SampledFrom([]string{"192.0.2.1", "2001:db8::1"}).Draw(t, "peer")
			text := rapid.SliceOfN(rapid.SampledFrom(texts), 0, 2)
			a, b := strings.Join(text.Draw(t, "a"), ""), strings.Join(text.Draw(t, "b"), "")
			part := func(kind, value string) string {
				if value == "" {
					return "ip " + peer
				}
				return kind + value
			}
			parts := []string{part("text ", a), part("text ", a) + "\n" + part("text ", b), part("secret ", a)}
			for i, key := range keys(match(routes, request(peer, "GET h /", "A: "+a, "B: "+b))) {
				if other, ok := partsOf[key]; ok && other != parts[i] || len(key) > api.MaxKeyBytes {
					t.Fatalf("%q and %q have the key %q", other, parts[i], key)
				}
				partsOf[key], texts = parts[i], append(texts, key)
			}
		}
	})
}

func FuzzClientHeaders(f *testing.F) {
	routes := table(f, "client_ip: {header: Forwarded}\nevery_request: [{policy: p, key: [ip, cookie:s]}]")
	f.Add(`for="[::1]:80";host="a\"b", for=192.0.2.1`)
	f.Fuzz(func(t *testing.T, text string) {
		req := request("127.0.0.1", "GET h /", "Forwarded: "+text+", for=192.0.2.1", "Cookie: "+text)
		if key := keys(match(routes, req))[0]; !strings.HasPrefix(key, "[192.0.2.1,") {
			t.Errorf("got %s", key)
		}
		if client := routes.Client(request("127.0.0.1", "GET h /", "Forwarded: "+text)); !client.IsValid() {
			t.Error("no client")
		}
	})
}
