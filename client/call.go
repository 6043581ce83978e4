package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/ring"
)

// maxAttempts bounds the nodes that see one call.
const maxAttempts = 3

var errBadReply = fmt.Errorf("%w: the node's reply has the wrong number of results", ErrUnknownOutcome)

func hash(req *Request) uint64 { return ring.Hash(req.Policy, req.Key) }

// unanswered reports whether err leaves a check to the failure mode.
func unanswered(err error) bool {
	return err != nil && (errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnknownOutcome))
}

// call sends a call to the holder of route, or failing that to another node.
func (c *Client) call(ctx context.Context, route uint64, call *wire.Call, reply *wire.Reply) error {
	x, err := c.prepare(route, call)
	if err != nil {
		return err
	}
	return x.finish(ctx, call, reply)
}

// exchange is a call's way through its attempts.
type exchange struct {
	nodes    *nodes
	route    uint64
	part     []byte
	deadline time.Duration
	// begun is the first attempt, on link, if begin has made it.
	begun *stream.Call[wire.EncodedReply]
	link  *link
}

func (c *Client) prepare(route uint64, call *wire.Call) (exchange, error) {
	part, err := encode(call)
	x := exchange{nodes: c.nodes, route: route, part: part, deadline: c.nodes.now() + c.nodes.timeout}
	if call.Waits() {
		x.deadline += min(call.Requests[0].Wait, api.MaxWait)
	}
	return x, err
}

// begin makes the first attempt without waiting, if the link takes it.
func (x *exchange) begin(l *link) {
	x.begun, _ = l.begin(x.deadline, x.part) // finish meets a refusal again
	x.link = l
}

// try makes an attempt, or waits for the one that has begun. It returns no link if
// there is none to try.
func (x *exchange) try(ctx context.Context, call *wire.Call, attempts int, reply *wire.Reply) (*link, error) {
	if begun := x.begun; begun != nil {
		x.begun = nil
		return x.link, await(ctx, begun, reply)
	}
	l, err := x.nodes.pick(ctx, x.route, attempts, x.deadline)
	switch {
	case err != nil:
		return nil, err
	case !call.Waits():
		return l, l.ask(ctx, x.deadline, x.part, reply)
	}
	if err = l.askPatiently(ctx, x.deadline, x.part, reply); err != nil {
		call.Requests[0].Wait = max(x.deadline-x.nodes.timeout-x.nodes.now(), 0)
		x.part, _ = encode(call) // it is no larger
	}
	return l, err
}

func (x *exchange) finish(ctx context.Context, call *wire.Call, reply *wire.Reply) error {
	var unsure error // of an attempt that may have been applied
	for attempts := 0; ; {
		l, err := x.try(ctx, call, attempts, reply)
		if l == nil {
			return cmp.Or(unsure, err)
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, stream.ErrUnsent) || errors.Is(err, stream.ErrBroken) {
			l.retire(err) // so that pick does not offer it again
		}
		if errors.Is(err, stream.ErrUnsent) {
			continue
		}
		again, err := judge(call, err)
		if errors.Is(err, ErrUnknownOutcome) {
			unsure = err
		}
		if attempts++; !again || attempts == maxAttempts {
			return cmp.Or(unsure, err)
		}
	}
}

// judge says whether a failed attempt is worth another, and what the caller is
// told if there is none.
func judge(call *wire.Call, err error) (again bool, _ error) {
	op := call.Op
	broken := errors.Is(err, stream.ErrBroken)
	lost := broken || errors.Is(err, stream.ErrExpired)
	abandoned := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	switch {
	case !op.Traits().Resendable && (lost || abandoned):
		return broken && call.Requests[0].ID != "", request.Interrupted(op, err)
	case lost || errors.Is(err, stream.ErrFull):
		return broken, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// A node that says "unavailable" has applied nothing.
	return errors.Is(err, ErrUnavailable), err
}
