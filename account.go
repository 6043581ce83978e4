package weir

import (
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

type (
	// Assignment gives one key of a policy its tier and its own numbers.
	Assignment = api.Assignment
	// Numbers replace those of a limit.
	Numbers = api.Numbers
)

// Assign stores up to 1,000 assignments in the cluster. One that is invalid refuses
// them all. It is safe to call again after any error.
func (n *Node) Assign(ctx context.Context, assignments ...Assignment) error {
	return n.node.Assign(ctx, assignments, false)
}

// Grant raises the limit called req.Name by req.Amount, until the key's running
// window ends.
func (n *Node) Grant(ctx context.Context, req Request) (Result, error) {
	return n.do(ctx, algo.Grant, &req)
}
