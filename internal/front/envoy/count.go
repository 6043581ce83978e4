package envoy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
)

// denied reports whether any ordinary hit is over its limit, or all the quota
// ones are.
func denied(hits []hit) bool {
	quotas, quotasOver := 0, 0
	for i := range hits {
		switch h := &hits[i]; {
		case h.counted() && h.rule.quota:
			quotas++
			if h.over() {
				quotasOver++
			}
		case h.over():
			return true
		}
	}
	return quotas > 0 && quotasOver == quotas
}

// count applies the hits to the node, and gives each its result.
func (s *Service) count(ctx context.Context, hits []hit) error {
	// A lenient hit may be over its limit in a request that passes.
	var lenient, refunds []*hit
	strict := make([]*hit, 0, 4) // on the stack
	weighted := false
	for i := range hits {
		h := &hits[i]
		weighted = weighted || h.req.Cost > 1 && !h.refund
		switch {
		case !h.counted():
		case h.refund:
			refunds = append(refunds, h)
		case h.rule.shadow || h.rule.quota:
			lenient = append(lenient, h)
		default:
			strict = append(strict, h)
		}
	}
	if err := s.refund(ctx, refunds); err != nil {
		return err
	}
	switch {
	case weighted:
		return s.record(ctx, append(strict, lenient...))
	case len(lenient) == 0:
		return s.ask(ctx, strict, allOrNothing)
	}
	return s.countMixed(ctx, hits, strict, lenient)
}

// countMixed charges a request that has lenient hits, unless it is denied. It
// peeks first, so that a denied caller holds no one else's quota even briefly.
func (s *Service) countMixed(ctx context.Context, hits []hit, strict, lenient []*hit) error {
	all := slices.Concat(strict, lenient)
	if err := s.ask(ctx, all, peek); err != nil {
		return err
	}
	if denied(hits) {
		for _, h := range all {
			if h.rule.shadow {
				h.res.Allowed, h.res.WouldDeny = true, !h.res.Allowed
			}
			if !h.req.Peek {
				s.node.CountAsCheck(&h.req, &h.res)
			}
		}
		return nil
	}
	if err := s.ask(ctx, strict, allOrNothing); err != nil || denied(hits) {
		return err
	}
	if err := s.record(ctx, lenient); err != nil || !denied(hits) {
		return err
	}
	// Another request took the last of the quotas since the peek.
	for _, h := range all {
		if !h.req.Peek {
			undo := h.req
			undo.At = h.res.At
			if res, err := s.node.Do(ctx, algo.Refund, &undo); err == nil {
				h.res.Remaining = res.Remaining
			}
		}
	}
	return nil
}

// A mode is a way to check several hits.
type mode uint8

const (
	allOrNothing mode = iota
	eachAlone
	peek
)

func (s *Service) ask(ctx context.Context, hits []*hit, m mode) (err error) {
	if len(hits) == 0 {
		return nil
	}
	if len(hits) == 1 && m != peek {
		hits[0].res, err = s.node.Do(ctx, algo.Check, &hits[0].req)
		return err
	}
	reqs := make([]api.Request, len(hits))
	for i, h := range hits {
		reqs[i] = h.req
		reqs[i].Peek = h.req.Peek || m == peek
	}
	results, err := s.node.Batch(ctx, reqs, m == allOrNothing)
	for i := range results {
		hits[i].res = results[i]
	}
	return err
}

// record counts hits even past their limits. The check gives the verdict, and a
// charge adds what the check refused.
func (s *Service) record(ctx context.Context, hits []*hit) (err error) {
	enforced := slices.DeleteFunc(slices.Clone(hits), func(h *hit) bool { return h.rule.shadow })
	if err := s.ask(ctx, enforced, eachAlone); err != nil {
		return err
	}
	for _, h := range hits {
		if h.rule.shadow {
			h.res = api.Result{}
			if err := s.node.DoInto(ctx, algo.Check, &h.req, node.Shadow, &h.res); err != nil {
				return err
			}
		}
		if (!h.res.Allowed || h.res.WouldDeny) && !h.req.Peek {
			res, err := s.node.Do(ctx, algo.Charge, &h.req)
			if err != nil {
				return err
			}
			h.res.Remaining = res.Remaining
		}
	}
	return nil
}

// refund gives hits back. One that cannot reach its counter is still OK: an
// error would fail a request that asked for nothing.
func (s *Service) refund(ctx context.Context, hits []*hit) error {
	for _, h := range hits {
		var err error
		h.res, err = s.node.Do(ctx, algo.Refund, &h.req)
		if errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrUnknownOutcome) {
			h.res.At = time.Now()
		} else if err != nil {
			return err
		}
	}
	return nil
}
