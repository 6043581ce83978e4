package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weir/weir/internal/core/request"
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
	results, err := c.sendBatch(ctx, hash(&reqs[0]), reqs, atomic)
	if unanswered(err) {
		return slices.Repeat([]Result{c.failure()}, len(reqs)), nil
	}
	return results, err
}

func (c *Client) sendBatch(ctx context.Context, route uint64, reqs []Request, atomic bool) ([]Result, error) {
	var reply wire.Reply
	err := c.call(ctx, route, &wire.Call{Operation: wire.Batch, Requests: reqs, Atomic: atomic}, &reply)
	switch {
	case err != nil:
		return nil, err
	case reply.Count != len(reqs):
		return nil, errBadReply
	case reply.Count == 1:
		return []Result{reply.Result}, nil
	}
	return reply.Results, nil
}

// A share is the checks of a batch that one node holds.
type share struct {
	link    *link
	route   uint64
	places  []int  // in the batch
	names   uint64 // a bit for each of the batch's pairs of policy and tier that it has
	results []Result
	err     error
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
	var sending sync.WaitGroup
	for i := range shares[1:] {
		sending.Go(func() { c.sendShare(ctx, shares[i+1].route, reqs, &shares[i+1]) })
	}
	c.sendShare(ctx, shares[0].route, reqs, &shares[0])
	sending.Wait()

	taken := slices.IndexFunc(shares, func(s share) bool { return s.err == nil })
	if taken < 0 && slices.ContainsFunc(shares, func(s share) bool { return refused(s.err) }) {
		return c.batchWhole(ctx, reqs, false) // for an error that gives the check's place in the batch
	}
	results := make([]Result, len(reqs))
	for i := range shares {
		s := &shares[i]
		if taken >= 0 && s.err != nil && !unanswered(s.err) {
			// The nodes differ, as while their policies or tokens are being changed.
			// Part of the batch is charged, so the node that took it gets the rest.
			c.sendShare(ctx, shares[taken].route, reqs, s)
		}
		if s.err != nil && !unanswered(s.err) && !refused(s.err) {
			return nil, s.err
		}
		for j, place := range s.places {
			if s.err == nil {
				results[place] = s.results[j]
			} else {
				results[place] = c.failure()
			}
		}
	}
	joinTickets(results)
	return results, nil
}

func (c *Client) sendShare(ctx context.Context, route uint64, batch []Request, s *share) {
	reqs := make([]Request, len(s.places))
	for i, place := range s.places {
		reqs[i] = batch[place]
	}
	s.results, s.err = c.sendBatch(ctx, route, reqs, false)
}
