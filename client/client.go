// Package client calls a Weir cluster, on its nodes' gRPC ports.
//
// A Client keeps one connection to each node that it can reach, and sends a check
// to the node that holds its key. Calls made at the same time share writes, so
// make one Client and use it from every goroutine.
package client

import (
	"context"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/wait"
	"github.com/weir/weir/internal/rpc/wire"
)

type (
	// Request names a key under a policy, and what to do to it.
	Request = api.Request
	// Result is the answer to a request.
	Result = api.Result
	// LimitResult is the standing of one limit.
	LimitResult = api.LimitResult
	// Limit defines an inline limit.
	Limit = algo.Limit
	// Reason says why a check was denied.
	Reason = api.Reason
	// Override denies or allows one key outright, for a time.
	Override = api.Override
)

// The reasons for a denial, as package api describes them.
const (
	OverLimit        = api.OverLimit
	CostExceedsLimit = api.CostExceedsLimit
	Blocked          = api.Blocked
	Unavailable      = api.Unavailable
	Penalty          = api.Penalty
)

// The kinds of error, for errors.Is. Package api describes the first six.
var (
	ErrInvalid        = api.ErrInvalid
	ErrUnknownPolicy  = api.ErrUnknownPolicy
	ErrConflict       = api.ErrConflict
	ErrUnavailable    = api.ErrUnavailable
	ErrUnknownOutcome = api.ErrUnknownOutcome
	ErrClosed         = api.ErrClosed
	// ErrUnauthenticated means that the token is missing or wrong.
	ErrUnauthenticated = access.ErrUnauthenticated
	// ErrForbidden means that the operation needs the admin token.
	ErrForbidden = access.ErrForbidden
)

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	deny  bool
	nodes *nodes
}

var _ api.Limiter = (*Client)(nil)

// New returns a Client that connects in the background. Its only errors are for
// a bad Config, so a service can start before its limiter does.
func New(config Config) (*Client, error) {
	s, err := config.settle()
	if err != nil {
		return nil, err
	}
	return &Client{deny: config.OnFailure == Deny, nodes: startNodes(s)}, nil
}

// Ready returns nil once a node has answered. Otherwise it says why none has,
// after the Client's timeout at the latest.
func (c *Client) Ready(ctx context.Context) error {
	return c.call(ctx, 0, &wire.Call{Operation: wire.Ping}, new(wire.Reply))
}

// Check decides, and charges the cost if it is allowed. If no node answers, the
// result is that of Config.OnFailure, and Degraded.
func (c *Client) Check(ctx context.Context, req Request) (Result, error) {
	// Unlike do, this copies the request and the result only once each.
	var reply wire.Reply
	reqs := []Request{req}
	request.Trim(algo.Check, &reqs[0])
	err := c.sendOne(ctx, hash(&reqs[0]), algo.Check, reqs, &reply)
	return reply.Result, err
}

// Peek says what Check would decide, and charges nothing.
func (c *Client) Peek(ctx context.Context, req Request) (Result, error) {
	return c.do(ctx, algo.Peek, &req)
}

// Charge records usage that already happened, even past the limit. If no node
// answers, the result is Degraded and the usage may not have been recorded.
func (c *Client) Charge(ctx context.Context, req Request) (Result, error) {
	return c.do(ctx, algo.Charge, &req)
}

// Refund gives a cost back. Without an ID it is never sent twice: after
// ErrUnavailable it was not applied, and after ErrUnknownOutcome it may have been.
func (c *Client) Refund(ctx context.Context, req Request) (Result, error) {
	return c.do(ctx, algo.Refund, &req)
}

// Reset forgets a key's usage. It needs the admin token, and fails as Refund does.
func (c *Client) Reset(ctx context.Context, req Request) (Result, error) {
	return c.do(ctx, algo.Reset, &req)
}

// Override denies or allows a key outright. It needs the admin token. It is
// safe to send again after any error.
func (c *Client) Override(ctx context.Context, o Override) error {
	reqs := []Request{{Policy: o.Policy, Key: o.Key}}
	call := wire.Call{Operation: wire.Operation(algo.Override), Op: algo.Override, Requests: reqs, Allow: o.Allow, Until: o.Until}
	return c.call(ctx, hash(&reqs[0]), &call, new(wire.Reply))
}

// Wait returns nil once req has been allowed and charged. All callers for one key
// are served in order, by its holder. For the result or a ticket, use Check with
// Request.Wait instead. It fails at once with ErrInvalid if the cost
// can never pass, and with context.DeadlineExceeded if ctx would end first.
func (c *Client) Wait(ctx context.Context, req Request) error {
	return wait.Wait(ctx, c, c.nodes.ctx.Done(), req)
}

// SetToken replaces the token. Calls in flight finish under the old one.
func (c *Client) SetToken(token string) error {
	header, err := authorization(token)
	if err == nil {
		c.nodes.setAuthorization(header)
	}
	return err
}

// Close ends all calls and connections. Later calls get ErrClosed.
func (c *Client) Close() error {
	c.nodes.close()
	return nil
}

func (c *Client) do(ctx context.Context, op algo.Op, req *Request) (Result, error) {
	request.Trim(op, req)
	return c.send(ctx, hash(req), op, req)
}

func (c *Client) send(ctx context.Context, route uint64, op algo.Op, req *Request) (Result, error) {
	var reply wire.Reply
	err := c.sendOne(ctx, route, op, []Request{*req}, &reply)
	return reply.Result, err
}

func (c *Client) sendOne(ctx context.Context, route uint64, op algo.Op, one []Request, reply *wire.Reply) error {
	err := c.call(ctx, route, &wire.Call{Operation: wire.Operation(op), Op: op, Requests: one}, reply)
	switch {
	case unanswered(err) && op.Traits().OnFailure != algo.Fail:
		reply.Result = c.failure()
		return nil
	case err == nil && reply.Count != 1:
		return errBadReply
	}
	return err
}

// failure is the result when no node answers.
func (c *Client) failure() Result {
	if c.deny {
		return Result{Degraded: true, Reason: Unavailable, At: time.Now()}
	}
	return Result{Degraded: true, Allowed: true, At: time.Now()}
}
