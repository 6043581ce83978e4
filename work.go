package weir

import (
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

var _ api.Settler = (*Node)(nil)

// Settle frees a ticket's slots, and corrects each cost that costs names to what it
// really was. The cost that has no unit is called "cost". Settling again, or with
// no ticket, changes nothing.
func (n *Node) Settle(ctx context.Context, ticket string, costs map[string]int64) (Result, error) {
	return n.onTicket(ctx, algo.Settle, &Request{Ticket: ticket, Costs: costs})
}

// Renew starts a ticket's leases afresh. Once one has run out, the error is api.ErrConflict.
func (n *Node) Renew(ctx context.Context, ticket string) (Result, error) {
	return n.onTicket(ctx, algo.Renew, &Request{Ticket: ticket})
}

func (n *Node) onTicket(ctx context.Context, op algo.Op, req *Request) (Result, error) {
	if req.Ticket == "" {
		return Result{Allowed: true}, nil
	}
	return n.node.Do(ctx, op, req)
}
