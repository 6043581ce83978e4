package weir

import (
	"context"
	"iter"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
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

// Usage yields a row for each key and limit of a policy, across the cluster. An error
// comes last, and the rows are the whole truth only if there is none.
func (n *Node) Usage(ctx context.Context, policy string, window api.Window) iter.Seq2[Usage, error] {
	return n.node.Exporter().Usage(ctx, policy, window)
}

// Assignments yields those of a policy or, with no name, of all. It fails as Usage does.
func (n *Node) Assignments(ctx context.Context, policy string) iter.Seq2[Assignment, error] {
	return n.node.Exporter().Assignments(ctx, policy)
}
