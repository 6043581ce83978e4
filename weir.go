// Package weir embeds a rate limiter in a Go program: alone, or as a peer in a
// cluster of other programs and Weir servers.
//
// The nodes of a cluster give each key one holder, so a limit is exact across
// all of them, and they keep its usage when nodes join, leave or crash. To call
// a cluster without joining it, use package client.
package weir

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/wait"
	"github.com/weir/weir/policy"
)

// Config describes a node. The zero value is a limiter that runs alone, with no
// socket and no disk, under the default policy.
type Config struct {
	// Policies are the limits that requests name. Nil means one policy,
	// "default": a token bucket of 60 a minute.
	Policies *policy.Set
	// Memory is the budget in bytes for all usage, backups included. Zero
	// means 64 MiB.
	Memory int64
	// DataDir is where snapshots are kept, in a folder for each node name, so
	// that usage outlives a restart of the whole cluster. Empty means nowhere.
	DataDir string
	// Logger receives the node's log. Nil means that there is none.
	Logger *slog.Logger
	// Registerer receives the node's metrics, until Shutdown. Nil means that
	// they are not exported. Nodes that share one need labels of their own, from
	// prometheus.WrapRegistererWith.
	Registerer prometheus.Registerer

	// Gossip is the address, such as "10.0.0.5:7072", on which the node finds
	// the others. Empty means that it runs alone.
	Gossip string
	// Peer is the address on which it takes their calls. Empty means the gossip
	// address with the next port.
	Peer string
	// Advertise is the host, or host and gossip port, at which the others reach
	// it. Empty means the bound address.
	Advertise string
	// Join lists the gossip addresses or DNS names of some other nodes. They are
	// retried for ever.
	Join []string
	// Name is unique among the live nodes, and should outlast a restart. Empty
	// means the host name and the gossip port.
	Name string
	// Secret encrypts and authenticates the cluster's traffic, and is required
	// beyond loopback. `weir keygen` makes one.
	Secret string
	// Recovery is how long a partition that lost both its copies stays
	// degraded, if its usage does not come back. Zero means a minute.
	Recovery time.Duration
}

// Node is an embedded limiter. It is safe for concurrent use.
type Node struct {
	node    *node.Node
	waiters wait.Queue
}

var _ Limiter = (*Node)(nil)

// Start starts a node, and waits until it is ready: at once if it runs alone,
// else when it has met its cluster. If it has met no one after 5 s, it serves
// alone with degraded answers and goes on looking. The context bounds only the
// start.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	n, err := node.Start(node.Config{
		Policies: cfg.Policies, Memory: cfg.Memory, DataDir: cfg.DataDir, Logger: cfg.Logger, Registerer: cfg.Registerer,
		Gossip: cfg.Gossip, Peer: cfg.Peer, Advertise: cfg.Advertise, Join: cfg.Join,
		Name: cfg.Name, Secret: cfg.Secret, Recovery: cfg.Recovery,
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-n.Ready():
		return &Node{node: n}, nil
	case err = <-n.Refused():
	case <-ctx.Done():
		err = ctx.Err()
	}
	// It may have been given partitions already, so it leaves in good order.
	_ = n.Shutdown(context.WithoutCancel(ctx)) // the first error is the cause
	return nil, err
}

// Check decides, and charges the cost if it is allowed. Being over the limit is
// a result, not an error.
func (n *Node) Check(ctx context.Context, req Request) (Result, error) {
	return n.do(ctx, algo.Check, &req)
}

// Peek says what Check would decide, and charges nothing.
func (n *Node) Peek(ctx context.Context, req Request) (Result, error) {
	return n.do(ctx, algo.Peek, &req)
}

// Charge records usage that has already happened, even past the limit.
func (n *Node) Charge(ctx context.Context, req Request) (Result, error) {
	return n.do(ctx, algo.Charge, &req)
}

// Refund gives a cost back: the newest usage, or that of the check made at req.At.
func (n *Node) Refund(ctx context.Context, req Request) (Result, error) {
	return n.do(ctx, algo.Refund, &req)
}

// Reset forgets the key's usage, or only that of the limit called req.Name.
func (n *Node) Reset(ctx context.Context, req Request) (Result, error) {
	return n.do(ctx, algo.Reset, &req)
}

func (n *Node) do(ctx context.Context, op algo.Op, req *Request) (Result, error) {
	request.Trim(op, req)
	return n.node.Do(ctx, op, req)
}

// Batch makes up to 1,000 checks, and answers in order. If atomic is set and
// one is denied, none is charged.
func (n *Node) Batch(ctx context.Context, reqs []Request, atomic bool) ([]Result, error) {
	return n.node.Batch(ctx, request.TrimBatch(reqs), atomic)
}

// Wait queues until the request is allowed and charged. It fails at once if the
// cost can never pass, or if ctx would end first.
func (n *Node) Wait(ctx context.Context, req Request) error {
	return n.waiters.Wait(ctx, n, req)
}

// Override denies or allows a key outright until a time, on every node.
func (n *Node) Override(ctx context.Context, o Override) error { return n.node.Override(ctx, o) }

// Policies returns the policies in force.
func (n *Node) Policies() *policy.Set { return n.node.Policies() }

// SetPolicies replaces this node's policies at once, keeping all usage.
func (n *Node) SetPolicies(set *policy.Set) { n.node.SetPolicies(set) }

// SetSecret replaces the cluster's secrets. The first of a comma-separated list
// is used and all are accepted, so a secret can rotate with no downtime.
func (n *Node) SetSecret(secrets string) error { return n.node.SetSecret(secrets) }

// Status returns the node's state.
func (n *Node) Status() Status { return n.node.Status() }

// GossipAddr returns the address for other nodes to join.
func (n *Node) GossipAddr() string { return n.node.Self().Gossip }

// Shutdown hands the node's usage to the others, for at most 5 s or until ctx
// ends, then leaves the cluster, writes the last snapshot and frees everything.
func (n *Node) Shutdown(ctx context.Context) error {
	n.waiters.Close()
	return n.node.Shutdown(ctx)
}

// The types that a node shares with a client. Package api documents them.
type (
	// Limiter is what a node and a client have in common.
	Limiter = api.Limiter
	// Request names a key under a policy, and what to do to it.
	Request = api.Request
	// Result is the answer to a request.
	Result = api.Result
	// Override denies or allows one key of a policy outright, for a time.
	Override = api.Override
	// Status is a node's state at one moment.
	Status = node.Status
)
