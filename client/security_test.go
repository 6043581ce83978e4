package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/testkit"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	m := (&cluster{tokens: access.Config{APIToken: "api", AdminToken: "admin"}}).start(t, 1).members[0]
	c := connect(t, Config{Addrs: []string{m.addr}, Timeout: patient})
	expect := func(check, reset error) {
		t.Helper()
		if res, err := c.Check(t.Context(), five(1)); !errors.Is(err, check) || res.Degraded {
			t.Errorf("check: %+v, %v, want %v", res, err, check)
		}
		if _, err := c.Reset(t.Context(), five(1)); !errors.Is(err, reset) {
			t.Errorf("reset: %v, want %v", err, reset)
		}
	}
	expect(ErrUnauthenticated, ErrUnauthenticated)
	for _, step := range []struct {
		token        string
		check, reset error
	}{
		{"wrong", ErrUnauthenticated, ErrUnauthenticated},
		{"admin", nil, nil},
		{"api\n", nil, ErrForbidden},
	} {
		if err := c.SetToken(step.token); err != nil {
			t.Fatal(err)
		}
		expect(step.check, step.reset)
	}
	if err := m.guard.SetAPIToken("next"); err != nil {
		t.Fatal(err)
	}
	expect(ErrUnauthenticated, ErrUnauthenticated)
}

func TestATokenInClearGoesOnlyToAddrs(t *testing.T) {
	t.Parallel()
	var advertised []*relay
	cl := (&cluster{tokens: access.Config{APIToken: "api"}, front: func(addr string) string {
		advertised = append(advertised, startRelay(t, addr))
		return advertised[len(advertised)-1].addr
	}}).start(t, 3)
	c := connect(t, Config{Addrs: []string{cl.members[0].addr, cl.members[1].addr}, Token: "api", Timeout: patient})
	eventually(t, "the two configured nodes get their own partitions", func() bool {
		names := map[string]bool{}
		for _, l := range c.nodes.table.Load().holders {
			if l != nil {
				names[l.name] = true
			}
		}
		return names["n0"] && names["n1"]
	})
	for i := range 200 {
		if res := must(c.Check(t.Context(), Request{Policy: "five", Key: strconv.Itoa(i)})); res.Degraded {
			t.Fatalf("got %+v", res)
		}
	}
	for _, r := range advertised {
		if r.accepted.Load() != 0 {
			t.Error("the client connected to an address that it was not given")
		}
	}
}

func TestARemoteClustersLoopbackAddressesAreNotDialled(t *testing.T) {
	s := must(Config{Addrs: []string{"192.0.2.1:7071"}}.settle()) // nothing here dials
	d := discovery{nodes: &nodes{settings: s, routing: &weirv1.RoutingResponse{Nodes: []*weirv1.Node{
		{Name: "a", Address: "127.0.0.1:7071"}, {Name: "b", Address: "192.0.2.2:7071"}, {Name: "c", Address: "unix:///socket"}, {},
	}}}}
	if targets := d.targets(); len(targets) != 1 || targets["192.0.2.2:7071"].name != "b" {
		t.Errorf("got %v", targets)
	}
}

// certificate returns a server's and a client's settings for a certificate that
// has one name and no address.
func certificate(t *testing.T, name string) (server *tls.Config, roots *x509.CertPool) {
	cert, key := testkit.Certificate(t, name)
	roots = x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	return &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(cert), []byte(key)))}}, roots
}

func TestTLS(t *testing.T) {
	t.Parallel()
	serverTLS, roots := certificate(t, "weir.test")
	cl := (&cluster{tls: serverTLS, tokens: access.Config{APIToken: "api"}}).start(t, 2)
	config := Config{Addrs: []string{cl.members[0].addr}, Token: "api", Timeout: patient, TLS: &tls.Config{RootCAs: roots, ServerName: "weir.test"}}
	c := connect(t, config)
	awaitDirect(t, c, cl) // the second node too, under the configured name
	if res := must(c.Check(t.Context(), five(1))); res.Degraded || res.Remaining != 4 || plainLinks(c) != 2 {
		t.Errorf("got %+v, with %d plain links", res, plainLinks(c))
	}

	config.Timeout = 20 * time.Millisecond
	for _, config.TLS = range []*tls.Config{{RootCAs: roots, ServerName: "other.test"}, {RootCAs: roots}, {RootCAs: x509.NewCertPool(), ServerName: "weir.test"}} {
		c := connect(t, config)
		eventually(t, "the certificate is refused", func() bool {
			err := c.Ready(t.Context())
			if err == nil {
				t.Fatalf("connected under %q", config.TLS.ServerName)
			}
			return strings.Contains(err.Error(), "certificate")
		})
	}
}
