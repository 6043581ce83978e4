package client

import (
	"context"
	"iter"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/ring"
)

type (
	// Assignment gives one key of a policy its tier and its own numbers.
	Assignment = api.Assignment
	// Numbers replace those of a limit.
	Numbers = api.Numbers
	// Usage is what one key has used of one limit.
	Usage = api.Usage
)

// The windows of an export, as package api describes them.
const (
	Current  = api.Current
	Previous = api.Previous
)

// ErrIncomplete ends an export that may lack rows, or a part of their usage.
var ErrIncomplete = api.ErrIncomplete

// Assign stores up to 1,000 assignments. One that is invalid refuses them all. It
// needs the admin token, and is safe to send again after any error.
func (c *Client) Assign(ctx context.Context, assignments ...Assignment) error {
	var route uint64
	if len(assignments) > 0 {
		route = ring.Hash(assignments[0].Policy, assignments[0].Key)
	}
	return c.call(ctx, route, &wire.Call{Operation: wire.Operation(algo.Assign), Op: algo.Assign, Assignments: assignments}, new(wire.Reply))
}

// Grant raises the limit called req.Name by req.Amount, until the key's running
// window ends. It needs the admin token, and fails as Refund does.
func (c *Client) Grant(ctx context.Context, req Request) (Result, error) {
	return c.do(ctx, algo.Grant, &req)
}

// Usage yields a row for each key and limit of a policy, across the cluster. An error
// comes last, and the rows are the whole truth only if there is none.
// It needs the admin token.
func (c *Client) Usage(ctx context.Context, policy string, window api.Window) iter.Seq2[Usage, error] {
	return export.Reader(c.page).Usage(ctx, policy, window)
}

// Assignments yields those of a policy or, with no name, of all. It fails as Usage does.
func (c *Client) Assignments(ctx context.Context, policy string) iter.Seq2[Assignment, error] {
	return export.Reader(c.page).Assignments(ctx, policy)
}

func (c *Client) page(ctx context.Context, req export.Request) (*export.Page, error) {
	var reply wire.Reply
	if err := c.call(ctx, 0, &wire.Call{Operation: wire.Export, Export: &req}, &reply); err != nil {
		return nil, err
	}
	if reply.Page == nil {
		return nil, errBadReply
	}
	return wire.Page(reply.Page), nil
}
