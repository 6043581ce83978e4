package client

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/grpcapi"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
)

const policies = `
policies:
  five: {limits: [{algorithm: sliding_log, limit: 5, per: 1h}]}
  count: {limits: [{limit: 1, burst: 1000000000, per: 365d}]}
  paced: {limits: [{limit: 1, per: 20ms}]}
  fast: {limits: [{limit: 1000000000, per: 1s}]}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// A cluster is real nodes with their gRPC APIs, on loopback.
type cluster struct {
	tokens access.Config
	tls    *tls.Config
	// front, if set, returns the address that a node advertises for its API.
	front   func(addr string) string
	members []*member
	secret  string // keeps apart the clusters of tests that reuse a port
}

type member struct {
	*node.Node
	addr   string
	guard  *access.Guard
	server *grpcapi.Server
}

// stop shuts the member down as SIGTERM does.
func (m *member) stop() {
	_ = m.server.Shutdown(context.Background())
	_ = m.Shutdown(context.Background())
}

func (c *cluster) start(t testing.TB, size int) *cluster {
	c.tokens.Loopback, c.secret = true, secret.Generate()
	c.members = make([]*member, size)
	for i := range size {
		c.launch(t, i)
	}
	return c
}

// launch starts member i on new ports, and waits until the cluster has settled.
func (c *cluster) launch(t testing.TB, i int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m := &member{addr: listener.Addr().String(), guard: access.New(c.tokens)}
	config := node.Config{Policies: nodetest.Policies(t, policies), Name: "n" + strconv.Itoa(i), Gossip: "127.0.0.1:0", Secret: c.secret}
	env := node.Environment{API: m.addr}
	if c.front != nil {
		env.API = c.front(m.addr)
	}
	var live []*node.Node
	for j, other := range c.members {
		if other != nil && j != i {
			live, config.Join = append(live, other.Node), append(config.Join, other.Self().Gossip)
		}
	}
	m.Node = nodetest.StartIn(t, env, config)
	m.server = grpcapi.New(m.Node, m.guard, c.tls, 0, slog.New(slog.DiscardHandler))
	go func() { _ = m.server.Serve(listener) }()
	t.Cleanup(func() { _ = m.server.Shutdown(context.Background()) })
	c.members[i] = m
	nodetest.Settle(t, append(live, m.Node)...)
}

func connect(t testing.TB, config Config) *Client {
	c := must(New(config))
	t.Cleanup(func() { c.Close() })
	return c
}

// patient is a timeout under which no node of a loaded machine passes for hung.
const patient = time.Minute

// awaitDirect waits until c has a link of its own to the holder of every partition.
func awaitDirect(t testing.TB, c *Client, cl *cluster) {
	t.Helper()
	eventually(t, "the client reaches every holder", func() bool {
		table, routing, names := c.nodes.table.Load(), cl.members[0].Routing(), map[string]bool{}
		for partition, l := range table.holders {
			if l == nil || l.target.addr != routing.APIs[routing.Holders[partition]] {
				return false
			}
			names[l.name] = true
		}
		return len(names) == len(cl.members)
	})
}

// A relay is a TCP load balancer. It can also swallow what passes through it,
// as a hung node or a firewall does.
type relay struct {
	addr     string
	accepted atomic.Int64
	// dropCalls and dropReplies discard the bytes of one direction.
	dropCalls, dropReplies atomic.Bool
	dropped                atomic.Bool // some have been

	mu       sync.Mutex
	backends []string
}

func startRelay(t testing.TB, backends ...string) *relay {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	r := &relay{addr: listener.Addr().String(), backends: backends}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(conn, int(r.accepted.Add(1)))
		}
	}()
	return r
}

func (r *relay) setBackends(backends ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.backends = backends
}

func (r *relay) carry(front net.Conn, turn int) {
	defer front.Close()
	r.mu.Lock()
	backends := r.backends
	r.mu.Unlock()
	if len(backends) == 0 {
		return
	}
	back, err := net.Dial("tcp", backends[turn%len(backends)])
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(valve{back, &r.dropCalls, &r.dropped}, front)
	}()
	_, _ = io.Copy(valve{front, &r.dropReplies, &r.dropped}, back)
}

type valve struct {
	to            io.Writer
	shut, dropped *atomic.Bool
}

func (v valve) Write(p []byte) (int, error) {
	if v.shut.Load() {
		v.dropped.Store(true)
		return len(p), nil
	}
	return v.to.Write(p)
}
