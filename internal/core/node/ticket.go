package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/peer"
)

var (
	errNoTicket = fmt.Errorf("%w: ticket: it has expired, or was settled long ago, and nothing was changed; charge any cost that is still owed", api.ErrConflict)
	errLapsed   = fmt.Errorf("%w: ticket: its lease has run out, or it has been settled; check again for a new slot", api.ErrConflict)
)

// prepareWork is the part of prepare for units, tickets, penalties and waiting.
func (j *job) prepareWork(req *api.Request) error {
	op, limits := &j.Op, j.rule.Limits
	if op.Call.Costs = req.Costs; !knowsUnits(limits, req.Costs) {
		return request.ValidateUnits(req.Costs, limits.Units())
	}
	if !j.rule.Shadow { // which never denies
		op.Wait = req.Wait
	}
	op.Strikes = op.Call.Op == algo.Check && limits.Penalty() != nil
	if req.Reserve || limits.HasSlots() {
		j.reserve(req)
	}
	return nil
}

// knowsUnits reports whether each cost has a limit, without the price of walking a map.
func knowsUnits(limits *algo.Limits, costs map[string]int64) bool {
	known, parts := 0, limits.Parts()
	for i, p := range parts {
		if _, ok := costs[p.Unit]; ok && p.Unit != "" && !slices.ContainsFunc(parts[:i], func(q algo.Part) bool { return q.Unit == p.Unit }) {
			known++
		}
	}
	return known == len(costs)
}

// reserve has a check ask for a ticket.
func (j *job) reserve(req *api.Request) {
	if j.Op.Call.Op == algo.Check && j.Op.Ticket == "" {
		c := j.claim(req)
		j.Op.Ticket = c.NewID()
	}
}

// claim returns the job's claim, whose id is the answer's.
func (j *job) claim(req *api.Request) request.Claim {
	c := request.Claim{ID: j.Answer.Ticket, Policy: req.Policy, Key: req.Key, Tier: req.Tier, StartsOn: req.StartsOn}
	if len(req.Limits) > 0 {
		c.Limits = j.rule.Limits.Encoded()
	}
	return c
}

// reserveAll has every check of a batch ask for a ticket if one does, so that
// settling corrects them all.
func reserveAll(jobs []job, reqs []api.Request) (reserved bool) {
	for i := range jobs {
		reserved = reserved || jobs[i].Op.Ticket != ""
	}
	for i := 0; reserved && i < len(jobs); i++ {
		jobs[i].reserve(&reqs[i])
	}
	return reserved
}

// batchTicket returns the ticket of those checks of a batch that were allowed.
func batchTicket(jobs []job, reqs []api.Request, results []api.Result, atomic bool) string {
	var claims []request.Claim
	for i := range jobs {
		if !results[i].Allowed && atomic {
			return ""
		}
		if results[i].Allowed && jobs[i].Op.Ticket != "" {
			claims = append(claims, jobs[i].claim(&reqs[i]))
		}
	}
	if claims == nil {
		return ""
	}
	return request.Ticket(claims...)
}

// beginTicket is begin for a settle or a renewal, which is a job for each claim.
func (p *Pending) beginTicket(kind algo.Op, req *api.Request, res *api.Result) error {
	if err := p.node.validate(kind, req); err != nil {
		return err
	}
	claims, err := request.Claims(req.Ticket)
	if err != nil {
		return err
	}
	units := []string{algo.CostUnit}
	p.claims = make([]job, 0, len(claims))
	for _, c := range claims {
		var j job
		if err := p.node.prepareClaim(&c, &j); err != nil {
			return err
		}
		j.Op.Call.Op, j.Op.Call.Costs, j.Op.Ticket, j.Op.Detail = kind, req.Costs, c.ID, req.Detail
		if len(req.Costs) > 0 {
			units = append(units, j.rule.Limits.Units()...)
		}
		if c.ID != "" {
			p.claims = append(p.claims, j)
		}
	}
	slices.Sort(units)
	if err := request.ValidateUnits(req.Costs, slices.Compact(units)); err != nil {
		return err
	}
	if jobs := p.claims; p.node.startAll(len(jobs), func(i int) *job { return &jobs[i] }) {
		p.waiting = true
		return nil
	}
	return p.concludeTicket(res)
}

// prepareClaim finds a claim's limits, as they are now.
func (n *Node) prepareClaim(c *request.Claim, j *job) error {
	req := api.Request{Policy: c.Policy, Key: c.Key, Tier: c.Tier, StartsOn: c.StartsOn}
	if c.Limits != "" {
		limits, err := n.keeper.Definitions().Get(c.Limits)
		if err != nil {
			return request.Invalid("ticket", "%v", err)
		}
		for i := range limits.Len() {
			req.Limits = append(req.Limits, *limits.At(i))
		}
	}
	return n.prepare(algo.Charge, &req, j)
}

func (p *Pending) awaitTicket(ctx context.Context, res *api.Result) error {
	// A caller that gives up must not leave half a ticket settled. Each operation
	// has a deadline of its own.
	claims := p.claims
	waitAll(context.WithoutCancel(ctx), len(claims), func(i int) *job { return &claims[i] })
	return p.concludeTicket(res)
}

// concludeTicket answers with the figures of the claim that has least left.
func (p *Pending) concludeTicket(res *api.Result) (err error) {
	var tightest *job
	degraded, repeated := false, len(p.claims) > 0
	for i := range p.claims {
		j := &p.claims[i]
		if err = cmp.Or(err, j.err, p.node.failClaim(j)); tightest == nil || j.Answer.Remaining < tightest.Answer.Remaining {
			tightest = j
		}
		degraded, repeated = degraded || j.Answer.Degraded, repeated && j.Answer.Repeated
	}
	if err != nil {
		return err
	}
	if tightest != nil {
		describe(tightest.rule, &tightest.Op, &tightest.Answer, res)
	} else {
		res.At = time.Unix(0, p.node.keeper.Now())
	}
	res.Allowed, res.Degraded, res.Repeated = true, degraded, repeated
	return nil
}

// failClaim returns a claim's error. If the holder has not applied it, this node may
// have the ticket, having issued it by the failure mode.
func (n *Node) failClaim(j *job) error {
	status := j.Answer.Status
	if j.err != nil || status == peer.Done {
		return nil
	}
	// The holder's word stands, unless it has yet to hear what was counted here.
	if status != peer.Lapsed || n.keeper.Owes(&j.Op) {
		if n.keeper.Local(&j.Op, &j.Answer); j.Answer.Status == peer.Done {
			return nil
		}
	}
	switch {
	case status == peer.Unknown:
		return fmt.Errorf("%w: the key's holder went away before it answered; try again, which is safe", api.ErrUnavailable)
	case status != peer.Lapsed:
		return failure(status)
	case j.Op.Call.Op == algo.Renew:
		return errLapsed
	}
	return errNoTicket
}

// EndWaits fails the checks that wait through this node with api.ErrClosed, now and
// from now on. A server calls it before it waits for its requests to finish.
func (n *Node) EndWaits() { n.keeper.EndWaits() }

// WaitsEnded is closed by EndWaits or Shutdown.
func (n *Node) WaitsEnded() <-chan struct{} { return n.keeper.WaitsEnded() }
