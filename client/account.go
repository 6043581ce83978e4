package client

import (
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/ring"
)

type (
	// Assignment gives one key of a policy its tier and its own numbers.
	Assignment = api.Assignment
	// Numbers replace those of a limit.
	Numbers = api.Numbers
)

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
