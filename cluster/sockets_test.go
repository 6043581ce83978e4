package cluster

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/weir/weir/internal/rpc/secret"
)

const (
	anyPort = "127.0.0.1:0"
	soon    = 30 * time.Second // on a loaded machine
)

// A zone is a DNS server on loopback that gives every name the same IPs.
type zone struct {
	*net.Resolver
	ips   atomic.Pointer[[]string]
	asked atomic.Int64
}

func newZone(t *testing.T, ips ...string) *zone {
	conn, err := net.ListenPacket("udp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	z := &zone{Resolver: &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", conn.LocalAddr().String())
	}}}
	z.ips.Store(&ips)
	started := make(chan struct{})
	server := &dns.Server{PacketConn: conn, Handler: z, NotifyStartedFunc: func() { close(started) }}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return z
}

func (z *zone) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply, q := new(dns.Msg).SetReply(query), query.Question[0]
	reply.Authoritative = true
	for _, ip := range *z.ips.Load() {
		if rr, _ := dns.NewRR(q.Name + " A " + ip); q.Qtype == dns.TypeA {
			reply.Answer = append(reply.Answer, rr)
		}
	}
	_ = w.WriteMsg(reply)
	z.asked.Add(1)
}

func port(n *node) string { return n.Self().Gossip[strings.LastIndexByte(n.Self().Gossip, ':'):] }

func TestJoinByNameOverSockets(t *testing.T) {
	// A secret of its own keeps out other tests' nodes, which may retry a port that is now ours.
	z, k := newZone(t), keys(t, secret.Generate())
	seed := start(t, Config{Bind: anyPort, Keys: k})
	joiner := start(t, Config{Bind: anyPort, Keys: k, Join: []string{"weir.test." + port(seed)}, Resolver: z.Resolver})
	within(t, soon, "the name is looked up again", func() bool { return z.asked.Load() > 4 })
	z.ips.Store(&[]string{"127.0.0.2", "127.0.0.1", "127.0.0.3"})
	within(t, soon, "they meet", func() bool { return together(seed, joiner) })
	if seed.Seeded() || !joiner.Seeded() {
		t.Errorf("Seeded is %v for the seed and %v for the joiner", seed.Seeded(), joiner.Seeded())
	}
	joiner.Leave(soon)
	within(t, soon, "the leave is heard", func() bool { return together(seed) })
}

func TestSeedsThatNameOnlyThisNode(t *testing.T) {
	// The advertised port stands in for a bound one that is known beforehand.
	cfg := Config{Bind: anyPort, Advertise: "127.0.0.1:1", Join: []string{"127.0.0.1:1", " "}}
	if start(t, cfg).Seeded() {
		t.Error("seeded by its own address")
	}
	var changed atomic.Bool
	cfg.Join, cfg.Resolver, cfg.Changed = []string{"weir.test.:1"}, newZone(t, "127.0.0.1").Resolver, func() { changed.Store(true) }
	n := start(t, cfg)
	within(t, soon, "Changed is called", changed.Load)
	if n.Seeded() {
		t.Error("seeded by its own name")
	}
}

func TestIsSelf(t *testing.T) {
	for _, c := range []struct {
		bound, addr string
		want        bool
	}{
		{"127.0.0.1:7072", "127.0.0.1:7072", true},
		{"127.0.0.1:7072", "[::1]:7072", true},
		{"127.0.0.1:7072", "127.0.0.1:7082", false},
		{"127.0.0.1:7072", "127.0.0.2:7072", false},
		{"0.0.0.0:7072", "127.0.1.1:7072", true},
		{"0.0.0.0:7072", "10.0.0.1:7072", true},
		{"0.0.0.0:7072", "10.0.0.2:7072", false},
	} {
		tr := transport{bound: netip.MustParseAddrPort(c.bound), local: map[netip.Addr]bool{netip.MustParseAddr("10.0.0.1"): true}}
		if got := tr.isSelf(netip.MustParseAddrPort(c.addr)); got != c.want {
			t.Errorf("bound to %s, isSelf(%s) = %v", c.bound, c.addr, got)
		}
	}
}

func TestBindResolvesNames(t *testing.T) {
	z := newZone(t, "127.0.0.1")
	for bind, want := range map[string]string{
		"localhost": "127.0.0.1:7072", "weir.test.:9": "127.0.0.1:9", "::1": "[::1]:7072", ":9": "0.0.0.0:9", "[::]:9": "0.0.0.0:9",
	} {
		if got, err := resolveBind(bind, z.Resolver); err != nil || got.String() != want {
			t.Errorf("%q is bound as %v (%v), want %s", bind, got, err, want)
		}
	}
}

func TestAdvertise(t *testing.T) {
	z := newZone(t, "127.0.0.9")
	for advertise, want := range map[string]string{"": "127.0.0.1", "127.0.0.8": "127.0.0.8", "weir.test.": "127.0.0.9", "weir.test.:99": "127.0.0.9"} {
		n := start(t, Config{Bind: "localhost:0", Advertise: advertise, PeerPort: 5, Self: Member{API: ":6"}, Resolver: z.Resolver})
		bound := n.joiner.transport.bound
		gossip := address{want, bound.Port()}
		if strings.HasSuffix(advertise, ":99") {
			gossip.port = 99
		}
		self := n.Self()
		if !bound.Addr().IsLoopback() || bound.Port() == 0 || self.Peer != want+":5" || self.API != want+":6" ||
			self.Gossip != gossip.String() || n.list.LocalNode().Address() != self.Gossip {
			t.Errorf("Advertise %q: bound to %s as %+v", advertise, bound, self)
		}
	}
}

func TestBadConfig(t *testing.T) {
	taken, empty, everywhere := start(t, Config{Bind: anyPort}), newZone(t), newZone(t, "0.0.0.0")
	for want, spoil := range map[string]func(*Config){
		"stop what is using the port":  func(c *Config) { c.Bind = taken.Self().Gossip },
		"correct the name":             func(c *Config) { c.Bind = "locahlost.test.:0" },
		"cannot reach 0.0.0.0":         func(c *Config) { c.Bind, c.Resolver = "weir.test.:0", everywhere.Resolver },
		"give a host and port":         func(c *Config) { c.Bind = "" },
		"port must be a number":        func(c *Config) { c.Bind = "127.0.0.1:70720" },
		`advertise address "0.0.0.0"`:  func(c *Config) { c.Advertise = "0.0.0.0" },
		`advertise address "no.test."`: func(c *Config) { c.Advertise = "no.test." },
		"no scheme or path":            func(c *Config) { c.Join = []string{"http://weir.test"} },
		`join address ":7072"`:         func(c *Config) { c.Join = []string{":7072"} },
		"boot id":                      func(c *Config) { c.Self.ID = 0 },
		"name has 256 bytes":           func(c *Config) { c.Self.Name = strings.Repeat("n", 256) },
		"names are too long":           func(c *Config) { c.Cluster = strings.Repeat("c", 400) },
		"peer port":                    func(c *Config) { c.PeerPort = 65536 },
		"API address":                  func(c *Config) { c.Self.API = "nonsense" },
	} {
		cfg := Config{Self: Member{ID: 1, Name: "a"}, Bind: anyPort, Resolver: empty.Resolver}
		spoil(&cfg)
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCloseEndsConnectionsInBothDirections(t *testing.T) {
	silent, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	n := start(t, Config{Bind: anyPort, Join: []string{silent.Addr().String()}})
	inbound, err := net.Dial("tcp", n.Self().Gossip)
	if err != nil {
		t.Fatal(err)
	}
	defer inbound.Close()
	outbound, err := silent.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer outbound.Close()
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	for _, conn := range []net.Conn{inbound, outbound} {
		_ = conn.SetDeadline(time.Now().Add(soon))
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Errorf("%s is still open", conn.RemoteAddr())
		}
	}
}
