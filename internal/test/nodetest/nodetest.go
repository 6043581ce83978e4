// Package nodetest starts real nodes on loopback for tests.
package nodetest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/policy"
)

// Main runs a package's tests, and fails them if they leave goroutines behind.
func Main(m *testing.M) {
	// memberlist cannot cancel a probe of a silent member; it ends within 2 s.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// Policies parses a policy file. An empty one gives the default policy.
func Policies(t testing.TB, file string) *policy.Set {
	t.Helper()
	if file == "" {
		return policy.Default()
	}
	set, err := policy.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// Start starts a node that runs alone.
func Start(t testing.TB, policies string) *node.Node {
	t.Helper()
	return StartConfig(t, node.Config{Policies: Policies(t, policies)})
}

// StartConfig starts a node, and stops it when the test ends.
func StartConfig(t testing.TB, cfg node.Config) *node.Node {
	t.Helper()
	return StartIn(t, node.Environment{}, cfg)
}

// StartIn is StartConfig in an environment of the test's.
func StartIn(t testing.TB, env node.Environment, cfg node.Config) *node.Node {
	t.Helper()
	n, err := node.StartIn(env, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// An ended context spares the hand-over.
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		if err := n.Shutdown(ctx); err != nil {
			t.Error(err)
		}
	})
	return n
}

// Cluster starts size nodes and waits for them to settle. Configure, if not
// nil, may change each one's configuration.
func Cluster(t testing.TB, size int, policies string, configure func(i int, c *node.Config)) []*node.Node {
	t.Helper()
	return ClusterIn(t, size, policies, func(i int, c *node.Config, _ *node.Environment) {
		if configure != nil {
			configure(i, c)
		}
	})
}

// ClusterIn is Cluster for a test that also sets each node's environment.
func ClusterIn(t testing.TB, size int, policies string, configure func(int, *node.Config, *node.Environment)) []*node.Node {
	t.Helper()
	// A secret keeps apart the clusters of tests that reuse a port.
	set, key := Policies(t, policies), secret.Generate()
	nodes := make([]*node.Node, size)
	for i := range nodes {
		cfg := node.Config{Policies: set, Name: fmt.Sprint("n", i), Gossip: "127.0.0.1:0", Secret: key}
		if i > 0 {
			cfg.Join = []string{nodes[0].Self().Gossip}
		}
		var env node.Environment
		configure(i, &cfg, &env)
		nodes[i] = StartIn(t, env, cfg)
	}
	Settle(t, nodes...)
	return nodes
}

// Settle waits until the nodes are settled, with one another as their members.
func Settle[N interface{ Status() node.Status }](t testing.TB, nodes ...N) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	// Twice round, since the first node may have changed by the time the last is read.
	for i := 0; i < 2*len(nodes); i++ {
		if s := nodes[i%len(nodes)].Status(); !s.Ready || !s.Settled || len(s.Members) != len(nodes) {
			if time.Now().After(deadline) {
				t.Fatalf("the cluster has not settled: %+v", s)
			}
			time.Sleep(5 * time.Millisecond)
			i = -1
		}
	}
}
