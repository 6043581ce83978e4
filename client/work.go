package client

import (
	"context"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/ring"
)

var _ api.Settler = (*Client)(nil)

// Settle frees a ticket's slots, and corrects each cost that costs names to what it
// really was. The cost that has no unit is called "cost". Settling again, or with
// no ticket, changes nothing, so it is safe to retry after any error.
func (c *Client) Settle(ctx context.Context, ticket string, costs map[string]int64) (Result, error) {
	return c.onTicket(ctx, algo.Settle, &Request{Ticket: ticket, Costs: costs})
}

// Renew starts a ticket's leases afresh. Once one has run out, the error is ErrConflict.
func (c *Client) Renew(ctx context.Context, ticket string) (Result, error) {
	return c.onTicket(ctx, algo.Renew, &Request{Ticket: ticket})
}

func (c *Client) onTicket(ctx context.Context, op algo.Op, req *Request) (Result, error) {
	if req.Ticket == "" {
		return Result{Allowed: true}, nil
	}
	var route uint64
	if claims, err := request.Claims(req.Ticket); err == nil { // else it may be from a newer release
		route = ring.Hash(claims[0].Policy, claims[0].Key)
	}
	return c.send(ctx, route, op, req)
}

// joinTickets leaves the first result of a batch that went in shares with one
// ticket for them all.
func joinTickets(results []Result) {
	var all []request.Claim
	for i := range results {
		if results[i].Ticket != "" {
			claims, _ := request.Claims(results[i].Ticket) // if not, the leases free the slots
			all, results[i].Ticket = append(all, claims...), ""
		}
	}
	if all != nil {
		results[0].Ticket = request.Ticket(all...)
	}
}

// askPatiently is ask for a check that may wait at its holder. If ctx ends, the
// node is told so. Its reply then says whether the check had passed already.
func (l *link) askPatiently(ctx context.Context, deadline time.Duration, part []byte, reply *wire.Reply) error {
	call, err := l.begin(deadline, part)
	if err != nil {
		return err
	}
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	cancel := (&wire.Call{Operation: wire.Cancel, Cancels: call.ID()}).Append(nil)
	defer context.AfterFunc(ctx, func() {
		l.caller.Follow(cancel, int64(l.nodes.now()+l.nodes.timeout))
		time.AfterFunc(l.nodes.timeout/hungTicks, giveUp)
	})()
	if err = await(patience, call, reply); err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
