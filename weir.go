// Package weir embeds a rate limiter in a Go program: alone, or as a peer in a
// cluster of other programs and Weir servers.
//
// The nodes of a cluster give each key one holder, so a limit is exact across
// all of them, and they keep its usage when nodes join, leave or crash. To call
// a cluster without joining it, use package client.
package weir

import (
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/wait"
	"github.com/weir/weir/policy"
)

// Config describes a node. The zero value is a limiter that runs alone, with no
// socket and no disk, under the default policy. docs/embedding.md lists the fields.
type Config = config.Node

// Node is an embedded limiter. It is safe for concurrent use.
type Node struct {
	node *node.Node
}

var _ Limiter = (*Node)(nil)

// Start starts a node, and waits until it is ready: at once if it runs alone,
// else when it has met its cluster. If it has met no one after 5 s, it serves
// alone with degraded answers and goes on looking. The context bounds only the
// start.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	n, err := node.Start(cfg)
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
func (n *Node) Check(ctx context.Context, req Request) (res Result, err error) {
	request.Trim(algo.Check, &req)
	err = n.node.DoInto(ctx, algo.Check, &req, node.Usual, &res) // do would copy the result
	return res, err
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

// Wait queues at the key's holder until the request is allowed and charged. For its
// result or its ticket, use Check with Request.Wait instead. It fails at once if the
// cost can never pass, or if ctx would end first.
func (n *Node) Wait(ctx context.Context, req Request) error {
	return wait.Wait(ctx, n, n.node.WaitsEnded(), req)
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

// Forget tells the cluster to stop waiting for a member that went without
// leaving, and will not be back.
func (n *Node) Forget(ctx context.Context, name string) error { return n.node.Forget(ctx, name) }

// GossipAddr returns the address for other nodes to join.
func (n *Node) GossipAddr() string { return n.node.Self().Gossip }

// Shutdown hands the node's usage to the others, for at most 5 s or until ctx
// ends, then leaves the cluster, saves what is left and frees everything.
func (n *Node) Shutdown(ctx context.Context) error {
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
