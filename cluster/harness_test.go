package cluster

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/simnet"
)

// probeTail is the longest that a probe in flight outlives Close.
const probeTail = 2 * time.Second

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// A node is a Cluster with its log at level info, and its host if it is simulated.
type node struct {
	*Cluster
	host    *simnet.Host
	traffic *atomic.Int64 // as a meter counts it

	mu  sync.Mutex
	log strings.Builder
}

func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(p)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func start(t *testing.T, cfg Config) *node {
	t.Helper()
	n := new(node)
	cfg.Self.ID, cfg.Self.Name = rand.Uint64()|1, cmp.Or(cfg.Self.Name, "node")
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.NewTextHandler(n, nil)))
	var err error
	if n.Cluster, err = Start(cfg); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	return n
}

func keys(t *testing.T, text string) *secret.Keys {
	t.Helper()
	k, err := secret.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

// together reports whether each node lists all of the others, and no one else.
func together(nodes ...*node) bool {
	for _, n := range nodes {
		members := n.Members()
		if len(members) != len(nodes)-1 {
			return false
		}
		for _, other := range nodes {
			if other != n && !slices.Contains(members, other.Self()) {
				return false
			}
		}
	}
	return true
}

// lists reports whether n lists the holders, and no one else.
func lists(n *node, holders ...*node) bool {
	members := n.Members()
	return len(members) == len(holders) &&
		!slices.ContainsFunc(holders, func(h *node) bool { return !slices.Contains(members, h.Self()) })
}

func within(t *testing.T, limit time.Duration, what string, done func() bool) {
	t.Helper()
	began := time.Now()
	for !done() {
		if time.Since(began) >= limit {
			t.Fatalf("%s: not within %v", what, limit)
		}
		time.Sleep(min(limit/50, 20*time.Millisecond))
	}
	t.Logf("%s: %v", what, time.Since(began))
}

// A world is a simulated network, where times are exact and can be asserted.
type world struct {
	*testing.T
	*simnet.Network
}

func simulate(t *testing.T, test func(world)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(probeTail) })
		w := world{t, simnet.New(1)}
		w.SetDelay(100*time.Microsecond, time.Millisecond)
		test(w)
	})
}

func ip(i int) string { return fmt.Sprintf("10.0.%d.%d", i/256, i%256) }

func (w world) start(i int, cfg Config) *node {
	w.Helper()
	host := w.Host(ip(i))
	sockets, err := host.Transport(":7072")
	if err != nil {
		w.Fatal(err)
	}
	traffic := new(atomic.Int64)
	cfg.Transport = meter{sockets, traffic}
	cfg.Self.Name, cfg.PeerPort = cmp.Or(cfg.Self.Name, fmt.Sprint("n", i)), 7073
	n := start(w.T, cfg)
	n.host, n.traffic = host, traffic
	return n
}

// form starts nodes 0 to count-1 at once, with node 0 as the seed.
func (w world) form(count int) []*node {
	w.Helper()
	nodes := make([]*node, count)
	for i := range nodes {
		nodes[i] = w.start(i, Config{Join: []string{ip(0)}})
	}
	w.meet(5*time.Second, nodes...)
	return nodes
}

func (w world) meet(limit time.Duration, nodes ...*node) {
	w.Helper()
	within(w.T, limit, fmt.Sprint(len(nodes), " nodes list just each other"), func() bool { return together(nodes...) })
}

// split cuts nodes below at from those from at to count-1.
func (w world) split(at, count int) {
	for a := range at {
		for b := at; b < count; b++ {
			w.Cut(ip(a), ip(b))
			w.Cut(ip(b), ip(a))
		}
	}
}

func (n *node) crash() {
	n.host.Crash()
	n.Close()
}
