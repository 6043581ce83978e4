package recipes

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
)

const token = "a-token-for-the-recipes"

// cluster is three servers, and a client of theirs.
type cluster struct {
	*client.Client
	servers []*server.Server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T) *cluster {
	c, key := new(cluster), secret.Generate()
	var nodes []*node.Node
	var seeds, addrs []string
	for i := range 3 {
		s, err := server.Start(server.Config{
			Node: node.Config{Name: fmt.Sprint("n", i), Gossip: "127.0.0.1:0", Join: seeds, Secret: key},
			HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", PolicyFile: "policies.yaml", APIToken: server.Credential{Value: token},
		})
		must(t, err)
		t.Cleanup(func() { must(t, s.Shutdown()) })
		c.servers, nodes = append(c.servers, s), append(nodes, s.Node())
		seeds, addrs = append(seeds, s.Node().Self().Gossip), append(addrs, s.GRPCAddr())
	}
	nodetest.Settle(t, nodes...)
	var err error
	// The counts are exact only if no node is taken for hung on a slow machine.
	c.Client, err = client.New(client.Config{Addrs: addrs, Token: token, OnFailure: client.Deny, Timeout: time.Minute})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	must(t, c.Ready(t.Context()))
	return c
}

func TestRecipes(t *testing.T) {
	c := startCluster(t)
	t.Run("login", c.testLogin)
	t.Run("model", c.testModel)
	t.Run("sync", c.testSync)

	var stopping sync.WaitGroup
	for _, s := range c.servers {
		stopping.Go(func() { _ = s.Shutdown() }) // the cleanup reports it
	}
	stopping.Wait()
	t.Run("login with no cluster", c.testLoginFailsClosed)
}

func (c *cluster) expect(t *testing.T, req client.Request, remaining int64) client.Result {
	t.Helper()
	res, err := c.Peek(t.Context(), req)
	if err != nil || res.Remaining != remaining {
		t.Fatalf("%s of %s: got %+v, %v, want %d remaining", req.Policy, req.Key, res, err, remaining)
	}
	return res
}

func (c *cluster) testSync(t *testing.T) {
	start, taken := time.Now(), 0
	saved, err := Sync(t.Context(), c.Client, "phone", make([]string, 530), func(page []string) error {
		if taken += len(page); float64(taken) > 500+50*time.Since(start).Seconds() {
			return fmt.Errorf("%d changes are ahead of the bucket", taken)
		}
		return nil
	})
	if saved != 530 || taken != 530 || err != nil {
		t.Errorf("saved %d of %d: %v", saved, taken, err)
	}

	_, err = c.Charge(t.Context(), client.Request{Policy: "sync", Key: "phone", Cost: 1e6})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	if saved, err := Sync(ctx, c.Client, "phone", make([]string, 1), nil); saved != 0 || err == nil {
		t.Errorf("hours in debt: saved %d, %v", saved, err)
	}
}
