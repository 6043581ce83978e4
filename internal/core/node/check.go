package node

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/policy"
)

var (
	errUnavailable = fmt.Errorf("%w: the key's holder is out of reach, and nothing was changed; try again", api.ErrUnavailable)
	errUnknown     = fmt.Errorf("%w: the key's holder went away before it answered; peek before trying again", api.ErrUnknownOutcome)
	errUnsupported = fmt.Errorf("%w: a member of the cluster runs an older release that cannot do this, and nothing was changed; finish the upgrade first", api.ErrUnavailable)
	errFull        = fmt.Errorf("%w: overrides, assignments or grants fill their share of the memory budget, or the key has %d grants; remove some, or raise --memory", api.ErrInvalid, account.MaxGrants)
	errConflict    = fmt.Errorf("%w: id: it was used for this key with other arguments, and nothing was changed; give each operation its own id", api.ErrConflict)
)

// Check decides, and charges if allowed.
func (n *Node) Check(ctx context.Context, req api.Request) (api.Result, error) {
	return n.Do(ctx, algo.Check, &req)
}

// Do runs one operation.
func (n *Node) Do(ctx context.Context, kind algo.Op, req *api.Request) (res api.Result, err error) {
	err = n.DoInto(ctx, kind, req, Usual, &res)
	return res, err
}

// Mode is what a front door may ask of an operation, and a request cannot.
type Mode uint8

const (
	// Usual is as the request and its policy say.
	Usual Mode = iota
	// Shadow is as under a shadow policy.
	Shadow
	// Stating gives a denial that has no Limits the definition of the one that binds.
	// It is for a door that puts denials into words, and cannot afford Detail.
	Stating
)

// DoInto is Do into a zero Result. Copying one that has just been written stalls
// the processor for a noticeable part of a check.
func (n *Node) DoInto(ctx context.Context, kind algo.Op, req *api.Request, mode Mode, res *api.Result) error {
	var p Pending
	if err := n.begin(kind, req, mode, &p, res); !p.waiting {
		return err
	}
	return p.wait(ctx, res)
}

// Begin starts DoInto, and never blocks. If it returns a Pending, the result comes
// from that.
func (n *Node) Begin(kind algo.Op, req *api.Request, mode Mode, res *api.Result) (*Pending, error) {
	var p Pending
	if err := n.begin(kind, req, mode, &p, res); !p.waiting {
		return nil, err
	}
	return new(p), nil
}

// job is a request, resolved.
type job struct {
	keeper.Task
	rule    *policy.Rule
	counts  *observe.Stripe
	mode    Mode
	waiting bool  // for another node
	local   bool  // it was counted on this node, by the failure mode
	err     error // of the wait, in a batch
}

func (n *Node) start(j *job) {
	if j.waiting = !n.keeper.Begin(&j.Task); j.Answer.Status == peer.Moved {
		j.counts.Forwarded()
	}
}

// Pending is an operation that waits for another node.
type Pending struct {
	job
	node  *Node
	timer observe.Timer
	// terms are those of a check that asks for a ticket, and claims the jobs of a
	// settle or a renewal.
	terms  *request.Claim
	claims []job
}

// Wait returns the result. Call it once.
func (p *Pending) Wait(ctx context.Context) (res api.Result, err error) {
	err = p.wait(ctx, &res)
	return res, err
}

// begin fills in p, and also res unless p has to wait.
func (n *Node) begin(kind algo.Op, req *api.Request, mode Mode, p *Pending, res *api.Result) error {
	if p.node, p.mode = n, mode; request.OnTicket(kind) {
		return p.beginTicket(kind, req, res)
	}
	if err := n.prepare(kind, req, &p.job); err != nil {
		return err
	}
	if p.Op.Ticket != "" {
		p.terms = new(p.claim(req))
	}
	if p.counts.Due() && p.Op.Call.Op == algo.Check && p.Op.Wait == 0 {
		p.timer = p.counts.Start()
	}
	if n.start(&p.job); p.waiting {
		return nil
	}
	return p.conclude(res)
}

func (p *Pending) wait(ctx context.Context, res *api.Result) error {
	if p.claims != nil {
		return p.awaitTicket(ctx, res)
	}
	if err := p.Task.Wait(ctx); err != nil {
		p.timer.Stop()
		if err = request.Interrupted(p.Op.Call.Op, err); p.Op.Call.Op.Traits().Admin {
			p.node.logAdmin(&p.Op, err)
		}
		return err
	}
	return p.conclude(res)
}

// conclude turns an answer into a result. Where there is no answer, the policy's
// failure mode gives one.
func (p *Pending) conclude(res *api.Result) error {
	op, answer := &p.Op, &p.Answer
	if op.Call.Op.Traits().Admin {
		p.node.logAdmin(op, failure(answer.Status))
	}
	if answer.Status != peer.Done {
		if err := p.node.fail(p.rule, op, answer); err != nil {
			return err
		}
	}
	describe(p.rule, op, answer, res)
	if p.mode == Stating && res.Reason != 0 && res.Limits == nil {
		res.Limits = []api.LimitResult{{Definition: *cmp.Or(answer.Limits, p.rule.Limits).At(answer.Binding)}}
	}
	if p.terms != nil && res.Allowed {
		p.terms.ID = answer.Ticket
		res.Ticket = request.Ticket(*p.terms)
	}
	if op.Call.Op == algo.Check {
		p.timer.Stop()
		p.counts.Decided(op.Policy, op.Key, answer.At, res)
	}
	return nil
}

func (n *Node) fail(rule *policy.Rule, op *peer.Op, answer *peer.Answer) error {
	switch status, fallback := answer.Status, op.Call.Op.Traits().OnFailure; {
	case fallback == algo.Fail || status == peer.Unsupported || status == peer.Conflict:
		return failure(status)
	case n.closed.Load():
		return api.ErrClosed
	case rule.OnFailure == policy.Local || fallback == algo.CountLocally:
		n.keeper.Local(op, answer)
		return failure(answer.Status)
	case n.keeper.Overridden(op, answer):
		return failure(answer.Status)
	default:
		*answer = peer.Answer{Status: status, Degraded: true, At: n.keeper.Now()}
		if rule.OnFailure == policy.Allow {
			answer.Allowed, answer.Remaining = true, rule.Limits.At(0).Capacity()
		}
	}
	return nil
}

func failure(status peer.Status) error {
	switch status {
	case peer.Done:
		return nil
	case peer.Unknown:
		return errUnknown
	case peer.Full:
		return errFull
	case peer.Unsupported:
		return errUnsupported
	case peer.Conflict:
		return errConflict
	}
	return errUnavailable
}
