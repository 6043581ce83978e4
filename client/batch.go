package client

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
)

// Batch makes up to 1,000 checks, and answers in order. If atomic is set and one
// is denied, none is charged.
func (c *Client) Batch(ctx context.Context, reqs []Request, atomic bool) ([]Result, error) {
	if err := request.ValidateBatchSize(len(reqs)); err != nil {
		return nil, err
	}
	reqs = request.TrimBatch(reqs)
	if !atomic {
		if shares := c.nodes.table.Load().divide(reqs); shares != nil {
			return c.batchInShares(ctx, reqs, shares)
		}
	}
	return c.batchWhole(ctx, reqs, atomic)
}

func (c *Client) batchWhole(ctx context.Context, reqs []Request, atomic bool) ([]Result, error) {
	results := make([]Result, len(reqs))
	switch err := c.sendBatch(ctx, hash(&reqs[0]), &wire.Call{Operation: wire.Batch, Requests: reqs, Atomic: atomic}, results); {
	case unanswered(err):
		return slices.Repeat([]Result{c.failure()}, len(reqs)), nil
	case err != nil:
		return nil, err
	}
	return results, nil
}

func (c *Client) sendBatch(ctx context.Context, route uint64, call *wire.Call, results []Result) error {
	x, err := c.prepare(route, call)
	if err != nil {
		return err
	}
	return x.finishBatch(ctx, call, results)
}

func (x *exchange) finishBatch(ctx context.Context, call *wire.Call, results []Result) error {
	var reply wire.Reply
	if err := x.finish(ctx, call, &reply); err != nil {
		return err
	}
	if reply.Count != call.Len() {
		return errBadReply
	}
	return reply.ReadBatch(call, results)
}

// A share is the checks of a batch that one node holds.
type share struct {
	link   *link
	route  uint64
	places []int  // in the batch
	names  uint64 // a bit for each of the batch's pairs of policy and tier that it has

	exchange exchange
	err      error
}

func (s *share) of(batch []Request) *wire.Call {
	return &wire.Call{Operation: wire.Batch, Requests: batch, Places: s.places}
}

// divide returns a batch's shares, or nil if it must go whole. One invalid check
// refuses a whole batch, and a node sees only its share. So each share must name
// every policy and tier of the batch, and nothing else may be in doubt: a node
// then takes its share only if it would have taken them all.
func (t *table) divide(reqs []Request) (shares []share) {
	if len(t.links) < 2 {
		return nil
	}
	type name struct{ policy, tier string }
	shares = make([]share, 0, min(len(t.links), len(reqs)))
	names := make([]name, 0, 64)
	for i := range reqs {
		req := &reqs[i]
		n := slices.Index(names, name{req.Policy, req.Tier})
		if !request.ValidByName(req) || n < 0 && len(names) == cap(names) {
			return nil
		}
		if n < 0 {
			n, names = len(names), append(names, name{req.Policy, req.Tier})
		}
		route := hash(req)
		l, s := t.pick(route, 0), 0
		for s < len(shares) && shares[s].link != l {
			s++
		}
		if s == len(shares) {
			shares = append(shares, share{link: l, route: route, places: make([]int, 0, 2*len(reqs)/len(t.links))})
		}
		shares[s].places = append(shares[s].places, i)
		shares[s].names |= 1 << n
	}
	if len(shares) < 2 || slices.ContainsFunc(shares, func(s share) bool { return s.names != 1<<len(names)-1 }) {
		return nil
	}
	return shares
}

func refused(err error) bool { return errors.Is(err, ErrInvalid) || errors.Is(err, ErrUnknownPolicy) }

// batchInShares sends each share to its holder, which saves its checks a hop.
func (c *Client) batchInShares(ctx context.Context, reqs []Request, shares []share) ([]Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i := range shares {
		s := &shares[i]
		if s.exchange, s.err = c.prepare(s.route, s.of(reqs)); s.err == nil {
			s.exchange.begin(s.link)
		}
	}
	results := make([]Result, len(reqs))
	stream.WaitAll(len(shares), func(i int) {
		if s := &shares[i]; s.err == nil {
			s.err = s.exchange.finishBatch(ctx, s.of(reqs), results)
		}
	})

	taken := slices.IndexFunc(shares, func(s share) bool { return s.err == nil })
	if taken < 0 && slices.ContainsFunc(shares, func(s share) bool { return refused(s.err) }) {
		return c.batchWhole(ctx, reqs, false) // for an error that gives the check's place in the batch
	}
	for i := range shares {
		s := &shares[i]
		if taken >= 0 && s.err != nil && !unanswered(s.err) {
			// The nodes differ, as while their policies or tokens are being changed.
			// Part of the batch is charged, so the node that took it gets the rest.
			s.err = c.sendBatch(ctx, shares[taken].route, s.of(reqs), results)
		}
		if s.err == nil {
			continue
		}
		if !unanswered(s.err) && !refused(s.err) {
			return nil, s.err
		}
		for _, place := range s.places {
			results[place] = c.failure()
		}
	}
	joinTickets(results)
	return results, nil
}
